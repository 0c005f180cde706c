import os
from pathlib import Path

import pytest
from hypothesis import settings

import LowFieldDenoiseLib as lfd

# Test modules import PyTorch before `train` can ask for this.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

# The extra `test` leaves these out on systems for which they have no wheel.
NOT_ON_EVERY_SYSTEM = {"torch", "monai", "onnx", "slicer", "vtk"}


class SkippableModule(pytest.Module):
    """A file of tests that is skipped, by name, if it imports one of them in vain."""

    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            cause = error.__cause__
            if isinstance(cause, ModuleNotFoundError) and cause.name in NOT_ON_EVERY_SYSTEM:
                pytest.skip(f"{self.nodeid} needs {cause.name}")
            raise


def pytest_pycollect_makemodule(module_path, parent):
    return SkippableModule.from_parent(parent, path=module_path)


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
