"""Denoising, from a scan to a Restoration."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from .. import __version__
from ..errors import LowFieldError
from ..limits import check_grid
from ..models.backends.runner import DEFAULT_MEMORY_MB, Runner
from ..models.description import ModelName, load_model
from ..resampling import overlap
from ..volume import Grid, Volume
from .air import occupied_box, quiet_air
from .analysis import analyse, output_grid
from .restoration import Restoration, middle_of_head

Progress = Callable[[float, str], None]


class Denoiser:
    """A model loaded once, for many scans.

    `memory_mb` bounds the network's working memory. `backend="torch"` uses PyTorch on the CPU too.
    """

    def __init__(
        self,
        model: ModelName = "dae",
        device: str = "auto",
        *,
        backend: Literal["onnx", "torch"] | None = None,
        memory_mb: float = DEFAULT_MEMORY_MB,
    ) -> None:
        self.model = load_model(model)
        self._runner = Runner(self.model, device, backend=backend, memory_mb=memory_mb)

    def restore(
        self, volume: Volume, *, like: Volume | Grid | None = None, progress: Progress | None = None
    ) -> Restoration:
        """`like` gives the result another image's grid."""
        report = progress or (lambda fraction, message: None)
        grid = output_grid(volume.grid) if like is None else _checked_like(like, volume.grid)
        report(0.0, "Measuring noise and resolution")
        scan = analyse(volume)
        given, box = scan.network_input(), occupied_box(scan)
        head, head_error = self._runner.run(
            given.cropped(box), lambda fraction: report(0.15 + 0.8 * fraction, "Denoising")
        )
        noise, brightness = float(given.noise[0]), np.float32(scan.profile.brightness)
        probe, restored = middle_of_head(given), given.image
        quiet_air(restored, box, noise)
        restored[box] = head
        restored *= brightness
        report(1.0, "Denoised")
        return Restoration(
            scan=volume,
            analysed=scan,
            restored=restored,
            box=box,
            box_error=head_error,
            probe=probe,
            grid=grid,
            processing=f"LowFieldDenoise {__version__} {self.model.kind}",
            device=self._runner.device,
            notes=self._runner.notes,
            run_network=self._runner.run,
        )


def restore(
    volume: Volume,
    *,
    model: ModelName = "dae",
    device: str = "auto",
    like: Volume | Grid | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Restoration:
    """Like `denoise`, but also gives what was removed, the uncertainty and the SNR."""
    return Denoiser(model, device, **options).restore(volume, like=like, progress=progress)


def denoise(
    volume: Volume,
    *,
    model: ModelName = "dae",
    device: str = "auto",
    like: Volume | Grid | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Volume:
    """A clean volume in the scan's units: at 1 mm over its field of view, or on `like`'s grid."""
    return restore(
        volume, model=model, device=device, like=like, progress=progress, **options
    ).result


def _checked_like(like: Volume | Grid, scan: Grid) -> Grid:
    grid = like.grid if isinstance(like, Volume) else like
    check_grid(grid, "The grid asked for")
    if not overlap(scan, grid):
        raise LowFieldError(
            "The grid asked for lies nowhere on the scan. Give an image of the same head position."
        )
    return grid
