from dataclasses import replace

import numpy as np
import pytest

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.inference.least_squares import Measurement
from LowFieldDenoiseLib.inference.noise import measure
from LowFieldDenoiseLib.inference.preparation import prepare
from LowFieldDenoiseLib.resampling import resample
from LowFieldDenoiseLib.simulation.presets import PRESETS, Preset


@pytest.mark.parametrize("masks_air", [False, True])
@pytest.mark.parametrize("preset", ["paper", "noisy", "thick", "thick-coronal"])
def test_a_raw_scan_s_noise_is_found(brain, preset, masks_air):
    acquisition = replace(PRESETS[preset].acquisition, masks_air=masks_air)
    scan = lfd.simulate(brain, preset=Preset("", acquisition))
    assert measure(scan).noise == pytest.approx(scan.metadata["noise_sigma"], rel=0.15)


def test_no_air_is_needed(low_field):
    inside = low_field.cropped([slice(22, None), slice(None), slice(0, 30)])
    assert measure(inside).noise == pytest.approx(low_field.metadata["noise_sigma"], rel=0.1)


def test_the_network_is_given_every_voxel_of_the_scan_as_it_is_stored(brain):
    scan = lfd.simulate(brain, preset="swoop-t2")
    prepared = prepare([Measurement(scan)])
    given = lfd.Volume(prepared.given.image * prepared.levels.brightness, prepared.grid.ijk_to_ras)
    np.testing.assert_allclose(given.voxels, resample(scan, prepared.grid).voxels, atol=0.01)
    np.testing.assert_allclose(prepared.given.voxel_size, scan.spacing_mm, rtol=1e-5)


@pytest.mark.parametrize(("preset", "axis"), [("thick-sagittal", 0), ("thick-coronal", 1)])
def test_the_slices_of_a_resampled_scan_are_turned_last_but_get_no_phase(brain, preset, axis):
    scan = resample(lfd.simulate(brain, preset=preset), brain.grid)
    prepared = prepare([Measurement(scan)])
    assert abs(prepared.grid.ijk_to_ras[axis, 2]) == pytest.approx(1)
    assert not prepared.given.slice_phase.any()
