"""Denoising, from a scan to a Restoration."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from .. import __version__
from ..errors import LowFieldError
from ..io import Image, as_volume
from ..limits import check_grid
from ..models.backends.runner import DEFAULT_MEMORY_MB, Runner
from ..models.description import DEFAULT_MODEL, ModelName, load_model
from ..resampling import overlap, resample
from ..volume import AxisOrder, Grid, Volume
from .answer import checked_answer
from .check import Verdict
from .findings import Findings
from .noise import measure
from .preparation import Prepared, as_one_scan, output_grid, prepare
from .restoration import Restoration, labelled
from .screening import beyond_training, check_is_mri
from .session import AlignedScan, align_session
from .spikes import spikes_on, split_spikes

Progress = Callable[[float, str], None]

logger = logging.getLogger(__name__)


class Denoiser:
    """A model loaded once, for many scans.

    `memory_mb` bounds the network's working memory. `backend="torch"` uses PyTorch on the CPU too.
    """

    def __init__(
        self,
        model: ModelName = DEFAULT_MODEL,
        device: str = "auto",
        *,
        backend: Literal["onnx", "torch"] | None = None,
        memory_mb: float = DEFAULT_MEMORY_MB,
    ) -> None:
        self.model = load_model(model)
        self._runner = Runner(self.model, device, backend=backend, memory_mb=memory_mb)

    def restore(
        self,
        volume: Image,
        *,
        others: Sequence[Image] = (),
        like: Image | Grid | None = None,
        resolution_mm: Sequence[float] | None = None,
        progress: Progress | None = None,
    ) -> Restoration:
        """`others` are further scans of the same head and contrast, to fuse with `volume`.

        `like` gives the result another image's grid. `resolution_mm` overrides the header's voxel
        size, from left to right, back to front and foot to head.
        """
        report = progress or (lambda fraction, message: None)
        scans = [as_volume(image) for image in (volume, *others)]
        first, own_grid = scans[0], output_grid(scans[0].grid)
        grid = own_grid if like is None else _checked_like(like, first.grid)
        _check_resolution(resolution_mm)
        report(0.0, "Aligning the scans" if others else "Measuring the scan")
        calm, spikes = zip(*map(split_spikes, scans), strict=True)
        check_is_mri(calm[0])
        aligned = align_session(calm)
        measurements = [scan.measurement for scan in aligned if scan.measurement]
        prepared = prepare(measurements, resolution_mm=resolution_mm)
        given, notes = prepared.given, [*beyond_training(prepared, self.model)]
        notes += [scan.findings.problem for scan in aligned if scan.findings.problem]
        if len(measurements) > 1 and not self.model.description.trained_ranges.sessions:
            given = as_one_scan(prepared, measurements)
            notes.append(
                f"{self.model.name} was not trained on sessions, so the scans were fused first and "
                "denoised as one. Its uncertainty does not show which scans reached each place."
            )
        answer = checked_answer(
            self._runner, given, prepared, lambda done: report(0.1 + 0.85 * done, "Denoising")
        )
        restored = Volume(answer.voxels, prepared.grid.ijk_to_ras)
        voxels = resample(restored, grid).voxels
        np.maximum(voxels, prepared.darkest, out=voxels)
        if spikes[0] is not None:
            voxels = voxels + spikes_on(grid, first.with_voxels(spikes[0]))
        result = first.regridded(voxels, grid)
        findings = self._findings(result, first, prepared, aligned, answer.verdict, notes)
        report(1.0, "Only interpolated" if findings.fallback else "Denoised")
        return Restoration(
            result=labelled(result, findings.processing),
            findings=findings,
            scans=scans,
            aligned=aligned,
            restored=restored,
            expected_error=answer.expected_error,
        )

    def _findings(
        self,
        result: Volume,
        first: Volume,
        prepared: Prepared,
        aligned: Sequence[AlignedScan],
        verdict: Verdict,
        notes: list[str],
    ) -> Findings:
        fallback = verdict.fault and f"The result of {self.model.name} {verdict.fault}."
        if fallback:
            notes = [*notes, f"{fallback} It was discarded: this is the scan, only interpolated."]
        for note in notes:
            logger.warning(note)
        own_axes = AxisOrder.between(prepared.grid, first.ijk_to_ras).axes
        return Findings(
            version=__version__,
            model=self.model.name,
            model_sha256=self.model.sha256,
            device=self._runner.device,
            resolution_mm=tuple(prepared.voxel_mm[list(own_axes)].tolist()),
            snr_before=prepared.levels.snr,
            snr_after=measure(result).snr,
            misfit=verdict.misfit,
            fallback=fallback,
            scans=tuple(scan.findings for scan in aligned),
            notes=(*self._runner.notes, *notes),
        )


def restore(
    volume: Image,
    *,
    others: Sequence[Image] = (),
    model: ModelName = DEFAULT_MODEL,
    device: str = "auto",
    like: Image | Grid | None = None,
    resolution_mm: Sequence[float] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Restoration:
    """Like `denoise`, but also gives what was removed, the uncertainty and the findings."""
    return Denoiser(model, device, **options).restore(
        volume, others=others, like=like, resolution_mm=resolution_mm, progress=progress
    )


def denoise(volume: Image, **options: Any) -> Volume:
    """A clean volume in the scan's units, at 1 mm over its field of view. See `restore`."""
    return restore(volume, **options).result


def _check_resolution(resolution_mm: Sequence[float] | None) -> None:
    if resolution_mm is not None and not (
        np.shape(resolution_mm) == (3,) and all(0 < size < np.inf for size in resolution_mm)
    ):
        raise LowFieldError(f"The resolution must be three positive sizes, not {resolution_mm}.")


def _checked_like(like: Image | Grid, scan: Grid) -> Grid:
    grid = like if isinstance(like, Grid) else as_volume(like).grid
    check_grid(grid, "The grid asked for")
    if not overlap(scan, grid):
        raise LowFieldError(
            "The grid asked for lies nowhere on the scan. Give an image of the same head position."
        )
    return grid
