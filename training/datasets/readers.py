"""Listing of a directory's meshes: a published data set, or an artist's own files."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from backend.errors import SurfdError, summarize_error
from training.corpus import Photo

_MESH_SUFFIXES = (".obj", ".ply", ".stl", ".glb", ".gltf")
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
_SYNSETS = {"03001627": "chair", "04379243": "table"}
_NAME_END = rf'\.(?:{"|".join(suffix[1:] for suffix in _MESH_SUFFIXES)})"?'
_BESIDE_NAME = re.compile(rf"{_NAME_END} *([,;\t])|([,;\t])[^,;\t]*{_NAME_END}$", re.IGNORECASE)


class DatasetItem(NamedTuple):
    path: Path
    category: str
    captions: tuple[str, ...] = ()
    photos: tuple[Photo, ...] = ()
    is_y_up: bool = True


def list_items(directory: Path) -> list[DatasetItem]:
    if not directory.is_dir():
        raise SurfdError(f"There is no directory {directory}.")
    if (directory / "filtered_registered_mesh").is_dir():
        reader = _read_deep_fashion
    elif (directory / "pix3d.json").is_file():
        reader = _read_pix3d
    elif _find_shapenet_models(directory):
        reader = _read_shapenet
    else:
        reader = _read_mesh_directory
    try:
        return sorted(reader(directory), key=lambda item: item.path)
    except (ValueError, KeyError, TypeError, csv.Error) as error:
        raise SurfdError(
            f"A list of names or captions in {directory} is malformed: {summarize_error(error)}."
        ) from error


def _read_deep_fashion(directory: Path) -> Iterator[DatasetItem]:
    lists = [*directory.glob("garment_type_list.txt"), *directory.glob("cloth_type_list.txt")]
    if not lists:
        raise SurfdError(f"{directory} looks like Deep Fashion3D, but has no garment_type_list.txt.")
    categories = {
        index: name for name, *indices in map(str.split, _read_lines(lists[0])) for index in indices
    }
    for path in directory.glob("filtered_registered_mesh/*/model_cleaned.obj"):
        yield DatasetItem(path, categories.get(path.parent.name.partition("-")[0], "garment"))


def _read_pix3d(directory: Path) -> Iterator[DatasetItem]:
    photos = defaultdict(list)
    for record in json.loads((directory / "pix3d.json").read_bytes()):
        photos[record["model"], record["category"]].append(
            Photo(directory / record["img"], directory / record["mask"])
        )
    for (model, category), model_photos in photos.items():
        yield DatasetItem(directory / model, category, photos=tuple(model_photos))


def _find_shapenet_models(directory: Path) -> list[Path]:
    synset = "[0-9]" * 8
    return [
        *directory.glob(f"{synset}/*/model.obj"),
        *directory.glob(f"{synset}/*/models/model_normalized.obj"),
    ]


def _read_shapenet(directory: Path) -> Iterator[DatasetItem]:
    captions = defaultdict(list)
    for table in directory.glob("captions.tablechair.csv"):
        with table.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                captions[row["modelId"]].append(row["description"])
    for path in _find_shapenet_models(directory):
        synset, model = path.relative_to(directory).parts[:2]
        yield DatasetItem(path, _SYNSETS.get(synset, synset), tuple(filter(None, captions[model])))


def _read_mesh_directory(directory: Path) -> Iterator[DatasetItem]:
    visible = (
        path for path in directory.rglob("*") if "/." not in f"/{path.relative_to(directory).as_posix()}"
    )
    files = {path.relative_to(directory).as_posix().lower(): path for path in visible if path.is_file()}
    table = _read_caption_table(files["captions.csv"]) if "captions.csv" in files else {}

    def find_sidecar(name: str, *endings: str) -> Path | None:
        names = (name.rpartition(".")[0] + ending for ending in endings)
        return next((files[other] for other in names if other in files), None)

    for name, path in files.items():
        if not name.endswith(_MESH_SUFFIXES):
            continue
        text, image = find_sidecar(name, ".txt"), find_sidecar(name, *_IMAGE_SUFFIXES)
        captions = table.get(name, table.get(path.name.lower(), [])) + (_read_lines(text) if text else [])
        yield DatasetItem(
            path,
            category=name.partition("/")[0] if "/" in name else "other",
            captions=tuple(captions or [re.sub("[_ ]+", " ", path.stem)]),
            photos=(Photo(image, find_sidecar(name, ".mask.png")),) if image else (),
            is_y_up=name.endswith((".glb", ".gltf")),
        )


def _read_caption_table(path: Path) -> dict[str, list[str]]:
    """Return captions by file name. The separator is the one beside the name; the caption is the nearest
    text.
    """
    captions: dict[str, list[str]] = defaultdict(list)
    for line in _read_lines(path):
        if row := _BESIDE_NAME.search(line):
            cells = next(csv.reader([line], delimiter=row[1] or row[2], skipinitialspace=True))
            cells = [" ".join(cell.split()) for cell in cells]
            for column, name in enumerate(cell.replace("\\", "/").lower() for cell in cells):
                if name.endswith(_MESH_SUFFIXES):
                    nearby = (*cells[column + 1 :], *reversed(cells[:column]))
                    if caption := next((cell for cell in nearby if any(map(str.isalpha, cell))), None):
                        captions[name].append(caption)
    if not captions:
        raise SurfdError(f"{path} has no row with a mesh's file name and a caption.")
    return captions


def _read_lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except UnicodeDecodeError as error:
        raise SurfdError(f"{path} is not UTF-8 text; save it as that.") from error
