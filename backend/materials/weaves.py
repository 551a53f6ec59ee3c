"""Tiling surface structure of each fabric, over `WEAVE_REPEAT`. The grain runs along the image's columns."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

SIZE = 512  # pixels

_X = (np.arange(SIZE, dtype=np.float32)[None] + 0.5) / SIZE
_Y = _X.T


class Weave(NamedTuple):
    height: np.ndarray  # (SIZE, SIZE) in [0, 1]
    depth: float  # metres from height 0 to height 1
    shading: float  # fraction by which the colour is darker at height 0
    undyed: np.ndarray | float = 0.0  # fraction of white yarn
    opacity: np.ndarray | float = 1.0


def generate_noise(x_cycles: float, y_cycles: float, seed: int = 0) -> np.ndarray:
    """Return tiling Gaussian noise of unit variance, with about these numbers of features along each axis."""
    white = np.random.default_rng(seed).standard_normal((SIZE, SIZE), np.float32)
    exponent = (fft.rfftfreq(SIZE, x_cycles / SIZE) ** 2)[None] + (fft.fftfreq(SIZE, y_cycles / SIZE) ** 2)[
        :, None
    ]
    envelope = np.exp(-np.minimum(exponent, 30), dtype=np.float32)
    envelope[0, 0] = 0
    noise = fft.irfft2(fft.rfft2(white) * envelope)
    return noise / noise.std()


def _compute_wave(phase: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.cos(2 * np.pi * phase)


def _weave_plain(thread_count: int, irregularity: float) -> np.ndarray:
    crossings = np.sin(np.pi * thread_count * _X) * np.sin(np.pi * thread_count * _Y)
    return 0.5 + 0.3 * crossings + irregularity * (generate_noise(150, 5) + generate_noise(5, 150, 1))


def _knit_stockinette(wale_count: int, course_count: int) -> np.ndarray:
    across = np.abs(2 * (wale_count * _X % 1) - 1)
    return np.sin(np.pi * across) ** 2 * (0.45 + 0.55 * _compute_wave(course_count * _Y + 1.2 * across))


def _knit_cable() -> Weave:
    across, phase = 2 * _X % 1 - 0.5, 2 * np.pi * _Y
    strands = [
        np.sqrt(np.maximum(1 - ((across - 0.14 * sign * np.sin(phase)) / 0.15) ** 2, 0))
        * (0.8 + 0.2 * sign * np.cos(phase) * np.sign(np.sin(phase + np.pi / 2)) * np.sign(np.cos(phase)))
        for sign in (1, -1)
    ]
    ribs = 0.5 * np.sqrt(np.maximum(1 - ((np.abs(across) - 0.5) / 0.09) ** 2, 0))
    return Weave(0.8 * np.maximum(np.maximum(*strands), ribs) + 0.2 * _knit_stockinette(24, 30), 0.005, 0.28)


def _weave_denim() -> Weave:
    twill, slubs = _compute_wave(64 * (_X + _Y)), generate_noise(170, 5)
    weft = (1 - twill) ** 2 * (0.2 + 0.08 * generate_noise(160, 160, 2)) + 0.022 * (slubs + 1.5)
    return Weave(0.8 * twill + 0.1 + 0.05 * slubs, 0.0003, 0.15, weft + 0.008 * generate_noise(5, 3, 3))


def _weave_tweed() -> Weave:
    twill = _compute_wave(30 * (_Y + np.abs(10 * _X % 2 - 1) / 10))
    return Weave(
        0.1 + 0.7 * twill + 0.1 * generate_noise(120, 120),
        0.0006,
        0.45,
        twill * (0.14 + 0.1 * generate_noise(90, 90, 1)),
    )


def _weave_lace() -> Weave:
    x, y = 2 * _X % 1 - 0.5, (2 * _Y + 0.5 * np.floor(2 * _X)) % 1 - 0.5
    radius = np.hypot(x, y) / (0.3 + 0.17 * np.abs(np.cos(3 * np.arctan2(y, x))))
    petals = (radius < 1) * (_compute_wave(3 * radius) > 0.2)
    net = np.maximum(_compute_wave(30 * (_X + _Y)), _compute_wave(30 * (_X - _Y))) > 0.8
    return Weave(0.6 * petals + 0.3 * net, 0.0004, 0.15, opacity=np.maximum(petals, net) * 0.6 + 0.4)


def _weave_quilting() -> Weave:
    cushions = np.abs(np.sin(np.pi * (_X + _Y)) * np.sin(np.pi * (_X - _Y))) ** 0.5
    return Weave(cushions * (0.96 + 0.008 * generate_noise(12, 12)), 0.012, 0.3)


_WEAVES: dict[str, Callable[[], Weave]] = {
    "cotton": lambda: Weave(_weave_plain(160, 0.05), 0.00015, 0.1),
    "silk": lambda: Weave(_weave_plain(200, 0.03), 0.00005, 0.05),
    "denim": _weave_denim,
    "wool": lambda: Weave(
        0.3 + 0.4 * _compute_wave(50 * (_X - _Y)) + 0.13 * generate_noise(120, 120), 0.0003, 0.25
    ),
    "leather": lambda: Weave(
        np.abs(generate_noise(50, 50)) ** 0.5 / 2 + 0.04 * generate_noise(5, 5, 1), 0.00015, 0.2
    ),
    "jersey": lambda: Weave(_knit_stockinette(64, 80) + 0.08 * generate_noise(30, 170), 0.00015, 0.13),
    "rib": lambda: Weave(0.7 * _compute_wave(20 * _X) ** 0.5 + 0.3 * _knit_stockinette(40, 44), 0.0012, 0.35),
    "cable": _knit_cable,
    "linen": lambda: Weave(_weave_plain(110, 0.13), 0.0003, 0.22),
    "tweed": _weave_tweed,
    "corduroy": lambda: Weave(
        0.9 * _compute_wave(30 * _X) ** 0.4 + 0.04 * generate_noise(150, 150), 0.0008, 0.45
    ),
    "velvet": lambda: Weave(
        0.5 + 0.04 * generate_noise(5, 5) + 0.06 * generate_noise(170, 170, 1), 0.0001, 0.4
    ),
    "satin": lambda: Weave(0.5 + 0.1 * generate_noise(200, 8), 0.00004, 0.04),
    "chiffon": lambda: Weave(_weave_plain(200, 0.06), 0.0001, 0.06, opacity=0.85),
    "lace": _weave_lace,
    "quilted": _weave_quilting,
}


@cache
def generate_weave(fabric: str) -> Weave:
    weave = _WEAVES[fabric]()
    return weave._replace(height=weave.height.clip(0, 1).astype(np.float32))
