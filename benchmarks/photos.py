"""Measures garments from photos that are named by label, such as pants_01.jpg, and writes a gallery.

python -m benchmarks.photos PHOTO_DIRECTORY GALLERY.jpg [--labels LABELS.json]

LABELS.json maps a photo's stem to [sleeves, colour]: "none", "short", "long" or null, and "#rrggbb".
"""

import argparse
import io
import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, cast

import numpy as np
import timm
import torch
from PIL import Image, ImageOps
from skimage.color import deltaE_ciede2000, rgb2lab

import backend
from backend.garment.categories import get_family
from backend.garment.uvs import split_at_uv_seams
from backend.geometry.rasterization import render_meshes
from backend.io.images import composite_on_colour, crop_to_mask, read_image
from backend.materials.colours import parse_hex_colour
from backend.networks.hub import HubWeights
from backend.runtime import configure_process
from training.evaluation.condition_metrics import PHOTO_LABELS, list_labelled_images

TILE_SIZE, COLUMN_COUNT = 224, 8
# The method uses CLIP and DINOv2, so retrieval must not.
RESNET_FILE = HubWeights("ResNet-50", "timm/resnet50.a1_in1k", "model.safetensors", 0.1)
SLEEVES = {
    "none": "none",
    "cap": "short",
    "short": "short",
    "elbow": "short",
    "three-quarter": "long",
    "long": "long",
}


def frame_image(image: Image.Image) -> Image.Image:
    return ImageOps.pad(composite_on_colour(image, "white"), (TILE_SIZE,) * 2, color="white")


def render_garment(garment: backend.GarmentAsset) -> Image.Image:
    """Render the game mesh, whose one texture has the details and the graphic too."""
    game = backend.build_game_mesh([garment], 4000, 512)
    atlas = np.asarray(Image.open(io.BytesIO(game.material.textures["colour"].content)).convert("RGB"))
    sources, uvs, faces = split_at_uv_seams(game.mesh, game.uvs)
    mesh = backend.Mesh(game.mesh.vertices[sources], faces)
    return composite_on_colour(
        render_meshes([mesh], TILE_SIZE, [(1, 1, 1)], 0, texture=(atlas, uvs)), "white"
    )


def embed_images(images: list[Image.Image]) -> np.ndarray:
    """Return unit features of the model's middle and last stages, less the mean of `images`."""
    RESNET_FILE.load_into(model := timm.create_model("resnet50").eval())
    transform = timm.data.create_transform(TILE_SIZE, crop_pct=1.0)
    with torch.no_grad():
        batch = torch.stack([*map(transform, images)])
        maps = cast(Any, model).forward_intermediates(batch, (2, 4), intermediates_only=True)
        stages = [each.mean(dim=(2, 3)) for each in maps]
    return torch.cat(
        [torch.nn.functional.normalize(each - each.mean(dim=0)) for each in stages], dim=1
    ).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("gallery", type=Path)
    parser.add_argument("--labels", type=Path)
    arguments = parser.parse_args()
    configure_process()
    generator, results = backend.Generator(), defaultdict(list)
    truths = json.loads(arguments.labels.read_bytes()) if arguments.labels else {}
    kinds, photos, cutouts, renders = [], [], [], []
    for label, path in list_labelled_images(arguments.directory, list(PHOTO_LABELS)):
        conditions = backend.Conditions(photo=(photo := read_image(path)))
        try:
            for seed, name in ((1, "first seed"), (0, "further seed")):
                start_time = time.perf_counter()
                garment = backend.complete_garment(generator.generate(conditions, seed))
                results[f"seconds, {name}"].append(time.perf_counter() - start_time)
        except backend.SurfdError as error:
            print(f"{path.name}: {error}")
            results["right kind"].append(False)
            continue
        results["right kind"].append(get_family(garment.category) in PHOTO_LABELS[label][0])
        sleeves, colour = truths.get(path.stem, (None, None))
        if sleeves:
            results["right sleeves"].append(SLEEVES.get(garment.attributes.get("sleeves", "")) == sleeves)
        if colour and garment.colour:
            difference = deltaE_ciede2000(*rgb2lab(np.array([parse_hex_colour(colour), garment.colour])))
            results["CIEDE2000 under 8"].append(difference < 8)
        kinds.append(label)
        cutouts.append(frame_image(crop_to_mask(generator.read_photo(conditions).cutout, None)))
        photos.append(frame_image(photo))
        renders.append(render_garment(garment))
    for name, images in (("photo", photos), ("photo without its background", cutouts)):
        similarities = np.where(
            np.equal.outer(kinds, kinds), embed_images(renders) @ embed_images(images).T, -np.inf
        )
        results[f"finds its own {name}"] = list(similarities.argmax(axis=1) == np.arange(len(kinds)))
    for name, values in results.items():
        print(f"{name}: {(np.median if 'seconds' in name else np.mean)(values):.3f} of {len(values)}")
    sheet = Image.new(
        "RGB", (2 * COLUMN_COUNT * TILE_SIZE, -(-len(photos) // COLUMN_COUNT) * TILE_SIZE), "white"
    )
    for index, tile in enumerate(tile for pair in zip(photos, renders, strict=True) for tile in pair):
        row, column = divmod(index, 2 * COLUMN_COUNT)
        sheet.paste(tile, (column * TILE_SIZE, row * TILE_SIZE))
    sheet.resize((sheet.width // 2, sheet.height // 2), Image.Resampling.LANCZOS).save(
        arguments.gallery, quality=82
    )


if __name__ == "__main__":
    main()
