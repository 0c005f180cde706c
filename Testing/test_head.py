import numpy as np
import pytest
from phantoms import phantom
from scipy import ndimage
from skimage.filters import threshold_otsu

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.head import as_reference, brain_mask, head_mask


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


def test_all_of_a_skull_stripped_brain_is_brain_but_a_scalp_is_not(brain):
    voxels = np.zeros((60, 100, 60), np.float32)
    voxels[8:52, 8:92, 8:52] = 100
    for gap in range(52, 92, 12):
        voxels[:, gap : gap + 4, 14:] = 0
    with_thin_gyri = lfd.Volume(voxels, np.eye(4))
    assert brain_mask(with_thin_gyri, head_mask(voxels))[voxels > 0].mean() > 0.95
    head = head_mask(brain.voxels)
    assert brain_mask(brain, head)[head & ~ndimage.binary_erosion(head, border_value=1)].sum() == 0
