from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch
from phantoms import phantom

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.inputs import NetworkInput
from LowFieldDenoiseLib.registration import centre_of_mass_ras, rigid_movement
from LowFieldDenoiseLib.simulation.acquisition import Acquisition
from LowFieldDenoiseLib.simulation.contrast import Contrast
from LowFieldDenoiseLib.simulation.presets import PRESETS, Preset
from LowFieldDenoiseLib.training.examples.batches import Batch
from LowFieldDenoiseLib.training.examples.cohort import Cohort, Subject
from LowFieldDenoiseLib.training.examples.dealing import Examples
from LowFieldDenoiseLib.training.examples.label_maps import LabelMap, painted, with_large_ventricles
from LowFieldDenoiseLib.training.examples.low_field import LowFieldScan
from LowFieldDenoiseLib.training.examples.matching import matching_acquisitions
from LowFieldDenoiseLib.training.examples.pairs import (
    PATCHES_PER_BLOCK,
    Pair,
    Truth,
    simulated_pairs,
)
from LowFieldDenoiseLib.training.examples.unpaired import Site, high_field_side, low_field_side
from LowFieldDenoiseLib.training.objectives.losses import lesion_fading
from LowFieldDenoiseLib.training.settings import choose_settings

WHITE, CORTEX, VENTRICLE, FAT = 2, 3, 4, 511


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def error(pair):
    return np.sqrt(np.mean((pair.given.image - pair.truth.target) ** 2))


@pytest.fixture(scope="module")
def label_map():
    radius = np.linalg.norm(np.indices((48,) * 3) - 23.5, axis=0)
    labels = np.select([radius < 13, radius < 19, radius < 23], [WHITE, CORTEX, FAT])
    labels[24:][labels[24:] == WHITE] = 41
    return LabelMap.from_volume(lfd.Volume(labels, np.eye(4)))


@pytest.mark.parametrize("seed", range(12))
def test_any_scanner_s_patch_lies_on_its_truth_and_in_its_units(subject, seed):
    pairs = simulated_pairs(subject, 24, "any", np.random.default_rng(seed))
    given, truth = zip(*((p.given.image, p.truth.target) for p in pairs), strict=True)
    assert np.shape(given) == np.shape(truth) == (PATCHES_PER_BLOCK, 24, 24, 24)
    assert correlation(np.array(given), np.array(truth)) > 0.5
    assert np.mean(given) == pytest.approx(np.mean(truth), rel=0.25)


def test_a_session_s_patches_say_what_else_measured_them_and_lie_nearer_the_truth(subject):
    errors = {False: [], True: []}
    for seed in range(40):
        pairs = simulated_pairs(subject, 16, "thick", np.random.default_rng(seed))
        is_session = bool(pairs[0].given.other_scans.any())
        assert is_session == any(pair.given.coverage.any() for pair in pairs)
        errors[is_session] += [error(pair) / pair.truth.target.std() for pair in pairs]
    assert np.median(errors[True]) < 0.9 * np.median(errors[False])


def test_a_label_map_is_painted_in_contrasts_of_both_signs_and_trained_on(label_map):
    labels, rng = label_map.labels, np.random.default_rng(0)
    heads = [painted(labels, rng) for _ in range(20)]
    ratios = [head[labels == WHITE].mean() / head[labels == CORTEX].mean() for head in heads]
    assert min(ratios) < 0.8 < 1.1 < max(ratios)
    assert not heads[0][labels == 0].any()
    assert np.median([error(pair) for pair in simulated_pairs(label_map, 16, "paper", rng)]) < 0.2


def test_a_scan_is_not_taken_for_a_label_map():
    with pytest.raises(lfd.LowFieldError, match="not a label map"):
        LabelMap.from_volume(phantom(0))


def test_ventricles_grow_into_the_white_matter_alone(label_map):
    labels = label_map.labels.copy()
    labels[18:30, 18:30, 18:30] = VENTRICLE
    grown = with_large_ventricles(labels, np.random.default_rng(0))
    assert (grown == VENTRICLE).sum() > 2 * (labels == VENTRICLE).sum()
    assert np.array_equal(grown == CORTEX, labels == CORTEX)


def random_pairs(rng):
    images = rng.random((PATCHES_PER_BLOCK, 2, 2, 2))
    return [Pair(NetworkInput.of_clean(image), Truth.of(image, image > 0)) for image in images]


def dealt(examples, first_step, count):
    with closing(examples.batches(first_step, torch.device("cpu"))) as each:
        return torch.stack([batch.given["image"] for batch in islice(each, count)])


@pytest.mark.parametrize("replays", [1, 3])
def test_a_step_s_batch_does_not_depend_on_where_the_run_began(replays):
    examples = Examples(random_pairs, None, 7, (3, 0), replays)
    whole = dealt(examples, 0, 160)
    uses = whole.amax(dim=(2, 3, 4, 5)).unique(return_counts=True)[1]
    assert uses.max() == replays
    for first_step in (1, 17, 155):
        assert dealt(examples, first_step, 160 - first_step).equal(whole[first_step:])
    assert not dealt(replace(examples, seed=(3, 1)), 0, 1).equal(whole[:1])


def test_worker_processes_deal_the_same_batches(subject):
    examples = Examples(partial(simulated_pairs, subject, 16, "any"), None, 3, (0,))
    torch.testing.assert_close(dealt(replace(examples, workers=1), 2, 3), dealt(examples, 2, 3))


@pytest.mark.parametrize("axes", [[0], [1], [2], [0, 1, 2]])
def test_a_mirrored_batch_keeps_its_lesions_and_its_slices_in_place(subject, axes):
    blocks = (simulated_pairs(subject, 20, "thick", np.random.default_rng(n)) for n in range(4))
    batch = Batch.of([pair for block in blocks for pair in block])
    mirrored = batch.mirrored(axes)

    def fading(each):
        return float(lesion_fading(each.given["image"], each.truth["target"], each.truth))

    def turning(each):
        phase = torch.complex(*each.given["slice_phase"].unbind(1))
        return phase[:, 1:] / phase[:, :-1]

    assert fading(mirrored) == pytest.approx(fading(batch)) != 0
    assert not mirrored.given["image"].equal(batch.given["image"])
    torch.testing.assert_close(turning(mirrored), turning(batch))


def test_a_subject_takes_on_a_preset_s_contrast(subject):
    white, grey = subject.voxels > 1.15, abs(subject.voxels - 0.8) < 0.02
    changed = Subject.from_scan(phantom(0), Contrast((3, 1, 0.6))).voxels
    assert np.median(changed[white]) < np.median(changed[grey])


def test_a_pair_that_is_not_registered_is_aligned():
    high = phantom(0)
    low = lfd.simulate(high, snr=20)
    movement = rigid_movement(np.radians([0, 0, 4]), np.array([3, -2, 1]), centre_of_mass_ras(high))
    in_place = LowFieldScan.from_scan(low, high)
    moved = LowFieldScan.from_scan(low, lfd.Volume(50 * high.voxels, movement @ high.ijk_to_ras))
    least = (in_place.image - high.voxels / high.voxels[in_place.head].mean())[in_place.head].std()
    for scan in (in_place, moved):
        assert (scan.image - scan.target)[scan.head].astype(float).std() < 1.05 * least


@pytest.mark.parametrize(
    ("partner", "cause"),
    [
        (lambda voxels: np.where(voxels > 5, 130 - voxels, 0), "another contrast"),
        (lambda voxels: np.random.default_rng(0).random(voxels.shape), "could not be aligned"),
    ],
)
def test_a_pair_that_does_not_belong_together_is_refused(partner, cause):
    high = phantom(0)
    with pytest.raises(lfd.LowFieldError, match=cause):
        LowFieldScan.from_scan(lfd.simulate(high), high.with_voxels(partner(high.voxels)))


def test_zero_filling_and_noise_that_no_header_tells_are_matched(subject, few_candidates):
    stored_mm = (1, 1, 3)
    scanners = [
        Acquisition(spacing_mm=(2.2, 2.2, 3), stored_spacing_mm=stored_mm, snr=8),
        Acquisition(spacing_mm=stored_mm, snr=20),
    ]
    scans = [lfd.simulate(phantom(1), preset=Preset("", each)) for each in scanners]
    found = matching_acquisitions(
        [LowFieldScan.from_scan(scan) for scan in scans], [subject], np.random.default_rng(0)
    )
    coarse_mm, fine_mm = (np.median([each.spacing_mm[:2] for each in kept]) for kept in found)
    assert fine_mm < 1.3 < 1.7 < coarse_mm
    for scanner, kept in zip(scanners, found, strict=True):
        assert np.median([each.snr for each in kept]) == pytest.approx(scanner.snr, rel=0.4)


def test_adapting_practises_mostly_the_site_s_scanner_and_also_others(subject):
    scan = LowFieldScan.from_scan(lfd.simulate(phantom(1), preset="thick"))
    site = Site([scan], [[PRESETS["thick"].acquisition]], is_real=True)
    settings = choose_settings("cyclegan", None, {"patch_mm": 16, "scanner": "paper"})
    rng, cohort = np.random.default_rng(0), Cohort([subject])
    highs = [each for _ in range(40) for each in high_field_side(cohort, site, settings, rng)]
    assert 0.6 < np.mean([each.given.voxel_size[2] > 4 for each in highs]) < 0.9
    assert len({low.shift for _ in range(99) for low in low_field_side(site, settings, rng)}) > 5
