"""PSNR, SSIM, false lesions and real lesions' contrast, beside the peers, on the test subjects.

    python benchmarks/quality.py CORPUS [--peer bm4d] [--model dae] [--condition paper]

Peers are slow, so their scores are kept in results/quality.csv and run only where a row is missing.
Models are always run again.
"""

from __future__ import annotations

import argparse
import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from corpus import BRAINS, HEADS, MS_FLAIR, MS_MASK, STROKE_T2, print_table, reference
from measures import false_lesions, lesion_contrast_kept
from peers import PEERS, run_peer

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.head import head_mask
from LowFieldDenoiseLib.models.description import shipped_models
from LowFieldDenoiseLib.resampling import resample

RESULTS = Path(__file__).parent / "results" / "quality.csv"
CONDITIONS = ("paper", "noisy", "thick")
OTHER_SCANS = {"paper": (MS_FLAIR,), "noisy": (), "thick": (STROKE_T2, MS_FLAIR)}
KEYS = ("scan", "condition", "method")
MEASURES = ("psnr", "ssim", "false_lesions", "ms_contrast_kept")

Results = dict[tuple[str, ...], dict[str, float]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--peer", nargs="*", choices=PEERS, default=["sinc", "bm4d"])
    parser.add_argument("--model", nargs="*", default=shipped_models())
    parser.add_argument("--condition", nargs="*", choices=CONDITIONS, default=CONDITIONS)
    options = parser.parse_args()
    results = load_results()
    for scan in (*HEADS, *BRAINS, STROKE_T2, MS_FLAIR):
        for condition in options.condition:
            if scan not in (*HEADS, *BRAINS, *OTHER_SCANS[condition]):
                continue
            peers = [peer for peer in options.peer if (scan, condition, peer) not in results]
            for method in (*peers, *options.model):
                low = lfd.simulate(reference(options.corpus, scan), preset=condition)
                result = (
                    run_peer(method, low, low.metadata["noise_sigma"])
                    if method in PEERS
                    else lfd.denoise(low, model=method)
                )
                results[scan, condition, method] = measure(result, options.corpus, scan, condition)
                save_results(results)
    report(results)


def measure(result: lfd.Volume, corpus: Path, scan: str, condition: str) -> dict[str, float]:
    truth = reference(corpus, scan)
    scores = lfd.compare(result, truth)
    values = {"psnr": scores.psnr, "ssim": scores.ssim}
    if scan == MS_FLAIR:
        mask = resample(lfd.read(corpus / f"{MS_MASK}.nii.gz"), truth.grid).voxels > 0.5
        values["ms_contrast_kept"] = lesion_contrast_kept(scores.image.voxels, truth.voxels, mask)
    elif scan != STROKE_T2:
        head = head_mask(truth.voxels)
        values["false_lesions"] = false_lesions(scores.image.voxels, truth.voxels, head)
    return values


def load_results() -> Results:
    if not RESULTS.exists():
        return {}
    with RESULTS.open(newline="") as stream:
        return {
            tuple(row[key] for key in KEYS): {
                name: float(row[name]) for name in MEASURES if row[name]
            }
            for row in csv.DictReader(stream)
        }


def save_results(results: Results) -> None:
    RESULTS.parent.mkdir(exist_ok=True)
    with RESULTS.open("w", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow([*KEYS, *MEASURES])
        for key, values in sorted(results.items()):
            writer.writerow(
                [*key, *(f"{values[name]:.6g}" if name in values else "" for name in MEASURES)]
            )


def report(results: Results) -> None:
    methods = [m for m in (*PEERS, *shipped_models()) if any(key[2] == m for key in results)]

    def cell(scans: Sequence[str], condition: str, method: str, layout: str) -> str:
        rows = [results.get((scan, condition, method), {}) for scan in scans]
        if not all(rows):
            return ""
        return layout.format(**{name: np.mean([row[name] for row in rows]) for name in rows[0]})

    def table(title: str, layout: str, groups: Sequence[tuple[str, str, Sequence[str]]]) -> None:
        rows = (
            [f"`{condition}`, {name}", *(cell(scans, condition, m, layout) for m in methods)]
            for condition, name, scans in groups
        )
        print_table(title, ["", *methods], rows)

    healthy = {"heads": HEADS, "brains": BRAINS, "all six": HEADS + BRAINS}
    groups = [(c, name, scans) for c in CONDITIONS for name, scans in healthy.items()]
    groups += [("thick", "stroke T2", (STROKE_T2,)), ("thick", "MS FLAIR", (MS_FLAIR,))]
    table("PSNR in dB / SSIM", "{psnr:.2f} / {ssim:.3f}", groups)
    table("False lesions a scan", "{false_lesions:.1f}", groups[: len(CONDITIONS) * len(healthy)])
    ms = [(condition, "MS FLAIR", (MS_FLAIR,)) for condition in ("paper", "thick")]
    table("MS lesions' contrast kept", "{ms_contrast_kept:.1%}", ms)


if __name__ == "__main__":
    main()
