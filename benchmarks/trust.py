"""Uncertainty, slice planes, clean scans and exported ones, with no settings given.

python benchmarks/trust.py CORPUS [--model dae] [--only clean exported]
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from corpus import BRAINS, HEADS, MS_FLAIR, STROKE_T2, print_table, reference
from exports import EXPORTS
from scipy import stats

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.head import head_mask

ONE_OF_EACH = (HEADS[2], BRAINS[0])


def uncertainty(denoiser: lfd.Denoiser, options: argparse.Namespace) -> None:
    def row(scan: str, condition: str) -> list[str]:
        truth = reference(options.corpus, scan)
        low, head = lfd.simulate(truth, preset=condition), head_mask(truth.voxels)
        restoration = denoiser.restore(low, like=truth)
        error = abs(restoration.result.voxels - truth.voxels)[head]
        expected = restoration.uncertainty.voxels[head]
        narrow, wide = np.percentile(expected, [20, 80])
        gain = lfd.compare(restoration.result, truth).psnr - lfd.compare(low, truth).psnr
        return [
            f"`{condition}`, {Path(scan).name}",
            f"{np.mean(error < stats.norm.ppf(0.95) * expected):.1%}",
            f"{error[expected > wide].mean() / error[expected < narrow].mean():.1f}",
            f"{gain:+.2f}",
        ]

    conditions = ("paper", "noisy", "thick", "thick-coronal", "thick-sagittal")
    print_table(
        "Uncertainty, and the gain in each slice plane",
        ["", "90% interval covers", "Error, widest fifth over narrowest", "dB over sinc"],
        [row(scan, condition) for scan in ONE_OF_EACH for condition in conditions],
    )


def clean(denoiser: lfd.Denoiser, options: argparse.Namespace) -> None:
    def row(name: str, scan: lfd.Volume) -> list[str]:
        head = head_mask(scan.voxels)
        change = (denoiser.restore(scan).result.voxels - scan.voxels)[head]
        return [name, f"{np.sqrt(np.mean(change**2)) / scan.voxels[head].mean():.1%}"]

    scans = {"Colin27": lfd.sample()} | {s: reference(options.corpus, s) for s in HEADS + BRAINS}
    headings = ["", "Root mean square change, over the head's mean"]
    print_table("1 mm scans, as they are", headings, [row(*item) for item in scans.items()])


def exported(denoiser: lfd.Denoiser, options: argparse.Namespace) -> None:
    def gains(scan: str) -> list[float]:
        truth = reference(options.corpus, scan)
        thick = lfd.simulate(truth, preset="thick")
        pairs = (
            (low, denoiser.restore(low).result) for low in (e(thick) for e in EXPORTS.values())
        )
        scores = (lfd.compare_all(pair, truth) for pair in pairs)
        return [after.psnr - before.psnr for before, after in scores]

    groups = {"Heads": HEADS, "Brains": BRAINS, "Stroke T2": (STROKE_T2,), "MS FLAIR": (MS_FLAIR,)}
    columns = {name: np.transpose([gains(s) for s in scans]) for name, scans in groups.items()}
    print_table(
        "Exported scans: mean dB over interpolation (least)",
        ["", *EXPORTS],
        (
            [name, *(f"{v.mean():.2f} ({v.min():.2f})" for v in each)]
            for name, each in columns.items()
        ),
    )


def main() -> None:
    checks = {check.__name__: check for check in (uncertainty, clean, exported)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="dae")
    parser.add_argument("--only", nargs="+", choices=checks, default=list(checks))
    options = parser.parse_args()
    denoiser = lfd.Denoiser(options.model)
    for name in options.only:
        checks[name](denoiser, options)


if __name__ == "__main__":
    main()
