"""Input limits of every interface. Standard library only, because the add-on's build reads them."""

from backend.errors import SurfdError

MAX_PROMPT_LENGTH = 1000  # characters
MAX_PROMPT_WORDS = 75  # CLIP's token limit; the exact token count is checked once CLIP is loaded
MAX_SEED = 2**32 - 1
MAX_GARMENT_COUNT = 1000
MIN_GUIDANCE, MAX_GUIDANCE = 0, 10
MIN_RESOLUTION, MAX_RESOLUTION = 128, 1024
MIN_RAW_RESOLUTION = 64  # enough for a preview, but not for a sound garment
MIN_EDGE_LENGTH, MAX_EDGE_LENGTH = 0.005, 0.03  # metres
MIN_EASE, MAX_EASE = -0.02, 0.05  # metres
MIN_ARTWORK_SIZE, MAX_ARTWORK_SIZE = 0.02, 2.0  # metres
MIN_GAME_TRIANGLES, MAX_GAME_TRIANGLES, DEFAULT_GAME_TRIANGLES = 500, 20_000, 6000  # for each garment
MAX_LEVEL_COUNT = 4  # levels of detail of a game mesh
MAX_SEAM_ALLOWANCE = 0.05  # metres
MIN_FPS, MAX_FPS = 1, 240
MAX_WIND_SPEED = 30  # metres per second
MAX_FRAME_COUNT = 100_000
MAX_MORPH_FRAME_COUNT = 250  # of an animated GLB, and of one HTTP job

MAX_IMAGE_PIXELS = 64_000_000
MAX_POINTS = 20_000_000
MAX_FACES = 5_000_000
MAX_CHARACTER_TRIANGLES = 1_000_000
MAX_GARMENT_TRIANGLES = 400_000

MAX_REQUEST_BYTES = 64 * 2**20

# The measurements that a garment can be asked for, with their ranges in metres on the mannequin.
MEASUREMENT_RANGES = {
    "hem_height": (0.05, 1.25),
    "sleeve_length": (0.0, 0.56),
    "neckline_depth": (0.0, 0.32),
    "waist_height": (0.97, 1.21),
    "ease": (0.0, 0.4),
}


def check_range(name: str, value: float, low: float, high: float, unit: str = "") -> None:
    """Raise `SurfdError` unless `low <= value <= high`. `name` is the parameter's name."""
    if not low <= value <= high:
        interval = f"[{low}, {high}] {unit}".rstrip()
        raise SurfdError(f"{name} must be in {interval}, got {value}")


def check_point_count(point_count: int) -> None:
    """Raise `SurfdError` if `point_count` exceeds `MAX_POINTS`."""
    if point_count > MAX_POINTS:
        raise SurfdError(
            f"The cloud has {point_count:,} points; the limit is {MAX_POINTS:,}. Downsample or crop it."
        )
