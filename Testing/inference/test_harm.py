"""Ordinary scans that are easily harmed, made from the sample brain or stored by the corpus."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from skimage.restoration import denoise_tv_chambolle

import LowFieldDenoiseLib as lfd
from benchmarks.exports import EXPORTS
from LowFieldDenoiseLib.head import erode, head_mask
from LowFieldDenoiseLib.models.description import shipped_models
from LowFieldDenoiseLib.resampling import resample
from LowFieldDenoiseLib.simulation.presets import PRESETS, Preset


@pytest.fixture(params=["made", "corpus"])
def either(request):
    """Gives the scan that a test made, or else the stored fault of that name."""
    if request.param == "made":
        return lambda name, made: made
    faults = request.getfixturevalue("corpus").parent / "faults"
    return lambda name, made: lfd.read(faults / f"{name}.nii.gz")


@pytest.fixture(params=shipped_models())
def model(request):
    return request.param


@pytest.fixture
def restored(model):
    def restore(scan, **options):
        restoration = lfd.restore(scan, model=model, **options)
        assert not restoration.findings.fallback
        return restoration.result

    return restore


def beside_interpolation(result, scan):
    return result.voxels, resample(scan, result.grid).voxels


def gain_db(result, scan, truth):
    return lfd.compare(result, truth).psnr - lfd.compare(scan, truth).psnr


def test_an_already_denoised_scan_comes_nearer_to_the_truth(either, denoiser, brain):
    scan = lfd.simulate(brain, preset="thick")
    scan = scan.with_voxels(denoise_tv_chambolle(scan.voxels, weight=5))
    scan, truth = either("already_denoised", scan), either("already_denoised_truth", brain)
    assert gain_db(denoiser.restore(scan).result, scan, truth) > 1


@pytest.mark.parametrize("export", EXPORTS)
def test_an_exported_scan_gains(denoiser, brain, export):
    """The sample brain is an average, so smooth that denoising alone leaves little to gain."""
    scan = EXPORTS[export](lfd.simulate(brain, preset="thick"))
    assert gain_db(denoiser.restore(scan).result, scan, brain) > {"denoised": 0.4}.get(export, 1)


def test_the_edge_of_a_mask_is_not_brightened(either, restored, brain):
    acquisition = replace(PRESETS["55mt-flair"].acquisition, snr=15)
    scan = lfd.simulate(brain, preset=Preset("", acquisition))
    scan = scan.with_voxels(scan.voxels * (np.arange(84) > 40)[:, None, None])
    scan = either("stripped", scan)
    result = resample(restored(scan), scan.grid).voxels
    depth = np.stack([ndimage.distance_transform_edt(each) for each in scan.voxels.T]).T
    rim = (depth >= 1) & (depth <= 2)
    assert result[rim].mean() == pytest.approx(scan.voxels[rim].mean(), rel=0.1)


def test_the_planes_beside_a_zero_border_keep_their_brightness(either, restored, brain):
    scan = resample(lfd.simulate(brain, preset="thick"), brain.grid)
    scan = lfd.Volume(np.pad(scan.voxels, [(0, 0), (0, 0), (12, 0)]), np.eye(4))
    scan = either("zero_border", scan)
    head = head_mask(scan.voxels) & (scan.voxels != 0)
    ours, plain = (
        (image * head).sum((0, 1)) for image in beside_interpolation(restored(scan), scan)
    )
    np.testing.assert_allclose(ours, plain, rtol=0.1)


def test_a_clinical_scan_gets_no_bright_lines(either, model, restored, brain):
    fine = resample(brain, brain.grid.respaced([0.45, 0.45, 1]).cropped(np.s_[:, :80, 20:40]))
    scan = lfd.simulate(fine, preset="thick", spacing_mm=(0.45, 0.45, 5), snr=40)
    scan = either("../corpus/lowfield-3T/hku-6A_3Tref_FLAIR", scan)
    result = resample(restored(scan), scan.grid).voxels
    head_mean = scan.voxels[head_mask(scan.voxels)].mean()
    brightest_nearby = ndimage.maximum_filter(scan.voxels, (5, 5, 1))
    assert (result - brightest_nearby).max() < {"dae": 0.2, "cyclegan": 0.25}[model] * head_mean


@pytest.mark.parametrize("bright", ["fluid", "fat"])
@pytest.mark.parametrize("times", [12, 25])
def test_tissue_keeps_its_brightness_beside_something_far_brighter(restored, brain, bright, times):
    voxels = brain.voxels
    inner = erode(head_mask(voxels), 16)
    where = inner & (voxels < 50) if bright == "fluid" else ~inner & (voxels > 120)
    truth = np.where(where, times * 100, voxels)
    noise = np.random.default_rng(0).normal(0, 7, (2, 52, 38, 12))
    scan = lfd.simulate(brain.with_voxels(truth), preset="thick", snr=np.inf)
    result = restored(scan.with_voxels(np.hypot(scan.voxels + noise[0], noise[1]))).voxels
    tissue = inner & erode(~where, 4)
    assert result[tissue].mean() == pytest.approx(truth[tissue].mean(), rel=0.1)


def test_the_stored_scan_with_bright_fluid_keeps_its_tissue(corpus, restored):
    scan = lfd.read(corpus.parent / "faults" / "bright_fluid.nii.gz")
    ours, plain = beside_interpolation(restored(scan), scan)
    tissue = erode(abs(ndimage.uniform_filter(plain, 3) - 90) < 45, 2)
    assert ours[tissue].mean() == pytest.approx(plain[tissue].mean(), rel=0.1)


def test_no_tissue_is_zeroed_on_the_dim_side_of_a_surface_coil(either, restored, brain):
    shaded = brain.voxels * np.geomspace(1, 0.02, 60)[:, None]
    scan = lfd.simulate(brain.with_voxels(shaded), preset="thick", snr=20)
    scan = either("dim_side", scan)
    ours, plain = beside_interpolation(restored(scan), scan)
    power = ndimage.uniform_filter(plain**2, 9)
    noise_power = np.percentile(power, 3) / 2
    faint = (power > 3.5 * noise_power) & (power < 6 * noise_power)
    faint &= erode(power > 3.5 * noise_power, 4)
    assert (ours[faint & (plain > 0)] > 0).all()
    assert ours[faint].mean() > 0.2 * plain[faint].mean()


def test_a_hot_voxel_stays_where_it_is(either, restored, low_field):
    voxels = low_field.voxels.copy()
    voxels[35, 20, 20] = 65535
    scan = either("hot_voxel", low_field.with_voxels(voxels))
    mended = np.where(scan.voxels == 65535, ndimage.median_filter(scan.voxels, 3), scan.voxels)
    hot, calm = restored(scan).voxels, restored(scan.with_voxels(mended)).voxels
    assert 0 < np.sum(abs(hot - calm) > 0.05 * calm[head_mask(calm)].mean()) < 200


def test_a_signed_scan_is_refused_by_name(either, denoiser, brain):
    scan = lfd.simulate(brain, preset="thick")
    inverted = np.where(head_mask(scan.voxels), scan.voxels - 60, scan.voxels - 6)
    with pytest.raises(lfd.LowFieldError, match="signed"):
        denoiser.restore(either("signed", scan.with_voxels(inverted)))


@pytest.mark.parametrize("preset", ["paper", "thick", "55mt-t2"])
def test_noise_alone_is_refused(either, denoiser, brain, preset):
    noise = lfd.simulate(brain, preset=Preset("", PRESETS[preset].acquisition), snr=0.01)
    with pytest.raises(lfd.LowFieldError, match="No head"):
        denoiser.restore(either("pure_noise", noise))
