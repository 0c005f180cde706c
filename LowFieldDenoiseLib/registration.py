"""Rigid registration of two scans of one head, within a contrast or across contrasts.

Both scans are blurred to one resolution and compared in small blocks. Each block has its own gain
and offset, of either sign, so contrast and shading do not matter. Gauss-Newton steps maximise the
sum over blocks of -log(1 - correlation^2), their mutual information if they were Gaussian, to
which a block that a ghost or a moving jaw has spoilt adds next to nothing.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .errors import LowFieldError
from .head import bounding_box
from .resampling import apply_matrices, cosine_basis, voxel_centres
from .volume import Array, AxisOrder, Grid, Volume

_BLOCK_POINTS = 4
# Coarse to fine: the blur as a multiple of the finest, and the most blocks compared.
_LEVELS = ((3.0, 120), (1.7, 200), (1.0, 700))
# However well a block fits, this share of its variance counts as unexplained, so none dominates.
_LEAST_UNEXPLAINED = 0.01
# Only the right pose explains this share of the typical block, so the search can stop there.
_UNMISTAKABLE = 0.9
_MOST_STEPS = 30
# Two people's heads reach about 0.25, and one head in two contrasts 0.7 or more.
_CHANCE_SIMILARITY = 0.4


@dataclass(frozen=True, eq=False)
class Registration:
    """`moving_to_fixed` takes a place in one scan's RAS to the same anatomy in the other's.

    `similarity` is the share of the typical block's variance that the other scan explains.
    """

    moving_to_fixed: Array
    similarity: float

    def applied_to(self, moving: Volume) -> Volume:
        return Volume(moving.voxels, self.moving_to_fixed @ moving.ijk_to_ras, moving.metadata)


def register(moving: Volume, fixed: Volume) -> Registration:
    """Finds turns of 20 degrees or more, and any shift. Unrelated images get a low similarity."""
    moving, fixed = _unpadded(moving), _unpadded(fixed)
    if moving.grid.extent_mm.prod() < 0.8 * fixed.grid.extent_mm.prod():
        # Blocks are cut from the scan that covers less, so that most of them have a partner.
        reverse = register(fixed, moving)
        return Registration(np.linalg.inv(reverse.moving_to_fixed), reverse.similarity)
    finest_mm = common_blur_mm([moving.grid, fixed.grid])
    coarse, middle, fine = (
        _Level(moving, fixed, factor * finest_mm, count) for factor, count in _LEVELS
    )
    fits = []
    for start in _starting_poses(coarse.moving, coarse.fixed):
        fits.append(middle.refined(coarse.refined(start).fixed_to_moving))
        if fits[-1].similarity > _UNMISTAKABLE:
            break
    best = fine.refined(max(fits, key=lambda fit: fit.information).fixed_to_moving)
    return Registration(np.linalg.inv(best.fixed_to_moving), best.similarity)


def rigidly_aligned(image: Volume, reference: Volume) -> Volume:
    """The same voxels, moved in patient space onto the reference's anatomy."""
    found = register(image, reference)
    if found.similarity < _CHANCE_SIMILARITY:
        raise LowFieldError("The images could not be aligned. Check that they show the same head.")
    return found.applied_to(image)


def rigid_movement(turn_radians: Array, shift_mm: Array, centre_ras: Array) -> Array:
    """The 4 x 4 matrix that turns by a rotation vector about a centre, then shifts."""
    angle = np.linalg.norm(turn_radians)
    cross = np.cross(np.eye(3), turn_radians)
    movement = np.eye(4)
    movement[:3, :3] += np.sinc(angle / np.pi) * cross
    movement[:3, :3] += np.sinc(angle / 2 / np.pi) ** 2 / 2 * cross @ cross
    movement[:3, 3] = centre_ras + shift_mm - movement[:3, :3] @ centre_ras
    return movement


def turn_radians(movement: Array) -> Array:
    """The rotation vector of a rigid movement."""
    angle = np.arccos(np.clip((np.trace(movement[:3, :3]) - 1) / 2, -1, 1))
    skew = (movement - movement.T) / 2
    return np.asarray(skew[[2, 0, 1], [1, 2, 0]] / np.sinc(angle / np.pi))


def transformed(matrix: Array, points: Array) -> Array:
    """Applies a 4 x 4 matrix to points whose first axis holds their three coordinates."""
    matrix = matrix.astype(points.dtype)
    return np.asarray(matrix[:3, :3] @ points.reshape(3, -1) + matrix[:3, 3:]).reshape(points.shape)


def positions_ras(grid: Grid) -> Array:
    return transformed(grid.ijk_to_ras, np.indices(grid.shape, np.float32))


def centre_of_mass_ras(volume: Volume) -> Array:
    mass = np.maximum(volume.voxels - volume.voxels.mean(), 0) + np.finfo(np.float32).tiny
    profiles = (mass.sum(axis=others, dtype=float) for others in ((1, 2), (0, 2), (0, 1)))
    centre = [np.average(np.arange(len(profile)), weights=profile) for profile in profiles]
    return transformed(volume.ijk_to_ras, np.array(centre))


def common_blur_mm(grids: Sequence[Grid]) -> float:
    """A Gaussian's sigma that hides the thickest slices' profile, and most of their aliasing."""
    return max(2.0, 0.45 * max(float(grid.spacing_mm.max()) for grid in grids))


def blurred(volume: Volume, sigma_mm: float, grid: Grid, slope_axis: int | None = None) -> Volume:
    """The volume as a Gaussian of `sigma_mm` would show it, counting the blur of its own voxels.

    `grid` divides the same field of view. With `slope_axis`, the change per mm along that axis.
    """
    matrices = []
    for axis, (old, new) in enumerate(zip(volume.voxels.shape, grid.shape, strict=True)):
        spacing_mm, centres = volume.spacing_mm[axis], voxel_centres(old, new)
        variance = max((sigma_mm / spacing_mm) ** 2 - 1 / 12, 0)
        gains = np.exp(-variance / 2 * (np.pi * np.arange(old) / old) ** 2)
        gains = gains[gains > 1e-3]
        synthesis = cosine_basis(old, len(gains), centres)
        if axis == slope_axis:
            ahead = cosine_basis(old, len(gains), centres + 1e-3 / spacing_mm)
            synthesis = (ahead - synthesis) / 1e-3
        matrices.append((synthesis.T * gains) @ cosine_basis(old, len(gains)))
    return Volume(apply_matrices(volume.voxels, matrices), grid.ijk_to_ras)


def depth_mm(grid: Grid, points_ras: Array) -> Array:
    """How far each point lies within the field of view: negative if it lies outside."""
    indices = transformed(np.linalg.inv(grid.ijk_to_ras), points_ras)
    axes = zip(indices, grid.shape, grid.spacing_mm.tolist(), strict=True)
    depths = [(size / 2 - abs(index - (size - 1) / 2)) * spacing for index, size, spacing in axes]
    return np.asarray(np.minimum(np.minimum(depths[0], depths[1]), depths[2]))


def sampled(volume: Volume, points_ras: Array) -> Array:
    """Trilinear values, and the edge's beyond it. Importing SciPy takes longer than registering."""
    indices = transformed(np.linalg.inv(volume.ijk_to_ras), points_ras)
    corner, stride, axes = np.zeros(indices.shape[1:], np.intp), volume.voxels.size, []
    for index, size in zip(indices, volume.voxels.shape, strict=True):
        index = index.clip(0, size - 1)
        below = np.minimum(np.floor(index), max(size - 2, 0))
        stride //= size
        corner += below.astype(np.intp) * stride
        axes.append((stride * (size > 1), index - below))

    def interpolated(voxels: Array, axes: list[tuple[int, Array]]) -> Array:
        if not axes:
            return np.asarray(voxels.take(corner))
        (step, fraction), *others = axes
        low = interpolated(voxels, others)
        return np.asarray(low + fraction * (interpolated(voxels[step:], others) - low))

    return interpolated(volume.voxels.ravel(), axes)


@dataclass(frozen=True, eq=False)
class _Fit:
    fixed_to_moving: Array
    information: float
    similarity: float


class _Level:
    """Both scans at one blur. The fixed scan's blocks and their derivatives are computed once."""

    def __init__(self, moving: Volume, fixed: Volume, sigma_mm: float, most_blocks: int) -> None:
        self.sigma_mm = sigma_mm
        self.moving = blurred(moving, sigma_mm, moving.grid.respaced([0.8 * sigma_mm] * 3))
        # A thin slab is sampled more finely, to hold a whole block clear of its faces.
        lattice = fixed.grid.respaced(np.minimum(1.5 * sigma_mm, fixed.grid.extent_mm / 6))
        self.fixed = blurred(fixed, sigma_mm, lattice)
        blocks = _textured_blocks(self.fixed.voxels, most_blocks)
        self.points = positions_ras(lattice).reshape(3, -1)[:, blocks]
        self.centre = self.points.mean(axis=(1, 2), dtype=float)
        self.values, norms = _standardised(self.fixed.voxels.take(blocks))
        slopes = [blurred(fixed, sigma_mm, lattice, axis).voxels.take(blocks) for axis in range(3)]
        to_ras = np.linalg.inv(lattice.ijk_to_ras[:3, :3] / lattice.spacing_mm).T
        gradient = np.tensordot(to_ras, slopes, 1) / norms
        torque = np.cross(self.points - self.centre[:, None, None], gradient, axis=0)
        jacobian = np.concatenate([torque, gradient]).transpose(1, 0, 2)
        # A change that a block's own offset or gain can mimic says nothing about the pose.
        jacobian -= jacobian.mean(axis=2, keepdims=True)
        jacobian -= (jacobian @ self.values[:, :, None]) * self.values[:, None, :]
        self.jacobian = jacobian.astype(np.float32)
        self.curvature = jacobian @ jacobian.transpose(0, 2, 1)

    def refined(self, fixed_to_moving: Array) -> _Fit:
        for _ in range(_MOST_STEPS):
            places = transformed(fixed_to_moving, self.points)
            seen, _ = _standardised(sampled(self.moving, places))
            inside = (2 * depth_mm(self.moving.grid, places) / self.sigma_mm).clip(0, 1).mean(
                1
            ) ** 4
            correlation = np.sum(seen * self.values, axis=1)
            unexplained = 1 - (1 - _LEAST_UNEXPLAINED) * correlation**2
            weights = inside * correlation / unexplained
            step = np.linalg.lstsq(
                np.tensordot(weights * correlation, self.curvature, 1),
                weights @ (self.jacobian @ seen[:, :, None])[:, :, 0],
                rcond=1e-9,
            )[0]
            update = rigid_movement(step[:3], step[3:], self.centre)
            fixed_to_moving = fixed_to_moving @ np.linalg.inv(update)
            corners = self.points[:, :, 0]
            if abs(transformed(update, corners) - corners).max() < 0.001 * self.sigma_mm**2:
                break
        compared = correlation[inside > 0.5] ** 2
        similarity = float(np.median(compared)) if compared.size else 0.0
        return _Fit(fixed_to_moving, float(-inside @ np.log(unexplained)), similarity)


def _unpadded(scan: Volume) -> Volume:
    """In RAS order, without blank borders, whose edge would outweigh any anatomy."""
    upright = AxisOrder.to_ras(scan.grid).of_volume(scan)
    return upright.cropped(bounding_box(upright.voxels != 0)) if scan.voxels.any() else upright


def _textured_blocks(voxels: Array, most_blocks: int) -> Array:
    """The flat indices of blocks that hold anatomy, a row each, spread evenly over the scan."""
    # The outermost points are left out, since the blur there took in what was never scanned.
    indices = np.arange(voxels.size).reshape(voxels.shape)[1:-1, 1:-1, 1:-1]
    windows = np.lib.stride_tricks.sliding_window_view(indices, (_BLOCK_POINTS,) * 3)
    overlapping = int(np.clip(np.cbrt(windows[..., 0, 0, 0].size / most_blocks / 4), 1, 4))
    blocks = windows[::overlapping, ::overlapping, ::overlapping].reshape(-1, _BLOCK_POINTS**3)
    texture = voxels.take(blocks).std(axis=1)
    blocks = blocks[texture >= 0.1 * np.percentile(texture, 95)]
    return np.asarray(np.random.default_rng(0).permutation(blocks)[:most_blocks])


def _standardised(blocks: Array) -> tuple[Array, Array]:
    centred = blocks.astype(float) - blocks.mean(axis=1, keepdims=True, dtype=float)
    norms = np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-30)
    return (centred / norms).astype(np.float32), norms


def _starting_poses(moving: Volume, fixed: Volume) -> Iterator[Array]:
    """Centres of mass mislead when one scan covers less, and headers when the scanners differ."""
    centre, still = centre_of_mass_ras(fixed), np.zeros(3)
    centring = centre_of_mass_ras(moving) - centre
    yield np.eye(4)
    yield rigid_movement(still, centring, centre)
    thinnest = np.argmin(fixed.grid.extent_mm)
    across = fixed.ijk_to_ras[:3, thinnest] / fixed.spacing_mm[thinnest]
    for distance_mm in (15, -15, 30, -30, 45, -45, 60, -60):
        yield rigid_movement(still, centring + distance_mm * across, centre)
    for turn in np.radians(20) * np.vstack([np.eye(3), -np.eye(3)]):
        yield rigid_movement(turn, still, centre)
        yield rigid_movement(turn, centring, centre)
