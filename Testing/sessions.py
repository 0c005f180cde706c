"""A session of the sample head, and ways to spoil its scans.

PYTEST_DONT_REWRITE
"""

import numpy as np
import pytest

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.registration import positions_ras, transformed
from LowFieldDenoiseLib.resampling import resample
from LowFieldDenoiseLib.simulation.session import simulate_session


@pytest.fixture(scope="session")
def upper_head():
    head = lfd.sample().cropped([slice(None), slice(None), slice(60, None)])
    return resample(head, head.grid.respaced([1.5] * 3))


@pytest.fixture(scope="session")
def session(upper_head):
    return simulate_session(upper_head)


def displaced(scan, movement):
    return lfd.Volume(scan.voxels, movement @ scan.ijk_to_ras, scan.metadata)


def ghosted(scan, strength=0.3):
    axis = int(np.argmin(scan.spacing_mm))
    ghost = np.roll(scan.voxels, scan.voxels.shape[axis] // 3, axis)
    return scan.with_voxels(scan.voxels + strength * ghost)


def shaded(scan):
    x, y, z = positions_ras(scan.grid)
    return scan.with_voxels(scan.voxels * np.exp(0.2 * np.sin(x / 50) + y / 400 - (z / 200) ** 2))


def slab(scan, start, stop):
    axis = int(np.argmax(scan.spacing_mm))
    box, size = [slice(None)] * 3, scan.voxels.shape[axis]
    box[axis] = slice(int(start * size), int(stop * size))
    return scan.cropped(box)


def error_mm(found, true_movement, first):
    places = positions_ras(first.grid)[:, first.voxels > first.voxels.mean()]
    return np.linalg.norm(transformed(found @ true_movement, places) - places, axis=0).mean()
