"""Small pictures of three planes that show the brain and never the face."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..head import erode, head_threshold
from ..registration import depth_mm, sampled, transformed
from ..resampling import average_resize
from ..volume import Array, AxisOrder, Volume

TILE_PIXELS = 176

# Distances are in widths of the head, so that they hold for infants too. An adult's eyes lie
# about 0.7 below the crown, and the backs of their sockets 0.45 behind the tip of the nose.
_CROWN_TO_BROW = 0.52
_FACE_DEPTH = 0.52
# A slab this thin holds no profile, so only its eyes and nose need hiding.
_THICKEST_SLAB = 0.2
_NOSE_HALF_WIDTH = 0.15
_EYE_DEPTH = 0.18
_CROWN_TO_VENTRICLES = 0.45
# A wider top is a cut, or a neck if the header is upside down: the face may be at any height.
_WIDEST_CROWN = 0.62
_NOSE_TO_CORONAL_SLICE = 0.72
# Enough to miss the gap between the hemispheres.
_SAGITTAL_OFFSET = 0.06
_TILE_SIZE = 1.5
_COARSE_MM = 3
_BLANK = 0.15


@dataclass(frozen=True)
class _Head:
    """In millimetres along the axes of an upright volume, from its first voxel."""

    width: float
    middle: Array
    brow: float
    nose: float
    behind_face: float

    @classmethod
    def of(cls, upright: Volume) -> _Head:
        grid = upright.grid.respaced([_COARSE_MM] * 3)
        voxels = average_resize(upright.voxels, grid.shape)
        bright = voxels > head_threshold(voxels)
        mask = next(each for each in (erode(bright, 1), bright, ~bright) if each.any())
        x, y, z = np.array(mask.nonzero()) * grid.spacing_mm[:, None]
        widths = [np.ptp(x[z == level]) + 3 * _COARSE_MM for level in np.unique(z)]
        width = float(np.percentile(widths, 80))
        crown = z.max() + _COARSE_MM
        level = max(crown - _CROWN_TO_VENTRICLES * width, z.min())
        brow = crown - _CROWN_TO_BROW * width
        if widths[-1] > _WIDEST_CROWN * width:
            level, brow = (z.min() + z.max()) / 2, np.inf
        middle = np.array([np.median(x), (y.min() + y.max()) / 2, level])
        nose = y.max() + _COARSE_MM
        behind_face = nose - _FACE_DEPTH * width
        if np.ptp(z) < _THICKEST_SLAB * width:
            beside_nose = abs(x - middle[0]) > _NOSE_HALF_WIDTH * width
            behind_face = y[beside_nose].max(initial=0) - _EYE_DEPTH * width
        return cls(width, middle, brow, nose, behind_face)

    def slices_mm(self, upright: Volume) -> Array:
        """Where the sagittal, coronal and axial slices lie."""
        levels = [
            self.middle[0] + _SAGITTAL_OFFSET * self.width,
            self.nose - _NOSE_TO_CORONAL_SLICE * self.width,
            self.middle[2],
        ]
        return np.asarray(np.clip(levels, 0, upright.grid.extent_mm - upright.spacing_mm))

    def is_face(self, forwards_mm: Array, up_mm: Array) -> Array:
        is_in_front = forwards_mm > self.behind_face
        return np.asarray(is_in_front & (up_mm < self.brow))


def faceless_slices(upright: Volume) -> tuple[tuple[int, ...], Array]:
    """For a volume in RAS order, the slice to show on each axis, and the voxels to blank there."""
    head, shape, spacing_mm = _Head.of(upright), upright.voxels.shape, upright.spacing_mm
    forwards_mm, up_mm = (np.arange(shape[axis]) * spacing_mm[axis] for axis in (1, 2))
    indices = tuple(round(index) for index in head.slices_mm(upright) / spacing_mm)
    return indices, np.broadcast_to(head.is_face(forwards_mm[:, None], up_mm), shape)


def three_planes(scan: Volume, result: Volume) -> bytes:
    """A JPEG of axial, coronal and sagittal slices, each of the scan and then of its result.

    The patient's right is on the left, as in radiology.
    """
    upright = AxisOrder.to_ras(result.grid).of_volume(result)
    head, to_ras = _Head.of(upright), upright.ijk_to_ras / [*upright.spacing_mm, 1]
    white = float(np.percentile(result.voxels[::3, ::3, ::3], 99.5)) or 1.0
    tiles = []
    for axis, sides in ((2, "RL"), (1, "RL"), (0, "AP")):
        points = _plane(head, axis, head.slices_mm(upright)[axis])
        points_ras = transformed(to_ras, points)
        for volume in (scan, result):
            shown = sampled(volume, points_ras) * (depth_mm(volume.grid, points_ras) >= 0) / white
            tiles.append(_tile(np.where(head.is_face(*points[1:]), _BLANK, shown), sides))
    content = io.BytesIO()
    Image.fromarray(np.hstack(tiles)).save(content, "JPEG", quality=80)
    return content.getvalue()


def _plane(head: _Head, axis: int, level: float) -> Array:
    """The point of each pixel. Right or forwards runs leftwards, and forwards or up upwards."""
    steps = np.linspace(0.5, -0.5, TILE_PIXELS, dtype=np.float32) * _TILE_SIZE * head.width
    across, up = (each for each in range(3) if each != axis)
    points = np.full((3, TILE_PIXELS, TILE_PIXELS), level, np.float32)
    points[across] = head.middle[across] + steps
    points[up] = head.middle[up] + steps[:, None]
    return points


def _tile(brightness: Array, sides: Sequence[str]) -> Array:
    tile = Image.fromarray(np.uint8(255 * np.clip(brightness, 0, 1)))
    draw, font = ImageDraw.Draw(tile), ImageFont.load_default()
    for letter, left in zip(sides, (6, TILE_PIXELS - 13), strict=True):
        draw.text((left, 2), letter, fill=255, font=font)
    draw.line([(0, 0), (0, TILE_PIXELS)], fill=128)
    return np.asarray(tile)
