"""A broken network's result never reaches the user."""

import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy import ndimage

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.cli import main
from LowFieldDenoiseLib.models.backends.runner import Runner
from LowFieldDenoiseLib.resampling import resample


def blob(image, contrast):
    """14 mm across, in white matter."""
    offsets = np.moveaxis(np.indices(image.shape), 0, -1) - [60, 30, 32]
    return image * (1 + contrast * (np.linalg.norm(offsets, axis=-1) < 7))


def one_voxel(image, value):
    image = image.copy()
    image[40, 30, 30] = value
    return image


def checkerboard(image, period):
    return image + 0.35 * (-1.0) ** (np.indices(image.shape) // period).sum(axis=0)


BREAKAGES = {
    "a NaN": lambda image: one_voxel(image, np.nan),
    "an infinity": lambda image: one_voxel(image, -np.inf),
    "an overflow": lambda image: image * 1e30,
    "black": lambda image: 0 * image,
    "too bright": lambda image: 1.25 * image,
    "too dark": lambda image: 0.75 * image,
    "inverted": lambda image: 2 - image,
    "mirrored": lambda image: image[:, ::-1],
    "shifted": lambda image: np.roll(image, 3, axis=0),
    "smeared": lambda image: ndimage.gaussian_filter(image, 4),
    "a checkerboard": lambda image: checkerboard(image, 4),
    "a pattern finer than the scan": lambda image: checkerboard(image, 1),
    "an invented lesion": lambda image: blob(image, 0.4),
    "a hole": lambda image: blob(image, -0.4),
}


def break_network(monkeypatch, change=lambda image: image, change_error=lambda error: error):
    run = Runner.run

    def broken(self, *arguments):
        restored, error = run(self, *arguments)
        return change(restored).astype(np.float32), change_error(error)

    monkeypatch.setattr(Runner, "run", broken)


@pytest.mark.parametrize("preset", ["paper", "thick"])
@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_broken_result_gives_way_to_interpolation(monkeypatch, denoiser, brain, preset, breakage):
    scan = lfd.simulate(brain, preset=preset)
    break_network(monkeypatch, BREAKAGES[breakage])
    restoration = denoiser.restore(scan)
    findings, result = restoration.findings, restoration.result
    assert findings.misfit > 1 and findings.fallback in findings.notes[-1]
    assert "interpolated only" in result.metadata["processing"]
    interpolated = np.maximum(resample(scan, result.grid).voxels, 0)
    np.testing.assert_allclose(result.voxels, interpolated, atol=0.01)
    assert np.isfinite(restoration.uncertainty.voxels).all()
    json.dumps(asdict(findings), allow_nan=False)


def test_an_erased_lesion_is_noticed(monkeypatch, denoiser, brain):
    diseased = lfd.simulate(brain.with_voxels(blob(brain.voxels, 0.4)))
    assert not denoiser.restore(diseased).findings.fallback
    break_network(monkeypatch, lambda image: image / blob(np.ones_like(image), 0.4))
    assert "darker" in denoiser.restore(diseased).findings.fallback


def test_an_uncertainty_that_is_not_a_number_fails_too(monkeypatch, denoiser, low_field):
    break_network(monkeypatch, change_error=lambda error: one_voxel(error, np.nan))
    assert "not numbers" in denoiser.restore(low_field).findings.fallback


def test_a_failure_does_not_carry_over_to_the_next_scan(monkeypatch, denoiser, low_field):
    with monkeypatch.context() as patch:
        break_network(patch, BREAKAGES["black"])
        assert denoiser.restore(low_field).notes
    assert denoiser.restore(low_field).notes == ()


def test_the_command_does_not_call_a_fallback_denoised(monkeypatch, tmp_path, low_field, capsys):
    break_network(monkeypatch, BREAKAGES["a NaN"])
    lfd.write(low_field, tmp_path / "scan.nii")
    main(["denoise", str(tmp_path / "scan.nii"), str(tmp_path / "out.nii")])
    said = capsys.readouterr().err
    assert "Only interpolated" in said and "Denoised" not in said


@pytest.mark.parametrize("model", ["dae", "cyclegan"])
@pytest.mark.parametrize("preset", ["noisy", "thick-coronal", "swoop-t1", "swoop-t2", "55mt-t2"])
def test_a_good_result_passes(brain, model, preset):
    assert lfd.restore(lfd.simulate(brain, preset=preset), model=model).findings.misfit < 0.9
