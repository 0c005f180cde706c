"""Choosing where to run, without importing PyTorch unless a GPU may be there."""

from __future__ import annotations

import ctypes
import platform
import sys
from collections.abc import Callable
from importlib.util import find_spec

from ...errors import LowFieldError

DEVICES = ("auto", "cpu", "cuda", "mps")
# CUDA rounds the inputs of each convolution to 10 bits, which is a tenth of this.
GPU_TOLERANCE = 1e-2
NO_PYTORCH = "PyTorch is not installed (it comes with the extra 'gpu')"
# On Windows the extra 'gpu' can only bring such a build: PyPI has no other.
CPU_BUILD = (
    "this PyTorch is built for the CPU only (replace it with `pip install --force-reinstall "
    "--no-deps torch --index-url https://download.pytorch.org/whl/cu130`)"
)


def offered_devices() -> list[str]:
    """Those that can work with this system and Python.

    An Intel build on a Mac, as Slicer is, gets PyTorch 2.2 at most, whose MPS lacks our 3D layers.
    """
    if sys.platform != "darwin":
        return ["auto", "cpu", "cuda"]
    return ["auto", "cpu", "mps"] if platform.machine() == "arm64" else ["auto", "cpu"]


def choose_device(
    device: str, index: int | None = None, *, trial: Callable[[str], str | None] = lambda _: None
) -> tuple[str, str | None]:
    """The device to use, and a note if a GPU that is there had to be passed over.

    Only one GPU is touched: number `index`, or else PyTorch's current one. `trial` may try it
    further, and returns any objection.
    """
    if device not in DEVICES:
        raise LowFieldError(f"There is no device {device!r}. Choose from {', '.join(DEVICES)}.")
    chosen = _likely_device() if device == "auto" else device
    if chosen == "cpu":
        return chosen, None
    try:
        obstacle = _obstacle(chosen, index) or trial(chosen)
    except MemoryError:
        obstacle = "its memory is full"
    except (RuntimeError, AssertionError, ImportError, OSError) as error:
        obstacle = f"PyTorch cannot drive it ({first_line(error)})"
    if not obstacle:
        return chosen, None
    if device == "auto":
        return "cpu", f"Using the CPU instead of {chosen}: {obstacle}."
    raise LowFieldError(f"Cannot run on {device}: {obstacle}. Choose the CPU as the device.")


def _likely_device() -> str:
    """Importing PyTorch takes seconds, which a machine with no GPU should not pay."""
    likely = offered_devices()[-1] if find_spec("torch") else "cpu"
    if likely == "cuda":
        try:
            ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError:
            return "cpu"
    return likely


def _obstacle(device: str, index: int | None) -> str | None:
    if device not in offered_devices():
        needs = "a Python built for Apple silicon" if device == "mps" else "Linux or Windows"
        return f"it needs {needs}"
    if not find_spec("torch"):
        return NO_PYTORCH
    import torch

    if device == "cuda" and not torch.backends.cuda.is_built():
        return CPU_BUILD
    place = device if index is None else f"{device}:{index}"
    return None if _convolves_rightly(place) else "its 3D convolutions are wrong"


def _convolves_rightly(device: str) -> bool:
    """A GPU too new for the build still counts as available, and MPS has been silently wrong."""
    import torch
    from torch.nn.functional import conv3d, conv_transpose3d

    generator = torch.Generator().manual_seed(0)
    image = torch.randn(1, 8, 6, 8, 10, generator=generator)
    kernel = torch.randn(8, 8, 2, 2, 2, generator=generator)

    def down_and_up(place: str) -> torch.Tensor:
        coarse = conv3d(image.to(place), kernel.to(place), stride=2)
        return conv_transpose3d(coarse, kernel.to(place), stride=2).cpu()

    known = down_and_up("cpu")
    return bool((down_and_up(device) - known).abs().max() < GPU_TOLERANCE * known.abs().max())


def first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:160].rstrip(".")
