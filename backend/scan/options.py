"""The options of a reconstruction."""

from dataclasses import dataclass

from backend.errors import SurfdError
from backend.limits import MAX_SEED, check_range

PRESETS = ("fast", "paper", "paper-scene")
MIN_POINT_COUNT = 50


@dataclass(frozen=True)
class ScanOptions:
    preset: str = "fast"
    constraints: bool = True  # the three zero-level-set constraints; False trains with the pull loss alone
    steps: int | None = None  # training steps; None takes the preset's
    seed: int = 0
    device: str | None = None  # for the paper's network; the fast preset stays on the CPU

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise SurfdError(f"There is no preset {self.preset!r}; choose from {', '.join(PRESETS)}.")
        check_range("steps", self.steps or 0, 0, 1_000_000)
        check_range("seed", self.seed, 0, MAX_SEED)
