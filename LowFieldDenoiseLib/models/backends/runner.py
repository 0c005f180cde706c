"""Running a model on a device that has earned trust, in tiles that fit its memory."""

from __future__ import annotations

import logging
import math
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any, Literal

from ...errors import LowFieldError
from ...volume import Array
from ..description import EXAMPLE_FILE, Model
from ..example import Example, example_input
from ..inputs import NetworkInput
from .devices import GPU_TOLERANCE, NO_PYTORCH, choose_device
from .onnx_backend import onnx_backend
from .protocol import Backend, Progress, no_progress
from .tiling import held_voxels, run_in_tiles

DEFAULT_MEMORY_MB = 1100

_SMALLEST_TILE_VOXELS = 96**3

logger = logging.getLogger(__name__)


class Runner:
    """`memory_mb` bounds the network's working memory. `backend="torch"` uses PyTorch on a CPU too.

    `device` and `notes` describe the latest run alone: each run starts afresh on the chosen device.
    """

    def __init__(
        self,
        model: Model,
        device: str = "auto",
        *,
        backend: Literal["onnx", "torch"] | None = None,
        memory_mb: float = DEFAULT_MEMORY_MB,
    ) -> None:
        if not 0 < memory_mb < math.inf:
            raise LowFieldError(f"The memory budget must be a positive size, not {memory_mb}.")
        if backend not in (None, "onnx", "torch"):
            raise LowFieldError(f"There is no back end {backend!r}. Choose onnx or torch.")
        if backend == "onnx" and device not in ("auto", "cpu"):
            raise LowFieldError(f"ONNX Runtime runs on the CPU only, not on {device}.")
        if backend == "torch" and not find_spec("torch"):
            raise LowFieldError(f"{NO_PYTORCH}. Install it, or leave out the back end.")
        self.model = model
        self._asked_device, self._asked_backend, self._memory_mb = device, backend, memory_mb
        self.notes: tuple[str, ...] = ()
        self.device, note = choose_device("cpu" if backend == "onnx" else device, trial=self._try)
        if self.device == "cpu":
            self._backend = self._cpu_backend
        if note:
            self._note(note)
        self._notes_on_device = self.notes

    def __reduce__(self) -> tuple[Any, ...]:
        """Sessions and GPU memory do not travel, so another process loads the model for itself."""
        again = partial(Runner, backend=self._asked_backend, memory_mb=self._memory_mb)
        return again, (self.model, self._asked_device)

    def run(self, given: NetworkInput, progress: Progress = no_progress) -> tuple[Array, Array]:
        """The restored image and its expected error. Short of memory: small tiles, then the CPU."""
        description = self.model.description
        budget_voxels = int(self._memory_mb * 1e6 / description.bytes_per_voxel)
        backend, most_voxels, self.notes = self._backend, budget_voxels, self._notes_on_device
        while True:
            self.device = backend.device
            try:
                return run_in_tiles(
                    backend,
                    given,
                    reach=description.reach_voxels,
                    alignment=description.alignment_voxels,
                    most_voxels=most_voxels,
                    progress=progress,
                )
            except MemoryError:
                pass
            # Outside the handler, so that the failed attempt's tensors have been freed.
            tile_voxels = min(most_voxels, held_voxels(given.image.shape, backend.planes_held))
            if tile_voxels > _SMALLEST_TILE_VOXELS and description.reach_voxels is not None:
                most_voxels = tile_voxels // 2
                self._note(
                    f"Memory ran short on {self.device}, so the scan is run in smaller tiles."
                )
            elif self.device != "cpu" and self._asked_device == "auto":
                backend, most_voxels = self._cpu_backend, budget_voxels
                self._note(f"Memory ran out on {self.device}, so the CPU is used instead.")
            else:
                advice = "" if self.device == "cpu" else ", or choose the CPU as the device"
                raise LowFieldError(
                    f"Memory ran out on {self.device}. Close other programs{advice}."
                )

    @cached_property
    def _cpu_backend(self) -> Backend:
        if self._asked_backend == "torch":
            return _torch_backend(self.model, "cpu")
        return onnx_backend(self.model)

    def _try(self, gpu: str) -> str | None:
        self._backend = _torch_backend(self.model, gpu)
        example = self._example()
        if example.error_of(self._backend.run(example.given, no_progress)) > GPU_TOLERANCE:
            return "it does not reproduce the model's known output"
        return None

    def _example(self) -> Example:
        if self.model.has(EXAMPLE_FILE):
            return Example.from_bytes(self.model.content(EXAMPLE_FILE))
        # Format 1 stores none, so the CPU supplies the output.
        given = example_input(self.model.description.alignment_voxels)
        return Example(given, self._cpu_backend.run(given, no_progress))

    def _note(self, message: str) -> None:
        if message not in self.notes:
            self.notes += (message,)
            logger.warning(message)


def _torch_backend(model: Model, device: str) -> Backend:
    from ..weights import load_network
    from .torch_backend import TorchBackend

    return TorchBackend(load_network(model), device)
