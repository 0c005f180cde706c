import numpy as np
import pytest

from LowFieldDenoiseLib.evaluation import report, scoring
from LowFieldDenoiseLib.models.backends.runner import Runner


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing takes most of a small study's time."""
    monkeypatch.setattr(scoring, "example_pictures", lambda sheets: "")
    monkeypatch.setattr(report, "_png", lambda figure: b"")


@pytest.fixture
def broken_network(monkeypatch):
    def run(self, given, progress=None):
        return np.full((2, *given.image.shape), 5, np.float32)

    monkeypatch.setattr(Runner, "run", run)
