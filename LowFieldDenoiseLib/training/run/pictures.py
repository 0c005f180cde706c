"""The curves and the preview that a run keeps up to date in its folder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...batch.page import csv_text
from ...batch.records import write_text
from ...evaluation.figures import plane_figure, save_figure
from ...volume import Array, Volume
from ..validation.cases import Case

PREVIEW_FILE = "preview.png"

_BASELINES: dict[str, dict[str, Any]] = {
    "start_psnr": {"label": "starting model", "linestyle": "--"},
    "input_psnr": {"label": "interpolation", "linestyle": ":"},
}


def write_curves(history: Sequence[Mapping[str, Any]], folder: Path) -> None:
    """The table goes last, since it is the likelier to be held open."""
    columns = list(dict.fromkeys(name for row in reversed(history) for name in row))
    save_figure(_curves(history, columns), folder / "curves.png", overwrite=True)
    rows = ([row.get(name) for name in columns] for row in history)
    write_text(folder / "curves.csv", csv_text(columns, rows))


def _curves(history: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> Figure:
    panels = {
        "Training error, share of the head's mean": ["loss"],
        "Validation PSNR, dB": ["psnr", "start_psnr", "input_psnr"],
        "Lesion contrast kept": [name for name in columns if name.startswith("kept")],
    }
    if "noise_left" in columns:
        panels["Real scans, share of the head's mean"] = ["noise_left", "pattern"]
    figure = Figure(figsize=(4 * len(panels), 3.5), layout="constrained")
    steps = [row["step"] for row in history]
    for axes, (title, names) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for name in filter(columns.__contains__, names):
            values = np.array([row.get(name) for row in history], float)
            if name in _BASELINES:
                axes.axhline(values[-1], color="gray", **_BASELINES[name])
            else:
                axes.plot(steps, values, "o-", label=name.replace("_", " "))
        axes.set(title=title, xlabel="Step")
        if len(names) > 1:
            axes.legend()
    return figure


def write_preview(case: Case, output: Array, folder: Path) -> None:
    images = {"Input": case.given.image, "Restored": output, "Truth": case.truth}
    volumes = {name: Volume(voxels, np.eye(4)) for name, voxels in images.items()}
    difference = volumes["Truth"].with_voxels(output - case.truth)
    figure = plane_figure(volumes, {"Restored - truth": difference})
    save_figure(figure, folder / PREVIEW_FILE, overwrite=True)
