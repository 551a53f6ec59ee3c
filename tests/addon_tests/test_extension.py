import ast
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import bpy
from harness import ROOT


def test_blender_accepts_the_zip(extension: Path) -> None:
    validator = Path(sys.modules["bl_pkg"].__path__[0]) / "cli" / "blender_ext.py"
    assert subprocess.run([sys.executable, validator, "validate", extension], check=False).returncode == 0


def test_zip_carries_the_matching_backend_and_its_model(extension: Path) -> None:
    with zipfile.ZipFile(extension) as archive:
        manifest = tomllib.loads(archive.read("blender_manifest.toml").decode())
        wheel = zipfile.ZipFile(archive.open(f"bundle/surfd-{manifest['version']}-py3-none-any.whl"))
        assert any(name.endswith(".safetensors") for name in wheel.namelist())
    assert "wheels" not in manifest


def test_imports_are_the_standard_library_blender_and_numpy() -> None:
    standard = set(sys.stdlib_module_names) - {"threading", "_thread", "concurrent", "multiprocessing"}
    blender = {"bpy", "mathutils", "gpu", "gpu_extras", "numpy"}
    for file in (ROOT / "blender_addon").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [str(node.module) for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
        allowed = standard if file.parent.name == "client" else standard | blender
        assert {name.partition(".")[0] for name in names} <= allowed, file


def test_every_operator_and_argument_is_documented() -> None:
    reference = (ROOT / "docs" / "scripting.md").read_text()
    for name in dir(bpy.ops.surfd):
        call = re.search(rf"^\| `{name}\((.*?)\)`", reference, re.MULTILINE)
        assert call, name
        arguments = set(getattr(bpy.ops.surfd, name).get_rna_type().properties.keys()) - {"rna_type", "wait"}
        assert set(re.findall(r"\w+", call[1])) == arguments, name
