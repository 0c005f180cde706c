"""The curves and the preview that a run keeps up to date in its folder."""

from __future__ import annotations

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...evaluation.figures import plane_figure, save_figure
from ...io.atomic import atomic_file
from ...volume import Array, Volume
from .validation import Case


def write_curves(history: Sequence[Mapping[str, Any]], folder: Path) -> None:
    with (
        atomic_file(folder / "curves.csv", overwrite=True) as partial,
        partial.open("w", newline="") as stream,
    ):
        writer = csv.DictWriter(stream, list(history[0]))
        writer.writeheader()
        writer.writerows(history)
    panels = {
        "Training error, share of the head's mean": ["loss"],
        "Validation PSNR, dB": ["psnr", "input_psnr"],
        "Lesion contrast kept": [name for name in history[0] if name.startswith("kept")],
    }
    figure = Figure(figsize=(12, 3.5), layout="constrained")
    for axes, (title, names) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for name in names:
            values = [row[name] for row in history]
            axes.plot([row["step"] for row in history], values, "o-", label=name.replace("_", " "))
        axes.set(title=title, xlabel="Step")
        if len(names) > 1:
            axes.legend()
    save_figure(figure, folder / "curves.png", overwrite=True)


def write_preview(case: Case, output: Array, folder: Path) -> None:
    images = {"Input": case.given.image, "Restored": output, "Truth": case.truth}
    volumes = {name: Volume(voxels, np.eye(4)) for name, voxels in images.items()}
    difference = volumes["Truth"].with_voxels(output - case.truth)
    figure = plane_figure(volumes, {"Restored - truth": difference})
    save_figure(figure, folder / "preview.png", overwrite=True)
