"""Build the Blender extension: the add-on, with the backend's wheel and its model inside."""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

from backend.client_constants import build_client_constants

ROOT = Path(__file__).resolve().parent
ADDON = ROOT / "blender_addon"
PACK = ROOT / "backend/packs/garments/pack.json"


def build_wheel(directory: Path) -> Path:
    command = [
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--quiet",
        "--no-deps",
        f"--wheel-dir={directory}",
        str(ROOT),
    ]
    if subprocess.run(command, check=False).returncode:
        raise SystemExit("pip could not build the backend's wheel; its message is above.")
    return next(directory.glob("*.whl"))


def build(output: Path) -> Path:
    manifest_file = ADDON / "blender_manifest.toml"
    manifest = tomllib.loads(manifest_file.read_text(encoding="utf-8"))
    output.mkdir(parents=True, exist_ok=True)
    target = output / f"{manifest['id']}-{manifest['version']}.zip"
    with tempfile.TemporaryDirectory() as directory:
        wheel = build_wheel(Path(directory))
        description = {"wheel": wheel.name, "digest": hashlib.sha256(wheel.read_bytes()).hexdigest()}
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for file in (manifest_file, *sorted(ADDON.rglob("*.py"))):
                archive.write(file, file.relative_to(ADDON))
            archive.write(ROOT / "LICENSE", "LICENSE")
            # Not among the manifest's wheels, which Blender would install into its own Python.
            archive.write(wheel, f"bundle/{wheel.name}", zipfile.ZIP_STORED)
            archive.writestr("bundle/bundle.json", json.dumps(description))
            archive.writestr("bundle/constants.json", json.dumps(build_client_constants()))
            archive.write(PACK, "bundle/pack.json")  # the panel lists its categories before any backend runs
    return target


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", help="directory for the zip")
    print(build(parser.parse_args().output))
