import pytest

from LowFieldDenoiseLib.evaluation import report, scoring


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing takes most of a small study's time."""
    monkeypatch.setattr(scoring, "example_pictures", lambda sheets: "")
    monkeypatch.setattr(report, "_png", lambda figure: b"")
