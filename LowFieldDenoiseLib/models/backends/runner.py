"""Keeping a network running when memory is short: smaller tiles first, then the CPU."""

from __future__ import annotations

import logging
from collections.abc import Callable

from ...errors import LowFieldError
from ...inference.preparation import NetworkInput
from ...volume import Array
from ..description import Model
from .onnx_backend import onnx_backend
from .protocol import Backend
from .tiling import held_voxels, run_in_tiles

_SMALLEST_TILE_VOXELS = 96**3

logger = logging.getLogger(__name__)


class Runner:
    def __init__(self, model: Model, backend: Backend, *, memory_mb: float, may_use_cpu: bool):
        self.backend = backend
        self.notes: list[str] = []
        self._model = model
        self._may_use_cpu = may_use_cpu
        self._budget_voxels = self._most_voxels = int(memory_mb * 1e6 / model.bytes_per_voxel)

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
            logger.warning(message)

    def run(
        self, given: NetworkInput, progress: Callable[[float], None] = lambda _: None
    ) -> tuple[Array, Array]:
        while True:
            try:
                return run_in_tiles(
                    self.backend,
                    given,
                    reach=self._model.reach_voxels,
                    most_voxels=self._most_voxels,
                    progress=progress,
                )
            except MemoryError:
                pass
            # Outside the handler, so that the failed attempt's tensors have been freed.
            self._make_room(held_voxels(given.image.shape, self.backend.planes_held))

    def _make_room(self, voxel_count: int) -> None:
        device = self.backend.device
        tile_voxels = min(self._most_voxels, voxel_count)
        if tile_voxels > _SMALLEST_TILE_VOXELS:
            self._most_voxels = tile_voxels // 2
            self.note(f"Memory ran short on {device}, so the scan is run in smaller tiles.")
        elif device != "cpu" and self._may_use_cpu:
            self.backend, self._most_voxels = onnx_backend(self._model), self._budget_voxels
            self.note(f"Memory ran out on {device}, so the CPU is used instead.")
        else:
            advice = "Close other programs" + ("" if device == "cpu" else ", or use --device cpu")
            raise LowFieldError(f"Memory ran out on {device}, even with small tiles. {advice}.")
