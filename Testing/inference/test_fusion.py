import numpy as np
import pytest
from sessions import ghosted, slab

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.description import shipped_models
from LowFieldDenoiseLib.simulation.session import simulate_session

pytest_plugins = ["sessions"]


@pytest.fixture(scope="module")
def small(brain):
    return simulate_session(brain)


def psnr(image, brain):
    return lfd.compare(image, brain).psnr


@pytest.mark.parametrize("model", shipped_models())
def test_three_planes_beat_their_aligned_average(brain, small, model):
    denoiser = lfd.Denoiser(model)
    fused = denoiser.restore(small.scans[0], others=small.scans[1:])
    assert psnr(fused.result, brain) > psnr(small.aligned_average(brain.grid), brain) + 1.5
    knows_sessions = denoiser.model.description.trained_ranges.sessions
    assert any("not trained on sessions" in note for note in fused.notes) != knows_sessions


def test_each_scan_has_its_noise_as_its_removed_map(denoiser, small):
    fused = denoiser.restore(small.scans[0], others=small.scans[1:])
    for scan, removed in zip(small.scans, fused.removed_maps, strict=True):
        assert removed.grid.matches(scan.grid)
        in_head = removed.voxels[(scan.voxels > scan.voxels.mean()) & (removed.voxels != 0)]
        assert in_head.std() == pytest.approx(scan.metadata["noise_sigma"], rel=0.3)


def test_a_partial_scan_helps_and_a_ghosted_one_does_no_harm(denoiser, brain, small):
    axial, coronal, _ = small.scans
    alone, partial, spoilt = (
        psnr(denoiser.restore(axial, others=others).result, brain)
        for others in ([], [slab(coronal, 0, 0.6)], [ghosted(coronal, 0.2)])
    )
    assert partial > alone
    assert spoilt > alone - 0.3


def test_the_others_fill_in_what_the_first_scan_lacks(denoiser, brain, small):
    axial, *others = small.scans
    padded = axial.with_voxels(axial.voxels * (np.arange(axial.voxels.shape[2]) >= 4))
    fused = denoiser.restore(padded, others=others)
    assert fused.findings.fallback is None
    middle = slice(20, 70), slice(15, 45)
    profile, truth = (each.voxels[middle].mean(axis=(0, 1)) for each in (fused.result, brain))
    assert np.allclose(profile[10:], truth[10:], rtol=0.05)


def test_a_repeat_in_the_same_plane_helps(denoiser, brain):
    session = simulate_session(brain, planes=4, turn_degrees=1, shift_mm=1)
    first, repeat = session.scans[::3]
    alone, fused = (denoiser.restore(first, others=others).result for others in ([], [repeat]))
    assert psnr(fused, brain) > psnr(alone, brain) + 0.1


def test_the_uncertainty_falls_most_where_a_partial_scan_reaches(denoiser, small):
    axial, coronal, _ = small.scans
    alone, fused = (
        denoiser.restore(axial, others=others).uncertainty.voxels
        for others in ([], [slab(coronal, 0, 0.5)])
    )
    within, beyond = (
        fused[:, y].mean() / alone[:, y].mean() for y in (slice(20), slice(-20, None))
    )
    assert within < 0.95 * beyond
