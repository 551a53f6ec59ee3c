from pathlib import Path

import pytest

from backend.cli.doctor import doctor
from backend.errors import SurfdError


def test_doctor_reports_the_device_and_the_model(capsys: pytest.CaptureFixture[str]) -> None:
    doctor(device="cpu")
    facts = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert facts["Device"] == "cpu" and "skirt" in facts["Categories"] and "sketch" in facts["Conditions"]


def test_doctor_reports_what_it_can_before_a_failure(
    tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    with pytest.raises(SurfdError, match="not a model pack"):
        doctor(model=tmp_path)
    assert "PyTorch" in capsys.readouterr().out
