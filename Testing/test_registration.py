import numpy as np
import pytest
from geometries import axis_orders, triples
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation
from sessions import displaced, error_mm, ghosted, shaded, slab

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.registration import (
    centre_of_mass_ras,
    depth_mm,
    register,
    rigid_movement,
    rigidly_aligned,
    sampled,
    transformed,
    turn_radians,
)

pytest_plugins = ["sessions"]


@given(triples(st.floats(-1.5, 1.5)))
def test_a_movement_turns_as_scipy_does_and_gives_its_turn_back(turn):
    movement = rigid_movement(np.array(turn), np.array([1, 2, 3]), np.array([9, 8, 7]))
    assert np.allclose(movement[:3, :3], Rotation.from_rotvec(turn).as_matrix())
    assert np.allclose(movement @ [9, 8, 7, 1], [10, 10, 10, 1])
    assert np.allclose(turn_radians(movement), turn, atol=1e-6)


@pytest.mark.parametrize("shape", [(5, 6, 7), (5, 1, 2)])
def test_sampling_is_trilinear(shape):
    rng = np.random.default_rng(0)
    volume = lfd.Volume(rng.random(shape), np.diag([2, -1, 3, 1]))
    indices = rng.uniform(-1, 7, (3, 200))
    places = transformed(volume.ijk_to_ras, indices)
    expected = ndimage.map_coordinates(volume.voxels, indices, order=1, mode="nearest")
    assert np.allclose(sampled(volume, places), expected, atol=1e-5)
    is_inside = abs(indices.T + 0.5 - np.divide(shape, 2)) < np.divide(shape, 2)
    assert np.array_equal(depth_mm(volume.grid, places) > 0, is_inside.all(axis=1))


@settings(max_examples=6)
@given(triples(st.floats(-15, 15)), triples(st.floats(-15, 15)), axis_orders)
def test_large_movements_are_found_in_any_axis_order(session, turn, shift, order):
    axial, coronal = session.scans[:2]
    extra = rigid_movement(np.radians(turn), np.array(shift), centre_of_mass_ras(axial))
    found = register(order.of_volume(displaced(coronal, extra)), axial)
    assert error_mm(found.moving_to_fixed, extra @ session.movements[1], axial) < 0.15


@pytest.mark.parametrize(
    "spoil",
    [
        shaded,
        ghosted,
        lambda scan: slab(scan, 0.4, 0.6),
        lambda scan: scan.with_voxels(abs(scan.voxels - 0.6 * np.percentile(scan.voxels, 90))),
    ],
    ids=["shading", "ghosts", "slab", "another contrast"],
)
def test_a_spoilt_scan_is_still_aligned(session, spoil):
    axial, _, sagittal = session.scans
    found = register(spoil(sagittal), axial)
    assert error_mm(found.moving_to_fixed, session.movements[2], axial) < 0.3


def test_headers_from_different_scanners_do_not_matter(session):
    axial = session.scans[0]
    elsewhere = rigid_movement(np.array([0.2, 0, 0.1]), np.array([300, -150, 90]), np.zeros(3))
    aligned = rigidly_aligned(displaced(axial, elsewhere), axial)
    assert np.allclose(aligned.ijk_to_ras, axial.ijk_to_ras, atol=0.1)


def test_a_blank_image_cannot_be_aligned(session):
    axial = session.scans[0]
    with pytest.raises(lfd.LowFieldError, match="could not be aligned"):
        rigidly_aligned(axial.with_voxels(0 * axial.voxels), axial)
