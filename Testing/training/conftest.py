import pytest
from phantoms import phantom, write_cohort

from LowFieldDenoiseLib.training.examples.cohort import Subject


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("high field"), 3)


@pytest.fixture(scope="session")
def subject():
    return Subject.from_scan(phantom(0))


@pytest.fixture
def few_candidates(monkeypatch):
    monkeypatch.setattr("LowFieldDenoiseLib.training.examples.matching._CANDIDATES", 40)
