import numpy as np
import pytest
from phantoms import phantom
from scipy import ndimage
from skimage.filters import threshold_otsu

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.head import as_reference, head_mask


@pytest.mark.parametrize("order", "CF")
def test_the_mask_is_the_protocol_s_as_scipy_and_scikit_image_compute_it(brain, order):
    voxels = np.asarray(np.pad(brain.voxels, 6), order=order)
    bright = voxels > threshold_otsu(np.minimum(voxels, np.percentile(voxels, 99))) / 2
    closed = ndimage.binary_closing(ndimage.binary_opening(bright), iterations=4)
    assert np.array_equal(head_mask(voxels), ndimage.binary_fill_holes(closed))


def test_a_reference_is_at_1_mm_and_cut_to_the_head_plus_8_mm():
    padded = lfd.Volume(np.pad(phantom(0).voxels, 15), np.diag([1.25, 1.25, 1.25, 1]))
    reference = as_reference(padded)
    np.testing.assert_allclose(reference.spacing_mm, 1, atol=0.01)
    assert abs(np.argwhere(head_mask(reference.voxels)).min(axis=0) - 8).max() <= 1


def test_an_empty_image_has_no_head():
    with pytest.raises(lfd.LowFieldError, match="No head"):
        head_mask(np.zeros((8, 8, 8), np.float32))
