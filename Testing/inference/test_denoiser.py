import numpy as np
import pytest
from geometries import axis_orders, corners
from hypothesis import given, settings
from scipy import ndimage
from scipy.spatial.transform import Rotation

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.evaluation.lesions import contrast_kept
from LowFieldDenoiseLib.head import erode, head_mask
from LowFieldDenoiseLib.models.description import shipped_models
from LowFieldDenoiseLib.resampling import resample
from LowFieldDenoiseLib.simulation.presets import PRESETS
from LowFieldDenoiseLib.volume import AxisOrder


@pytest.mark.parametrize("model", shipped_models())
@pytest.mark.parametrize(("preset", "gain_db"), [("paper", 2.5), ("noisy", 5), ("thick", 0.8)])
def test_a_shipped_model_beats_interpolation_on_a_real_brain(brain, model, preset, gain_db):
    low = lfd.simulate(brain, preset=preset)
    result = lfd.denoise(low, model=model, like=brain)
    assert lfd.compare(result, brain).psnr > lfd.compare(low, brain).psnr + gain_db


@pytest.mark.parametrize("model", shipped_models())
def test_a_shipped_model_keeps_small_lesions(brain, low_field, model):
    denoiser = lfd.Denoiser(model)
    kept = contrast_kept(
        lambda scan: denoiser.restore(low_field.with_voxels(scan)).result.voxels,
        brain.voxels,
        head_mask(brain.voxels),
        PRESETS["paper"].acquisition,
    )
    least = {"dae": (0.55, 0.72, 0.84), "cyclegan": (0.53, 0.71, 0.83)}[model]
    np.testing.assert_array_less(least, [kept[4], kept[6], kept[10]])


@given(order=axis_orders)
@settings(max_examples=4)
def test_an_oblique_scan_in_any_axis_order_comes_out_lying_on_itself(
    denoiser, low_field, restoration, order
):
    tilt = np.eye(4)
    tilt[:3, :3] = Rotation.from_rotvec([0.2, -0.3, 0.1]).as_matrix()
    scan = order.of_volume(lfd.Volume(low_field.voxels, tilt @ low_field.ijk_to_ras))
    result = denoiser.restore(scan).result
    np.testing.assert_allclose(corners(result.grid), corners(scan.grid), atol=1e-6)
    np.testing.assert_allclose(result.voxels, order.of_voxels(restoration.result.voxels), atol=0.01)


def test_an_axis_finer_than_1_mm_keeps_its_spacing_and_its_detail(denoiser, brain):
    stripes = 1 + 0.3 * np.cos(np.pi * 0.7 * np.arange(84))[:, None, None] * (np.arange(60) < 20)
    fine = lfd.Volume(brain.voxels * stripes, np.diag([0.5, 1, 2, 1]))
    result = denoiser.restore(lfd.simulate(fine, spacing_mm=(0.5, 1, 2), snr=25)).result
    np.testing.assert_allclose(result.spacing_mm, [0.5, 1, 1])
    amplitude = np.abs(np.diff(result.voxels[30:, :, 4:36], axis=0)).mean()
    assert amplitude > 0.7 * np.abs(np.diff(fine.voxels[30:, :, 2:18], axis=0)).mean()


def test_a_clean_scan_comes_back_almost_unchanged(denoiser, brain):
    assert lfd.compare(denoiser.restore(brain).result, brain).psnr > 38


@pytest.mark.parametrize("slices", [1, 3])
def test_a_slab_is_denoised(denoiser, brain, slices):
    box = [slice(None), slice(None), slice(5, 5 + slices)]
    noisy, clean = (
        lfd.simulate(brain, preset="thick", snr=snr).cropped(box) for snr in (8, np.inf)
    )
    result = denoiser.restore(noisy, like=noisy).result
    assert lfd.compare(result, clean).psnr > lfd.compare(noisy, clean).psnr + 2


def test_a_faint_object_far_out_in_the_air_is_kept(denoiser, brain):
    voxels = np.pad(brain.voxels, [(48, 0), (0, 0), (0, 0)])
    voxels[18:26, 26:34, 26:34] = 40
    result = denoiser.restore(lfd.simulate(lfd.Volume(voxels, np.eye(4)))).result.voxels
    assert result[20:24, 28:32, 28:32].mean() == pytest.approx(40, rel=0.25)
    assert result[:6].mean() < 3


def test_what_is_removed_is_about_the_noise_and_holds_little_anatomy(restoration, low_field, brain):
    head = erode(head_mask(low_field.voxels), 1)
    removed = restoration.removed.voxels[head]
    assert 0.6 < removed.std() / low_field.metadata["noise_sigma"] < 1.1
    assert abs(removed.mean()) < 0.02 * low_field.voxels[head].mean()
    noise_free = lfd.simulate(brain, snr=np.inf).voxels
    anatomy = (noise_free - ndimage.gaussian_filter(noise_free, 2))[head]
    assert abs(np.dot(removed, anatomy) / np.dot(anatomy, anatomy)) < 0.15


def test_the_uncertainty_covers_the_error(restoration, brain):
    head = head_mask(brain.voxels)
    error = abs(restoration.result.voxels - brain.voxels)[head]
    expected = restoration.uncertainty.voxels[head]
    assert 0.85 < np.mean(error < 1.645 * expected) < 0.99
    assert np.corrcoef(error, expected)[0, 1] > 0.15


def test_the_snr_is_one_quantity_before_and_after(denoiser, restoration):
    assert restoration.snr_before == pytest.approx(10, rel=0.15)
    assert restoration.snr_after > 1.3 * restoration.snr_before
    assert denoiser.restore(restoration.result).snr_before == pytest.approx(restoration.snr_after)


def test_the_resolution_that_is_given_overrides_the_header_s_in_any_axis_order(denoiser, brain):
    scan = resample(lfd.simulate(brain, preset="thick-coronal"), brain.grid)
    turned = AxisOrder((1, 2, 0), (False, True, False)).of_volume(scan)
    right, wrong = (
        denoiser.restore(turned, resolution_mm=mm) for mm in ((1.6, 5, 1.6), (5, 1.6, 1.6))
    )
    np.testing.assert_allclose(right.resolution_mm, [5, 1.6, 1.6])
    assert lfd.compare(right.result, brain).psnr > lfd.compare(wrong.result, brain).psnr + 0.5


@pytest.mark.parametrize("resolution_mm", [(1, 1), (1, 0, 5), (1, np.nan, 5)])
def test_a_resolution_that_is_no_size_is_refused(denoiser, low_field, resolution_mm):
    with pytest.raises(lfd.LowFieldError, match="three positive sizes"):
        denoiser.restore(low_field, resolution_mm=resolution_mm)


def test_a_scan_outside_the_trained_ranges_is_said_to_be(denoiser, brain):
    scan = lfd.simulate(brain, preset="thick", spacing_mm=(2, 2, 15))
    assert (
        "2.0 x 2.0 x 15.0 mm is outside what dae was trained for" in denoiser.restore(scan).notes[0]
    )


def test_a_grid_that_misses_the_scan_is_refused(denoiser, low_field):
    elsewhere = np.eye(4)
    elsewhere[0, 3] = 900
    with pytest.raises(lfd.LowFieldError, match="nowhere on the scan"):
        denoiser.restore(low_field, like=lfd.Grid((10, 10, 10), elsewhere))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda voxels: np.where(voxels > 20, voxels / 2, -1000), "CT"),
        (lambda voxels: np.digitize(voxels, [40, 90]), "label map"),
        (lambda voxels: voxels * 0 + 7, "same value"),
        (lambda voxels: np.sin(voxels), "below zero"),
        (lambda voxels: np.where(voxels > 140, np.nan, voxels), "not finite"),
    ],
)
def test_what_is_not_mri_is_refused_with_the_reason(denoiser, brain, change, cause):
    with pytest.raises(lfd.LowFieldError, match=cause):
        denoiser.restore(brain.with_voxels(change(brain.voxels)))
