"""Choosing where to run, without importing PyTorch unless a GPU may be there."""

from __future__ import annotations

import ctypes
import platform
import sys
from importlib.util import find_spec

from ...errors import LowFieldError

DEVICES = ("auto", "cpu", "cuda", "mps")


def choose_device(device: str) -> tuple[str, str | None]:
    """The device to use, and a note if a GPU that is there had to be passed over."""
    if device not in DEVICES:
        raise LowFieldError(f"There is no device {device!r}. Choose from {', '.join(DEVICES)}.")
    if device == "cpu":
        return device, None
    if device != "auto":
        if obstacle := _obstacle(device):
            raise LowFieldError(f"Cannot run on {device}: {obstacle}. Use --device cpu.")
        return device, None
    gpu = _likely_gpu()
    if gpu is None or not find_spec("torch"):
        return "cpu", None
    obstacle = _obstacle(gpu)
    return ("cpu", f"Using the CPU instead of {gpu}: {obstacle}.") if obstacle else (gpu, None)


def _likely_gpu() -> str | None:
    """Importing PyTorch takes seconds, which a machine with no GPU should not pay."""
    if sys.platform == "darwin":
        return "mps" if platform.machine() == "arm64" else None
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    return "cuda"


def _obstacle(device: str) -> str | None:
    """Tries a real convolution, since a GPU too new for the build still counts as available."""
    if not find_spec("torch"):
        return "PyTorch is not installed (it comes with the extra 'gpu')"
    try:
        import torch

        ones = torch.ones(1, 1, 2, 2, 2, device=device)
        torch.nn.functional.conv_transpose3d(torch.nn.functional.conv3d(ones, ones), ones).cpu()
    except (RuntimeError, AssertionError, ImportError, OSError) as error:
        return f"PyTorch cannot drive it ({first_line(error)})"
    return None


def first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:160].rstrip(".")
