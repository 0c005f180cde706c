from dataclasses import replace

import numpy as np
import pytest
from geometries import axis_orders, corners
from hypothesis import given, settings
from phantoms import phantom
from scipy import ndimage

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.head import head_mask
from LowFieldDenoiseLib.simulation import ground_truth
from LowFieldDenoiseLib.simulation.filters import FILTERS
from LowFieldDenoiseLib.simulation.presets import PRESETS, Preset

HEAD = phantom(0, (48, 54, 60))


def test_the_paper_s_protocol_is_linear_interpolation_at_1_5_mm_over_the_same_field():
    low = lfd.simulate(HEAD, snr=np.inf)
    expected = ndimage.zoom(HEAD.voxels, 1 / 1.5, order=1, grid_mode=True, mode="nearest")
    np.testing.assert_allclose(low.voxels, expected, atol=1e-3)
    np.testing.assert_allclose(corners(low.grid), corners(HEAD.grid), atol=1e-9)


@pytest.mark.parametrize("changes", [{}, {"taper": (1, 0.5, 0), "stored_spacing_mm": (1, 1, 1)}])
def test_the_air_is_rayleigh_noise_at_the_snr_asked_for(changes):
    preset = Preset("", replace(PRESETS["noisy"].acquisition, **changes))
    padded = lfd.Volume(np.pad(HEAD.voxels, [(24, 0), (0, 0), (0, 0)]), np.eye(4))
    air = lfd.simulate(padded, preset=preset, snr=7).voxels[3:12, 3:-3, 3:-3]
    sigma = padded.voxels[head_mask(padded.voxels)].mean() / 7
    assert air.mean() == pytest.approx(sigma * np.sqrt(np.pi / 2), rel=0.03)
    assert air.std() == pytest.approx(sigma * np.sqrt(2 - np.pi / 2), rel=0.04)


def test_thick_slices_are_averages_along_whichever_axis_is_thick():
    low = lfd.simulate(HEAD, preset="thick", spacing_mm=(1, 6, 1), snr=np.inf)
    np.testing.assert_allclose(
        low.voxels, HEAD.voxels.reshape(48, 9, 6, 60).mean(axis=2), atol=1e-3
    )


@given(axis_orders)
@settings(max_examples=8)
def test_the_axis_order_does_not_change_the_scan(order):
    turned = lfd.simulate(order.of_volume(HEAD), preset="thick")
    expected = order.of_volume(lfd.simulate(HEAD, preset="thick"))
    assert turned.grid.matches(expected.grid)
    np.testing.assert_allclose(turned.voxels, expected.voxels, atol=1e-3)


def test_another_seed_gives_other_noise():
    assert not np.allclose(lfd.simulate(HEAD, seed=1).voxels, lfd.simulate(HEAD, seed=2).voxels)


def test_masked_air_is_exactly_zero_and_the_head_is_not():
    low = lfd.simulate(
        HEAD, preset=Preset("", replace(PRESETS["paper"].acquisition, masks_air=True))
    )
    assert not low.voxels[:3, :3, :3].any()
    assert low.voxels[8:-8, 10:-10, 12:-12].all()


@pytest.mark.parametrize(
    ("preset", "order"),
    [
        ("55mt-t1", [0, 2, 1]),
        ("swoop-t1", [0, 1, 2]),
        ("swoop-t2", [2, 1, 0]),
        ("55mt-t2", [2, 1, 0]),
    ],
)
def test_tissues_rank_in_brightness_as_the_weighting_says(preset, order):
    assert np.argsort(PRESETS[preset].contrast.signals).tolist() == order


def test_a_t2_preset_turns_the_ventricles_bright(brain):
    ventricle = ndimage.binary_erosion(brain.voxels < 45, iterations=2)
    ventricle[:60] = ventricle[:, :, 35:] = False
    t2 = lfd.simulate(brain, preset="swoop-t2", spacing_mm=1, snr=np.inf).voxels
    white_matter = brain.voxels > 108
    white_matter[:40] = False
    assert np.median(t2[ventricle]) > 2 * np.median(t2[white_matter])


@pytest.mark.parametrize("denoiser", FILTERS)
def test_a_scanner_s_denoiser_brings_a_scan_nearer_to_the_noise_free_one(brain, denoiser):
    noisy = replace(PRESETS["thick"].acquisition, snr=8)
    clean, raw, filtered = (
        lfd.simulate(brain, preset=Preset("", acquisition))
        for acquisition in (replace(noisy, snr=np.inf), noisy, replace(noisy, denoiser=denoiser))
    )
    assert lfd.compare(filtered, clean).psnr > lfd.compare(raw, clean).psnr + 2


def test_a_scan_is_made_from_the_ground_truth_of_the_same_seed(brain):
    swoop = PRESETS["swoop-t2"]
    preset = replace(swoop, acquisition=replace(swoop.acquisition, taper=(0, 0, 0)))
    scan = lfd.simulate(brain, preset=preset, spacing_mm=1, snr=np.inf, seed=4)
    truth = ground_truth(brain, preset=preset, seed=4)
    np.testing.assert_allclose(scan.voxels, truth.voxels, atol=0.01)


def test_a_path_is_simulated_like_its_volume(tmp_path):
    lfd.write(HEAD, tmp_path / "head.nii")
    np.testing.assert_array_equal(
        lfd.simulate(tmp_path / "head.nii").voxels, lfd.simulate(HEAD).voxels
    )
