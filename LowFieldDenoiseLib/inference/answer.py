"""A network's answer to prepared scans, or their interpolation if that answer fails its check."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..head import bounding_box
from ..models.backends.runner import Runner
from ..models.inputs import NetworkInput
from ..volume import Array
from .check import NOT_A_NUMBER, Verdict, check
from .preparation import Prepared

# Planes that nowhere reach this share of the head's mean have nothing to restore.
_BLACK = 0.03
_MARGIN_VOXELS = 8
# Tissue as faint as the noise can pass for air. It keeps this much, since zero reads as masked.
_LEAST_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Answer:
    """On the prepared grid, in the first scan's units."""

    voxels: Array
    expected_error: Array
    verdict: Verdict


def checked_answer(
    runner: Runner, given: NetworkInput, prepared: Prepared, progress: Callable[[float], None]
) -> Answer:
    voxels, error = _run_within_black(runner, given, progress)
    brightness, verdict = np.float32(prepared.levels.brightness), NOT_A_NUMBER
    if np.isfinite(voxels).all() and np.isfinite(error).all():
        np.maximum(voxels, _LEAST_SHARE * given.image, out=voxels)
        verdict = check(np.maximum(voxels, prepared.darkest / brightness, out=voxels), prepared)
    if verdict.fault:
        voxels = np.maximum(given.image, prepared.darkest / brightness)
        error.fill(given.noise[0])
    voxels *= brightness
    error *= brightness
    return Answer(voxels, error, verdict)


def _run_within_black(
    runner: Runner, given: NetworkInput, progress: Callable[[float], None]
) -> tuple[Array, Array]:
    """Black borders keep their own values."""
    box = bounding_box(given.image > min(_BLACK, given.image.max() / 2), _MARGIN_VOXELS)
    box = tuple(slice(part.start - part.start % 2, part.stop) for part in box)
    inner = runner.run(given.cropped(box), progress)
    if inner[0].shape == given.image.shape:
        return np.ascontiguousarray(inner[0]), inner[1]
    voxels, error = given.image.copy(), np.full_like(given.image, _BLACK / 2)
    voxels[box], error[box] = inner
    return voxels, error
