"""Each of three real repeats, restored alone and scored against the mean of the other two.

    python benchmarks/repeats.py CORPUS [--model dae] [--no-bm4d]

BM4D is slow, so its figures are kept in results/repeats.json.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from corpus import print_table
from measures import fitted_by_slice, psnr_by_slice
from peers import PEERS

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.head import head_mask
from LowFieldDenoiseLib.models.description import shipped_models
from LowFieldDenoiseLib.volume import Array

RESULTS = Path(__file__).parent / "results" / "repeats.json"
_MEDIAN_OF_ABSOLUTE_NORMAL = 0.6745


def read_repeats(corpus: Path) -> list[lfd.Volume]:
    return [lfd.read(path) for path in sorted(corpus.glob("repeats/*.nii.gz"))]


def noise(scans: Sequence[lfd.Volume]) -> float:
    """From the median difference of the closest pair, since the head's drift adds to it."""
    head = head_mask(scans[0].voxels)
    spread = min(
        np.median(abs(fitted_by_slice(one.voxels, other.voxels, head) - other.voxels)[head])
        for one, other in combinations(scans, 2)
    )
    return float(spread / _MEDIAN_OF_ABSOLUTE_NORMAL / np.sqrt(2))


def restored(scans: Sequence[lfd.Volume], method: str) -> list[Array]:
    if method in PEERS:
        sigma = noise(scans)
        return [PEERS[method](scan, sigma) for scan in scans]
    denoiser = lfd.Denoiser(method)
    return [denoiser.restore(scan, like=scan).result.voxels for scan in scans]


def scores(scans: Sequence[lfd.Volume], method: str) -> list[float]:
    total = np.sum([scan.voxels for scan in scans], axis=0)
    return [
        round(psnr_by_slice(image, (total - scan.voxels) / (len(scans) - 1)), 4)
        for scan, image in zip(scans, restored(scans, method), strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", nargs="*", default=shipped_models())
    parser.add_argument("--bm4d", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    scans = read_repeats(options.corpus)
    results = {"Scan": scores(scans, "sinc")}
    if options.bm4d:
        if not RESULTS.exists():
            RESULTS.write_text(json.dumps({"bm4d": scores(scans, "bm4d")}) + "\n")
        results |= json.loads(RESULTS.read_text())
    results |= {model: scores(scans, model) for model in options.model}
    rows = [[name, *(f"{s:.2f}" for s in (*each, np.mean(each)))] for name, each in results.items()]
    headings = ["", *(f"Run {number + 1}" for number in range(len(scans))), "Mean"]
    print_table("Real repeats: PSNR against the mean of the others, dB", headings, rows)


if __name__ == "__main__":
    main()
