"""Fusing simulated sessions and real repeats, with movements and gains that no header tells.

python benchmarks/sessions.py CORPUS [--model dae] [--only planes speed] [--scans test/NAME ...]
"""

from __future__ import annotations

import argparse
import resource
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from corpus import BRAINS, HEADS, print_table, reference
from exports import denoised
from measures import false_lesions, psnr_by_slice
from repeats import read_repeats
from segmenter import TISSUES, Segmenter
from timing import COMMAND_LINE, timed_process

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.evaluation.lesions import LesionKind, white_matter_sites
from LowFieldDenoiseLib.evaluation.metrics import psnr
from LowFieldDenoiseLib.head import erode, head_mask
from LowFieldDenoiseLib.inference.session import align_session
from LowFieldDenoiseLib.registration import transformed
from LowFieldDenoiseLib.resampling import coverage, resample
from LowFieldDenoiseLib.simulation.session import SimulatedSession, simulate_session
from LowFieldDenoiseLib.volume import Array

GHOST_STRENGTH = 0.3
LESION, LESION_COUNT = LesionKind(diameter_mm=4, contrast=0.3), 20


class Subject:
    """One reference, its session, and the results that several tables need."""

    def __init__(self, denoiser: lfd.Denoiser, truth: lfd.Volume, seed: int) -> None:
        self.denoiser, self.truth, self.seed = denoiser, truth, seed
        self.head = head_mask(truth.voxels)
        self.session = simulate_session(truth, seed=seed)
        self._results: dict[int, Array] = {}

    def fused(self, first: lfd.Volume, *others: lfd.Volume) -> Array:
        restoration = self.denoiser.restore(first, others=others, like=self.truth)
        if restoration.findings.fallback:
            print(restoration.findings.fallback)
        return restoration.result.voxels

    def result(self, planes: int) -> Array:
        if planes not in self._results:
            self._results[planes] = self.fused(*self.session.scans[:planes])
        return self._results[planes]

    @cached_property
    def average(self) -> Array:
        return self.session.aligned_average(self.truth.grid).voxels

    def psnr(self, image: Array) -> float:
        return psnr(image, self.truth.voxels, self.head)


def planes(subject: Subject) -> dict[str, float]:
    average, (one, two, three) = (
        subject.psnr(subject.average),
        (subject.psnr(subject.result(count)) for count in (1, 2, 3)),
    )
    return {
        "One plane": one,
        "Aligned average": average,
        "Three planes": three,
        "Three over the average": three - average,
        "Two over one": two - one,
    }


def spoilt(subject: Subject) -> dict[str, float]:
    """Each change in PSNR, in dB."""
    axial, coronal, sagittal = subject.session.scans
    one, two = (subject.psnr(subject.result(count)) for count in (1, 2))
    exported = replace(subject.session, scans=tuple(map(denoised, subject.session.scans)))
    average = subject.psnr(exported.aligned_average(subject.truth.grid).voxels)
    return {
        "Partial, added to one": subject.psnr(subject.fused(axial, _middle_third(coronal))) - one,
        "Ghosted, added to one": subject.psnr(subject.fused(axial, _ghosted(coronal))) - one,
        "Ghosted, added to two": subject.psnr(subject.fused(axial, coronal, _ghosted(sagittal)))
        - two,
        "Denoised, over their average": subject.psnr(subject.fused(*exported.scans)) - average,
    }


def alignment(subject: Subject) -> dict[str, float]:
    """In mm, over the head less its outer 10 mm, for the worse of the two later scans."""
    far = simulate_session(subject.truth, seed=subject.seed, turn_degrees=15, shift_mm=15)
    indices = np.argwhere(erode(subject.head, 10))[::50].T.astype(float)
    places = transformed(subject.truth.ijk_to_ras, indices)
    near_mm, far_mm = (_errors_mm(session, places) for session in (subject.session, far))
    return {
        "5 degrees and mm: mean": near_mm.mean(axis=1).max(),
        "15 degrees and mm: mean": far_mm.mean(axis=1).max(),
        "15 degrees and mm: worst place": far_mm.max(),
    }


def lesions(subject: Subject) -> dict[str, float]:
    truth = subject.truth.voxels
    diseased = LESION.sown_in(truth, white_matter_sites(truth, subject.head, LESION_COUNT))
    session = simulate_session(subject.truth.with_voxels(diseased), seed=subject.seed)
    seen = (subject.fused(*session.scans) - subject.result(3)) * np.sign(diseased - truth)
    return {
        "Contrast kept, %": 100 * seen.sum() / abs(diseased - truth).sum(),
        "False spots, one plane": false_lesions(subject.result(1), truth, subject.head),
        "False spots, three": false_lesions(subject.result(3), truth, subject.head),
    }


def uncertainty(subject: Subject) -> dict[str, float]:
    """The mean within the head where a partial scan reaches, over what one scan leaves there."""
    axial, coronal, _ = subject.session.scans
    maps = [
        subject.denoiser.restore(axial, others=others, like=subject.truth).uncertainty.voxels
        for others in ([_middle_third(coronal)], [])
    ]
    slab = _middle_third(coronal)
    placed = np.linalg.solve(subject.session.movements[1], slab.ijk_to_ras)
    reached = coverage(lfd.Grid(slab.voxels.shape, placed), subject.truth.grid)
    regions = {"Within the slab": reached, "Beyond it": ~reached}
    return {
        name: maps[0][region & subject.head].mean() / maps[1][region & subject.head].mean()
        for name, region in regions.items()
    }


def segmentation(subject: Subject) -> dict[str, Array]:
    segmenter = Segmenter(subject.truth)
    methods = {
        "One plane, interpolated": resample(subject.session.scans[0], subject.truth.grid).voxels,
        "One plane, denoised": subject.result(1),
        "Aligned average": subject.average,
        "Three planes, fused": subject.result(3),
    }
    return {name: segmenter.scores(image) for name, image in methods.items()}


def repeats(denoiser: lfd.Denoiser, corpus: Path) -> None:
    scans = read_repeats(corpus)
    rows = []
    for index in range(3):
        first, second, third = (scans[(index + step) % 3] for step in range(3))
        images = [first.voxels, (first.voxels + second.voxels) / 2]
        images += [
            denoiser.restore(first, others=o, like=first).result.voxels for o in ([], [second])
        ]
        cells = [f"{psnr_by_slice(image, third.voxels):.2f}" for image in images]
        rows.append([f"Run {(index + 2) % 3 + 1}", *cells])
    headings = ["Against", "One", "Mean of two", "One, denoised", "Two, fused"]
    print_table("Real repeats: PSNR against the third, which is noisy itself", headings, rows)


def speed(subject: Subject, model: str) -> None:
    rows, segmenter = [], Segmenter(subject.truth)
    with tempfile.TemporaryDirectory() as name:
        out, *paths = (Path(name) / f"{stem}.nii.gz" for stem in ("out", *subject.session.planes))
        for scan, path in zip(subject.session.scans, paths, strict=True):
            lfd.write(scan, path)
        ours = ["denoise", paths[0], out, "--model", model, "--device", "cpu", "--with", *paths[1:]]
        commands: dict[str, list[object]] = {
            "LowFieldDenoise": [*COMMAND_LINE, *ours],
            "ANTs": [Path(__file__).with_name("ants_template.py"), out, *paths],
        }
        for method, arguments in commands.items():
            before = _cpu_seconds()
            seconds, gigabytes = timed_process(arguments, repeats=1)
            costs = f"{seconds:.1f}", f"{_cpu_seconds() - before:.1f}", f"{gigabytes:.2f}"
            # A template lies between its scans, and has no units.
            scored = lfd.compare(lfd.read(out), subject.truth, align=True)
            tissues = _tissue_cells(segmenter.scores(scored.image.voxels))
            rows.append([method, *costs, f"{scored.psnr:.2f}", *tissues])
            out.unlink()
    headings = ["", "Seconds", "CPU seconds", "GB", "PSNR", *TISSUES]
    print_table("Whole processes; results scored after aligning and matching them", headings, rows)


def _middle_third(scan: lfd.Volume) -> lfd.Volume:
    axis = int(np.argmax(scan.spacing_mm))
    third = slice(scan.voxels.shape[axis] // 3, 2 * scan.voxels.shape[axis] // 3)
    return scan.cropped([third if each == axis else slice(None) for each in range(3)])


def _ghosted(scan: lfd.Volume) -> lfd.Volume:
    axis = int(np.argmin(scan.spacing_mm))
    ghost = np.roll(scan.voxels, scan.voxels.shape[axis] // 2, axis)
    return scan.with_voxels(scan.voxels + GHOST_STRENGTH * ghost)


def _errors_mm(session: SimulatedSession, places: Array) -> Array:
    errors = []
    for scan, movement, found in zip(
        session.scans, session.movements, align_session(session.scans), strict=True
    ):
        assert found.measurement, found.findings.problem
        undone = found.measurement.volume.ijk_to_ras @ np.linalg.solve(scan.ijk_to_ras, movement)
        errors.append(np.linalg.norm(transformed(undone, places) - places, axis=0))
    return np.array(errors)


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _tissue_cells(scores: Array) -> list[str]:
    return [f"{dice:.3f} ({error:.1%})" for dice, error in scores]


def _print_subjects(title: str, names: Sequence[str], results: Sequence[dict[str, float]]) -> None:
    values = np.array([list(result.values()) for result in results])
    labelled = zip([*names, "Mean"], [*values, values.mean(axis=0)], strict=True)
    rows = [[name, *(f"{value:.2f}" for value in row)] for name, row in labelled]
    print_table(title, ["", *results[0]], rows)


def _print_segmentation(results: Sequence[dict[str, Array]]) -> None:
    means = {method: np.mean([each[method] for each in results], axis=0) for method in results[0]}
    rows = [[method, *_tissue_cells(scores)] for method, scores in means.items()]
    print_table("Dice (volume error)", ["", *TISSUES], rows)


def main() -> None:
    tables = {each.__name__: each for each in (planes, spoilt, alignment, lesions, uncertainty)}
    parts = [*tables, "segmentation", "repeats", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="dae")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--scans", nargs="+", default=[*HEADS, *BRAINS], help="T1, in the corpus")
    options = parser.parse_args()
    denoiser = lfd.Denoiser(options.model)
    results: dict[str, list[dict[str, float]]] = {n: [] for n in tables if n in options.only}
    segmented = []
    for seed, scan in enumerate(options.scans if results or "segmentation" in options.only else []):
        subject = Subject(denoiser, reference(options.corpus, scan), seed)
        for name, rows in results.items():
            rows.append(tables[name](subject))
        if "segmentation" in options.only:
            segmented.append(segmentation(subject))
    for name, rows in results.items():
        _print_subjects(name.capitalize(), [Path(scan).name for scan in options.scans], rows)
    if segmented:
        _print_segmentation(segmented)
    if "repeats" in options.only:
        repeats(denoiser, options.corpus)
    if "speed" in options.only:
        speed(Subject(denoiser, reference(options.corpus, options.scans[0]), 0), options.model)


if __name__ == "__main__":
    main()
