import os
from pathlib import Path

import pytest
from hypothesis import settings

import LowFieldDenoiseLib as lfd

# Test modules import PyTorch before `train` can ask for this.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def brain():
    """A corner of the sample head with air, scalp, cortex, white matter and a ventricle."""
    return lfd.sample().cropped([slice(0, 84), slice(78, 138), slice(70, 130)])


@pytest.fixture(scope="session")
def low_field(brain):
    return lfd.simulate(brain)


@pytest.fixture(scope="session")
def denoiser():
    return lfd.Denoiser(device="cpu")


@pytest.fixture(scope="session")
def restoration(denoiser, low_field):
    return denoiser.restore(low_field)


@pytest.fixture(scope="session")
def corpus():
    if "CORPUS" not in os.environ:
        pytest.skip("CORPUS does not name the folder of real scans")
    return Path(os.environ["CORPUS"])
