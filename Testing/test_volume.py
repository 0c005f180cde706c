import numpy as np
import pytest
from geometries import axis_orders, corners, grids, positions, triples
from hypothesis import given
from hypothesis import strategies as st

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib import io
from LowFieldDenoiseLib.volume import contiguous


@given(grids(), triples(st.floats(0.4, 6)))
def test_a_new_spacing_keeps_the_field_of_view(grid, spacing_mm):
    np.testing.assert_allclose(corners(grid.respaced(spacing_mm)), corners(grid), atol=1e-9)


@given(grids(), axis_orders)
def test_reordering_axes_leaves_each_voxel_in_its_place_and_can_be_undone(grid, order):
    volume = lfd.Volume(positions(grid) @ [1, 2, 3], grid.ijk_to_ras)
    turned = order.of_volume(volume)
    np.testing.assert_allclose(turned.voxels, positions(turned.grid) @ [1, 2, 3], atol=1e-3)
    back = order.inverse().of_volume(turned)
    assert back.grid.matches(grid)
    assert np.array_equal(back.voxels, volume.voxels)


@given(grids())
def test_cropping_leaves_each_voxel_in_its_place(grid):
    box = slice(1, None), slice(None), slice(1, 2)
    np.testing.assert_allclose(positions(grid.cropped(box)), positions(grid)[box], atol=1e-9)


def test_a_stray_nan_takes_its_neighbours_mean_and_a_masked_region_becomes_zero():
    voxels = np.full((8, 8, 8), 5.0)
    voxels[6, 6, 6] = voxels[:3] = np.nan
    assert np.isnan(lfd.Volume(voxels, np.eye(4)).voxels).any()
    filled = io.mended(voxels)
    assert filled[6, 6, 6] == 5
    assert not filled[:3].any()


@pytest.mark.parametrize(
    ("voxels", "ijk_to_ras"), [(np.ones((4, 4)), np.eye(4)), (np.ones((4, 4, 4)), np.zeros((4, 4)))]
)
def test_what_is_not_a_volume_is_refused(voxels, ijk_to_ras):
    with pytest.raises(lfd.LowFieldError):
        lfd.Volume(voxels, ijk_to_ras)


@given(grids(), axis_orders)
def test_a_contiguous_copy_has_the_same_voxels(grid, order):
    voxels = order.of_voxels(np.arange(np.prod(grid.shape), dtype=np.int16).reshape(grid.shape))
    assert contiguous(voxels).flags.c_contiguous
    np.testing.assert_array_equal(contiguous(voxels), voxels, strict=True)
