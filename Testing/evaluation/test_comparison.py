import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.evaluation.mismatch import find_mismatch
from LowFieldDenoiseLib.head import head_mask
from LowFieldDenoiseLib.resampling import resample
from LowFieldDenoiseLib.volume import AxisOrder

HALF = [slice(None), slice(0, 30), slice(None)]


def moved(volume, turn=(0.06, -0.05, 0.1), shift_mm=(4, -6, 3)):
    move = np.eye(4)
    move[:3, :3], move[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), shift_mm
    return lfd.Volume(volume.voxels, move @ volume.ijk_to_ras)


def test_psnr_and_ssim_agree_with_scikit_image(brain, low_field):
    scores = lfd.compare(low_field, brain)
    image, truth, head = scores.image.voxels, brain.voxels, head_mask(brain.voxels)
    top = np.percentile(truth[head], 99.9)
    _, similarity = structural_similarity(
        image, truth, data_range=top, gaussian_weights=True, use_sample_covariance=False, full=True
    )
    assert scores.ssim == pytest.approx(similarity[head].mean(), abs=1e-4)
    expected = peak_signal_noise_ratio(truth[head], image[head], data_range=top)
    assert scores.psnr == pytest.approx(expected, abs=1e-3)


def test_images_are_compared_in_patient_space(brain):
    turned = AxisOrder((2, 0, 1), (True, False, True)).of_volume(brain)
    scores = lfd.compare(turned, brain)
    assert scores.psnr == 140
    assert scores.ssim == pytest.approx(1)


def test_the_difference_is_signed_and_brightness_is_not_matched(brain):
    np.testing.assert_allclose(
        lfd.compare(brain.with_voxels(brain.voxels - 3), brain).difference.voxels, -3
    )


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_the_order_of_voxels_in_memory_changes_nothing(brain, low_field, axes):
    voxels = brain.voxels.transpose(axes).copy().transpose(np.argsort(axes))
    ours, usual = lfd.compare(low_field, brain.with_voxels(voxels)), lfd.compare(low_field, brain)
    assert (ours.psnr, ours.ssim) == pytest.approx((usual.psnr, usual.ssim), abs=1e-5)
    np.testing.assert_allclose(ours.difference.voxels, usual.difference.voxels, atol=1e-2)


def test_a_slab_is_scored_where_it_lies_and_differs_nowhere_else(brain):
    scores = lfd.compare(brain.cropped(HALF), brain)
    assert scores.psnr > 80
    assert scores.ssim == pytest.approx(1, abs=1e-4)
    assert scores.coverage == pytest.approx(0.5, abs=0.05)
    assert abs(scores.difference.voxels).max() < 0.01


def test_all_images_are_scored_where_all_reach(brain):
    spoilt = brain.voxels.copy()
    spoilt[:, 30:] = 0
    whole, slab = lfd.compare_all([brain.with_voxels(spoilt), brain.cropped(HALF)], brain)
    assert (whole.psnr, whole.coverage) == (140, slab.coverage)
    assert whole.ssim == pytest.approx(1)
    assert not whole.difference.voxels.any()


def test_a_mask_on_any_grid_takes_the_place_of_the_head(brain, low_field):
    labels = np.zeros(brain.voxels.shape)
    labels[40:70, 10:30, 20:40] = 7
    mask = AxisOrder((2, 0, 1), (True, False, True)).of_volume(brain.with_voxels(labels))
    scores = lfd.compare(low_field, brain, mask=mask)
    image, truth = scores.image.voxels[labels > 0], brain.voxels[labels > 0]
    expected = peak_signal_noise_ratio(truth, image, data_range=np.percentile(truth, 99.9))
    assert (scores.psnr, scores.coverage) == pytest.approx((expected, 1), abs=1e-3)
    with pytest.raises(lfd.LowFieldError, match="mask marks no part"):
        lfd.compare(low_field, brain, mask=moved(mask, shift_mm=(500, 0, 0)))


def test_alignment_undoes_a_move_and_a_change_of_units(brain, low_field):
    elsewhere = moved(low_field.with_voxels(low_field.voxels * 7 + 20))
    assert lfd.compare(elsewhere, brain, align=True).psnr > lfd.compare(low_field, brain).psnr - 1


def test_images_share_one_alignment(brain):
    astray = moved(brain, (0, 0, 0), (3, 0, 0))
    first, second = lfd.compare_all([moved(brain), moved(astray)], brain, align=True)
    assert second.psnr == pytest.approx(lfd.compare(astray, brain).psnr, abs=1)
    assert first.psnr > second.psnr + 10


def test_a_reference_in_other_units_or_from_elsewhere_is_recognised(brain, low_field):
    assert find_mismatch(low_field, brain) is None
    assert find_mismatch(lfd.simulate(brain, preset="thick", snr=3).cropped(HALF), brain) is None
    assert "3 times as bright" in find_mismatch(brain.with_voxels(3 * brain.voxels), brain)
    assert "position" in find_mismatch(moved(low_field), brain)
    assert "overlap" in find_mismatch(moved(low_field, shift_mm=(500, 0, 0)), brain)


def test_paths_and_other_libraries_images_are_compared(brain, low_field, tmp_path):
    lfd.write(brain, tmp_path / "high.nii")
    ours = lfd.compare_all(
        [low_field.to_nibabel(), low_field.to_simpleitk()], tmp_path / "high.nii"
    )
    expected = lfd.compare(low_field, brain).psnr
    assert [each.psnr for each in ours] == pytest.approx([expected] * 2, abs=1e-3)


def test_a_fine_slab_is_not_darkened_where_it_ends_inside_a_thick_tilted_slice(brain):
    flat = brain.with_voxels(np.full(brain.voxels.shape, 100.0))
    thick = moved(resample(flat, flat.grid.respaced([2, 2, 6])), (0.1, 0, 0), (0, 0, 0))
    slab = flat.cropped([slice(None), slice(None), slice(20, 40)])
    assert lfd.compare(slab, thick, mask=thick).psnr > 80


def test_what_has_no_score_is_refused(brain):
    holed = np.where(brain.voxels > 100, np.nan, brain.voxels)
    with pytest.raises(lfd.LowFieldError, match="NaN"):
        lfd.compare(brain.with_voxels(holed), brain)
    with pytest.raises(lfd.LowFieldError, match="reference is zero"):
        lfd.compare(brain, brain, mask=brain.with_voxels(brain.voxels == 0))
