"""The paper's study: Cycle-GANs against a DAE given the same scans and the same training time.

    python benchmarks/study.py TRAINING_FOLDER UNSEEN_FOLDER OUT [--minutes 8] [--recipe paper]

The same command resumes. OUT/report/report.html holds the paper's figures 2 to 5.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from corpus import print_table

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.evaluation.statistics import paired_difference
from LowFieldDenoiseLib.evaluation.study import INTERPOLATION, Study
from LowFieldDenoiseLib.models.description import DESCRIPTION_FILE, load_model

# Each model's kind, and whether it is given the acquisition.
MODELS = {"cyclegan": ("cyclegan", True), "dae": ("dae", True), "plain": ("cyclegan", False)}
_REFUSAL_FILE = "not-exported.txt"


def train(name: str, options: argparse.Namespace) -> Path | None:
    folder = options.out / name
    refusal = folder / _REFUSAL_FILE
    if not (folder / DESCRIPTION_FILE).exists() and not refusal.exists():
        kind, knows_acquisition = MODELS[name]
        try:
            lfd.train(
                kind,
                high_field=options.training,
                out=folder,
                recipe=options.recipe,
                minutes=options.minutes,
                scanner="paper",
                knows_acquisition=knows_acquisition,
            )
        except lfd.LowFieldError as error:
            # A Cycle-GAN that goes wrong is one of the study's possible findings.
            if not str(error).startswith("No model was exported"):
                raise
            refusal.write_text(str(error))
    if refusal.exists():
        print(f"{name}: {refusal.read_text()}")
        return None
    return Path(folder)


def row(study: Study, method: str, out: Path) -> list[str]:
    cells = [method, study.mean_text(method, "psnr"), study.mean_text(method, "ssim")]
    for metric in ("psnr", "ssim"):
        baseline = study.values("dae", metric)
        gap = paired_difference(study.values(method, metric), baseline)
        test = "" if gap.p is None else f" (p = {gap.p:.1g})"
        cells.append("" if method == "dae" else f"{gap.mean / np.mean(baseline):+.2%}{test}")
    if method == INTERPOLATION:
        return [*cells, "", ""]
    description = load_model(out / method).description
    kept = " / ".join(
        f"{100 * share:.0f}" for share in description.lesion_tests[0].contrast_kept.values()
    )
    return [*cells, kept, str(description.training.steps)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("training", "unseen", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--minutes", type=float, default=8, help="for each model")
    parser.add_argument("--recipe", help="'paper' for the full-size networks")
    options = parser.parse_args()
    models = [folder for name in MODELS if (folder := train(name, options))]
    study = lfd.evaluate(options.unseen, out=options.out / "report", models=models)
    headings = [
        "",
        "PSNR, dB",
        "SSIM",
        "PSNR against DAE",
        "SSIM against DAE",
        "Lesions, %",
        "Steps",
    ]
    rows = [row(study, method, options.out) for method in study.methods]
    print_table(f"{len(study.scores)} unseen scans", headings, rows)


if __name__ == "__main__":
    main()
