"""Scene changes that last for one job and must never be saved."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class TemporaryChanges:
    def __init__(self) -> None:
        self._toggles: list[Callable[[bool], None]] = []

    @contextmanager
    def apply(self, toggle: Callable[[bool], None]) -> Iterator[None]:
        """Keep a change applied within the block.

        `toggle(True)` applies it and `toggle(False)` reverts it.
        """
        toggle(True)
        self._toggles.append(toggle)
        try:
            yield
        finally:
            self._toggles.remove(toggle)
            toggle(False)

    def suspend(self) -> None:
        for toggle in self._toggles:
            toggle(False)

    def resume(self) -> None:
        for toggle in self._toggles:
            toggle(True)
