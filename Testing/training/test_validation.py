from dataclasses import replace

import pytest
import torch
from phantoms import phantom

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.simulation.presets import PRESETS
from LowFieldDenoiseLib.training.examples.low_field import LowFieldScan
from LowFieldDenoiseLib.training.examples.unpaired import Site
from LowFieldDenoiseLib.training.settings import choose_settings
from LowFieldDenoiseLib.training.validation.cases import choose_cases
from LowFieldDenoiseLib.training.validation.faults import Start, find_fault
from LowFieldDenoiseLib.training.validation.scores import RealScores, Scores, Validator, restore


class Filter(torch.nn.Module):
    def __init__(self, change):
        super().__init__()
        self.change, self.calls = change, []
        self.unused = torch.nn.Parameter(torch.zeros(1))

    def forward(self, image, **hints):
        self.calls.append((self.training, len(image)))
        return self.change(image), image


def blurred(image):
    return torch.nn.functional.avg_pool3d(image, 5, stride=1, padding=2)


def validator(subjects, scanner="any", **more):
    settings = choose_settings("dae", None, {"scanner": scanner})
    return Validator(choose_cases(subjects, settings, **more))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda image: image, None),
        (lambda image: 2 - image, "its contrast is inverted"),
        (lambda image: image / 99 + 1, "it has collapsed: its output is far worse than its input"),
        (lambda image: (image + 2 * blurred(image)) / 3, "it fades lesions"),
    ],
)
def test_each_way_of_going_wrong_is_named(subject, change, fault):
    noisy = validator([subject], "noisy")
    assert find_fault(noisy.score(Filter(change)), noisy.interpolation, None) == fault


START = Scores({"site": 24}, {"paper": {4: 0.9, 6: 0.9}}, real=RealScores(0.03, pattern=0.01))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"psnrs": {"site": 24.01}}, "does not beat the starting model: 24.01 against 24.00 dB"),
        ({"kept": {"paper": {4: 0.7, 6: 0.8}}}, "fades lesions more than the starting model"),
        ({"real": RealScores(0.02, pattern=0.02)}, "paints a pattern"),
        ({"real": RealScores(0.04, pattern=0.01)}, "leaves more noise"),
    ],
)
def test_a_higher_psnr_alone_does_not_beat_the_starting_model(change, fault):
    better = replace(START, psnrs={"site": 25})
    assert find_fault(better, START, Start(START)) is None
    assert fault in find_fault(replace(better, **change), START, Start(START))


def test_less_noise_in_real_scans_beats_the_start_unless_it_costs_psnr():
    quieter = replace(START, real=RealScores(0.025, pattern=0.01))
    assert find_fault(quieter, START, Start(START)) is None
    assert "not beat" in find_fault(replace(quieter, psnrs={"site": 23.9}), START, Start(START))


def test_asking_for_a_lower_lesion_weight_allows_keeping_less_but_not_fading():
    start = Start(START, has_higher_lesion_weight=True)
    less, faded = (Scores({"site": 25}, {"paper": {4: kept, 6: kept}}) for kept in (0.75, 0.6))
    assert find_fault(less, START, start) is None
    assert find_fault(faded, START, start) == "it fades lesions"


def test_asking_for_fewer_spots_allows_losing_a_little_psnr():
    start = Start(START, has_lower_spot_weight=True)
    little, much = (replace(START, psnrs={"site": START.psnr - loss}) for loss in (0.1, 0.3))
    assert find_fault(little, START, start) is None
    assert "not beat" in find_fault(much, START, start)


def test_stripes_and_noise_are_measured_on_scans_with_no_truth(subject):
    scan = LowFieldScan.from_scan(lfd.simulate(phantom(1)))
    site = Site([scan], [[PRESETS["paper"].acquisition]], is_real=True)

    def real(change):
        return validator([subject], site=site).score(Filter(change)).real

    def striped(image):
        return blurred(image) + 0.05 * (torch.arange(image.shape[3]) % 4 == 0)[:, None]

    assert real(blurred).noise_left < real(lambda image: image).noise_left / 2
    assert real(blurred).pattern < 0.001 < 0.01 < real(striped).pattern


def test_any_scanner_covers_exported_scans_and_sessions_and_three_lesion_tests(subject):
    every = validator([subject])
    psnrs = every.interpolation.psnrs
    assert list(psnrs) == ["paper", "noisy", "thick", "exported", "session"]
    assert psnrs["session"] > psnrs["thick"]
    paper, noisy, thick = every.lesion_tests(Filter(lambda image: image))
    assert (paper.snr, noisy.snr, thick.voxel_mm) == (10, 5, (1.6, 1.6, 5))
    assert thick.contrast_kept[4] < paper.contrast_kept[4] < paper.contrast_kept[10]


def test_a_network_is_validated_in_eval_mode_a_batch_at_a_time(subject):
    network, cases = Filter(blurred), validator([subject] * 3, "paper").cases.scored["paper"]
    assert len(restore(network, [case.given for case in cases])) == 3
    assert network.calls == [(False, 3)]
    assert network.training
