"""The corpus's real low-field scans, which have no reference."""

import pytest

import LowFieldDenoiseLib as lfd
from benchmarks.measures import departure_and_sharpening, removed_over_air_noise
from LowFieldDenoiseLib.resampling import average_resize


@pytest.mark.parametrize("model", ["dae", "cyclegan"])
@pytest.mark.parametrize("contrast", ["T1w", "T2w"])
@pytest.mark.parametrize("is_resampled", [False, True])
def test_a_swoop_scan_is_the_same_brain_and_sharper_across_slices(
    corpus, model, contrast, is_resampled
):
    scan = lfd.read(corpus / "swoop" / f"ms017_64mT_{contrast}.nii.gz")
    grid = scan.grid.respaced([1, 1, 1])
    linear = scan.regridded(average_resize(scan.voxels, grid.shape), grid)
    restoration = lfd.restore(linear if is_resampled else scan, model=model)
    departure, sharpening = departure_and_sharpening(restoration.result, scan)
    assert restoration.notes == ()
    assert departure < 0.1 and 1.08 < sharpening < 1.6


@pytest.mark.parametrize("contrast", ["T1w", "T2w", "FLAIR"])
@pytest.mark.parametrize("patient", ["6A", "6B", "7A"])
def test_about_the_air_s_noise_is_removed_from_a_55_mt_slab(corpus, denoiser, patient, contrast):
    slab = lfd.read(corpus / "lowfield" / f"hku-{patient}_55mT_{contrast}.nii.gz")
    restoration = denoiser.restore(slab)
    assert restoration.notes == ()
    # The T1 scans have streaks in the head that their air lacks, up to 1.75 times its noise in all.
    most = 1.75 if contrast == "T1w" else 1.3
    assert 0.7 < removed_over_air_noise(restoration.removed, slab) < most
