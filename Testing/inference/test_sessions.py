from dataclasses import replace

import numpy as np
import pytest
from geometries import axis_orders
from hypothesis import given, settings
from scipy import ndimage
from sessions import displaced, error_mm, ghosted, shaded, slab

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.inference.session import align_session
from LowFieldDenoiseLib.registration import (
    centre_of_mass_ras,
    positions_ras,
    rigid_movement,
    turn_radians,
)
from LowFieldDenoiseLib.simulation.session import simulate_session

pytest_plugins = ["sessions"]


@pytest.fixture(scope="module")
def aligned(session):
    return align_session(session.scans)


def weights(aligned):
    return [scan.findings.weight for scan in aligned]


def noisier(scan, times):
    rng, sigma = np.random.default_rng(1), scan.metadata["noise_sigma"] * np.sqrt(times**2 - 1)
    real, imaginary = rng.normal(0, sigma, (2, *scan.voxels.shape))
    return scan.with_voxels(np.hypot(scan.voxels + real, imaginary))


def in_another_contrast(scan):
    white = np.percentile(scan.voxels, 90)
    head = ndimage.binary_fill_holes(
        ndimage.binary_closing(scan.voxels > 0.3 * white, iterations=3)
    )
    return scan.with_voxels(np.where(head, abs(1.4 * white - scan.voxels), scan.voxels))


def of_another_person(scan):
    """The same scalp around the other hemisphere's gyri."""
    return scan.with_voxels(scan.voxels[::-1])


def test_movements_and_gains_are_found_and_reported(session, aligned):
    first = session.scans[0]
    middle = centre_of_mass_ras(first)
    truths = zip(aligned, session.scans, session.movements, session.gains, strict=True)
    for found, scan, movement, gain in truths:
        placed, findings = found.measurement.volume, found.findings
        assert error_mm(placed.ijk_to_ras @ np.linalg.inv(scan.ijk_to_ras), movement, first) < 0.15
        assert np.allclose(findings.rotation_degrees, np.degrees(turn_radians(movement)), atol=0.15)
        assert np.allclose(findings.shift_mm, (movement @ [*middle, 1])[:3] - middle, atol=0.15)
        assert findings.gain == pytest.approx(gain, rel=0.01)
        assert findings.weight == pytest.approx(1 / 3, abs=0.04)
        assert findings.problem is None
        assert np.allclose(placed.voxels * found.gain_field, scan.voxels, rtol=1e-5)


def test_shading_is_divided_out(session, aligned):
    axial, coronal, _ = session.scans
    plain = aligned[1].measurement.volume.voxels
    found = align_session([axial, shaded(coronal)])[1]
    head = plain > plain.mean()
    assert np.std(shaded(coronal).voxels[head] / coronal.voxels[head]) > 0.1
    assert np.std(found.measurement.volume.voxels[head] / plain[head]) < 0.01
    assert found.findings.problem is None


@settings(max_examples=3)
@given(axis_orders, axis_orders)
def test_the_order_of_the_axes_does_not_matter(session, first_order, order):
    axial, coronal, _ = session.scans
    expected = align_session([axial, coronal])[1].measurement
    found = align_session([first_order.of_volume(axial), order.of_volume(coronal)])[1].measurement
    restored = order.inverse().of_volume(found.volume)
    assert np.allclose(restored.ijk_to_ras, expected.volume.ijk_to_ras, atol=1e-3)
    assert np.allclose(restored.voxels, expected.volume.voxels, rtol=1e-3)
    assert np.allclose(order.inverse().of_voxels(found.weight), expected.weight, atol=1e-2)


def test_a_noisy_scan_counts_for_less_and_a_denoised_one_for_no_more(session):
    axial, coronal, _ = session.scans
    assert weights(align_session([axial, noisier(coronal, 3)]))[1] < 0.3
    smooth = coronal.with_voxels(ndimage.median_filter(coronal.voxels, (3, 1, 3)))
    assert weights(align_session([axial, smooth]))[1] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("preset", ["swoop-t2", "55mt-t1"])
def test_scans_that_are_softer_than_their_headers_still_fit(upper_head, preset):
    found = align_session(simulate_session(upper_head, preset=preset, planes=2).scans)
    assert weights(found) == pytest.approx([0.5, 0.5], abs=0.1)
    assert not any(scan.findings.problem for scan in found)


def test_a_partial_scan_fades_out_at_its_faces(session):
    axial, coronal, _ = session.scans
    weight = align_session([axial, slab(coronal, 0.3, 0.6)])[1].measurement.weight
    across = weight[weight.shape[0] // 2, :, weight.shape[2] // 2] / weight.max()
    assert max(across[0], across[-1]) < 0.4
    assert across[2:-2].min() > 0.9


@pytest.mark.parametrize("padded", [0, 1])
def test_padding_counts_for_nothing(session, padded):
    scans = list(session.scans[:2])
    is_kept = positions_ras(scans[padded].grid)[1] > centre_of_mass_ras(scans[0])[1]
    scans[padded] = scans[padded].with_voxels(scans[padded].voxels * is_kept)
    found = align_session(scans)
    is_head = session.scans[padded].voxels > session.scans[padded].voxels.mean()
    assert np.median(found[padded].measurement.weight[is_head & ~is_kept]) == 0
    assert np.median(found[padded].measurement.weight[is_head & is_kept]) > 0.8
    assert found[1].findings.gain == pytest.approx(session.gains[1], rel=0.02)


@pytest.mark.parametrize(("count", "spoilt"), [(2, 0), (2, 1), (3, 0), (3, 2)])
def test_the_scan_with_the_ghosts_is_named_and_weighted_down(session, count, spoilt):
    scans = list(session.scans[:count])
    scans[spoilt] = ghosted(scans[spoilt])
    found = [scan.findings for scan in align_session(scans)]
    assert f"scan {spoilt + 1} was weighted down. It has ghosts" in found[spoilt].problem
    assert 0 < found.pop(spoilt).weight < 0.15
    assert not any(findings.problem for findings in found)


def test_a_jaw_that_moved_is_left_to_the_first_scan(session):
    axial, coronal, _ = session.scans
    voxels = coronal.voxels.copy()
    voxels[:, -12:, :16] = np.roll(voxels, 5, axis=0)[:, -12:, :16]
    found = align_session([axial, coronal.with_voxels(voxels)])[1]
    assert found.findings.problem is None
    assert np.median(found.measurement.weight[30:-30, -10:-4, 7:12]) < 0.2


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (in_another_contrast, "It has another contrast"),
        (of_another_person, "another person"),
        (lambda scan: scan.with_voxels(0 * scan.voxels), "nothing in it"),
        (lambda scan: scan.with_voxels(np.nan * scan.voxels), "not finite"),
        (lambda scan: replace(scan, metadata={"patient": "b"}), "another patient"),
    ],
)
def test_a_scan_that_does_not_fit_is_left_out_and_alone_is_an_error(session, spoil, cause):
    axial, coronal, sagittal = session.scans
    axial, stranger = replace(axial, metadata={"patient": "a"}), spoil(coronal)
    found = align_session([axial, stranger, sagittal])
    assert found[1].measurement is None
    assert found[1].findings.is_left_out
    assert found[1].findings.problem.startswith("scan 2 was left out")
    assert cause in found[1].findings.problem
    assert weights(found) == pytest.approx([0.5, 0, 0.5], abs=0.05)
    with pytest.raises(lfd.LowFieldError, match=f"No other scan fits scan 1.*{cause}"):
        align_session([axial, stranger])


def test_scans_that_agree_do_not_outvote_the_first_on_contrast(session):
    axial, *others = session.scans
    with pytest.raises(lfd.LowFieldError, match="another contrast"):
        align_session([axial, *map(in_another_contrast, others)])


def test_slabs_that_do_not_meet_are_not_fused(session):
    axial = session.scans[0]
    with pytest.raises(lfd.LowFieldError, match="too little of the head in common"):
        align_session([slab(axial, 0, 0.3), slab(axial, 0.55, 0.9)])


def test_a_copy_is_no_second_measurement(session):
    axial = session.scans[0]
    elsewhere = rigid_movement(np.zeros(3), np.ones(3), np.zeros(3))
    found = align_session([axial, displaced(axial.with_voxels(3 * axial.voxels), elsewhere)])
    assert weights(found) == [1, 0]
    assert "copy" in found[1].findings.problem


def test_real_repeats_all_fit(corpus):
    found = align_session([lfd.read(path) for path in sorted(corpus.glob("repeats/*.nii.gz"))])
    assert weights(found) == pytest.approx([1 / 3] * 3, abs=0.03)
    assert not any(scan.findings.problem for scan in found)


def test_a_real_t1_and_t2_are_not_fused(corpus):
    with pytest.raises(lfd.LowFieldError, match="It has another contrast"):
        align_session([lfd.read(path) for path in sorted(corpus.glob("swoop/*.nii.gz"))])
