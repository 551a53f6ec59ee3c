"""Code that several test suites share."""

from pathlib import Path

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures/v0_1_0"
