"""CLIP embeddings of the captions, and of the images that a model takes through CLIP."""

import json
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from skimage import feature
from torch import Tensor

from backend.conditions.clip import Clip
from backend.geometry.mesh import Mesh
from backend.geometry.rasterization import render_meshes
from backend.io.atomic import write_atomically
from backend.io.images import composite_on_colour, crop_to_mask_on_black, read_image
from backend.packs.pack import ModelConfig
from training.cache import build_missing_files, concatenate_to_memmap
from training.corpus import TrainingShape
from training.synthetic.captions import Caption, write_caption

_CAPTIONS_PER_FILE, _SHAPES_PER_FILE = 500, 50
_BATCH_SIZE = 32
_VIEW_COUNT = 2
_load_clip = cache(Clip)


class Embeddings(NamedTuple):
    captions: list[Caption]  # an image's caption has no text
    words: np.ndarray  # (tokens, TEXT_WIDTH) of all captions, concatenated
    starts: np.ndarray  # (captions + 1,)


def build_embeddings(
    directory: Path, shapes: list[TrainingShape], count: int, config: ModelConfig, device: torch.device
) -> Embeddings:
    pooled = config.denoiser.kind == "unet"
    texts = {directory / f"text-{first:07}.npz": first for first in range(0, count, _CAPTIONS_PER_FILE)}
    build_missing_files(
        partial(_embed_texts, shapes=shapes, count=count, pooled=pooled, device=device), texts, "captions", 1
    )
    # A photo of a garment is converted to a prompt instead, which needs no training photos.
    image_shapes = (
        []
        if config.autoencoder.is_garment_model and not pooled
        else [shape for shape in shapes if pooled or shape.photos]
    )
    images = {
        directory / f"pictures-{first:07}.npz": image_shapes[first : first + _SHAPES_PER_FILE]
        for first in range(0, len(image_shapes), _SHAPES_PER_FILE)
    }
    build_missing_files(partial(_embed_images, rendered=pooled, device=device), images, "pictures", 1)
    _load_clip.cache_clear()

    paths = [*texts, *images]
    captions = [Caption(*entry) for path in paths for entry in json.loads(np.load(path)["captions"].item())]
    return Embeddings(
        captions,
        concatenate_to_memmap(paths, "words"),
        np.append(0, concatenate_to_memmap(paths, "counts").cumsum()),
    )


def sample_caption(shape: TrainingShape, rng: np.random.Generator) -> Caption:
    if shape.design:
        return write_caption(shape.design.labels, rng)
    if shape.captions and rng.random() < 0.9:
        return Caption(str(rng.choice(shape.captions)), {"shape": shape.name})
    return Caption(shape.category.replace("_", " "), {"kind": shape.category})


def render_snapshot(mesh: Mesh, rng: np.random.Generator) -> Image.Image:
    """Return a shaded render from a random frontal direction, slightly from above."""
    return render_meshes(
        [mesh], 224, [tuple(rng.uniform(0.4, 1, 3))], rng.uniform(-67, 67), rng.uniform(15, 25)
    )


def detect_edges(image: Image.Image) -> Image.Image:
    """Return dilated Canny edges, black on white, as in the paper."""
    grey = np.asarray(composite_on_colour(image, "black").convert("L")) / 255
    return Image.fromarray(~ndimage.binary_dilation(feature.canny(grey, 1, 0.08, 0.3), np.ones((3, 3))))


def _embed_texts(
    path: Path, first: int, shapes: list[TrainingShape], count: int, pooled: bool, device: torch.device
) -> None:
    rng, clip = np.random.default_rng(first), _load_clip(device)
    weights = np.array([shape.weight * (not shape.is_validation) for shape in shapes])
    selected = rng.choice(len(shapes), min(_CAPTIONS_PER_FILE, count - first), p=weights / weights.sum())
    # Sorted, so that a batch needs little padding.
    captions = sorted(
        (sample_caption(shapes[index], rng) for index in selected), key=lambda caption: len(caption.text)
    )
    words: list[Tensor] = []
    for start in range(0, len(captions), _BATCH_SIZE):
        texts = [clip.truncate_caption(caption.text) for caption in captions[start : start + _BATCH_SIZE]]
        words.extend(clip.embed_texts(texts)[:, None] if pooled else clip.encode_tokens(texts))
    _save_embeddings(path, captions, words)


def _embed_images(path: Path, shapes: list[TrainingShape], rendered: bool, device: torch.device) -> None:
    captions: list[Caption] = []
    words: list[Tensor] = []
    for shape in shapes:
        vectors = _load_clip(device).embed_images(list(_list_images(shape, rendered)))
        captions += [Caption("", {"shape": shape.name})] * len(vectors)
        words.extend(vectors[:, None])
    _save_embeddings(path, captions, words)


def _list_images(shape: TrainingShape, rendered: bool) -> Iterator[Image.Image]:
    for photo in shape.photos:
        yield crop_to_mask_on_black(read_image(photo.image), read_image(photo.mask) if photo.mask else None)
    rng = shape.create_rng()
    for _ in range(_VIEW_COUNT if rendered else 0):
        image = render_snapshot(shape.mesh, rng)
        yield detect_edges(image)
        if not shape.photos:
            yield crop_to_mask_on_black(image, None)


def _save_embeddings(path: Path, captions: list[Caption], words: list[Tensor]) -> None:
    with write_atomically(path) as temporary_path:
        counts = [len(row) for row in words]
        np.savez(
            temporary_path,
            captions=json.dumps(captions),
            words=torch.cat(words).half().cpu().numpy(),
            counts=counts,
        )
