"""Real low-field scans, with no settings given: a Swoop's, and 55 mT slabs.

python benchmarks/real.py CORPUS [--model dae] [--pictures FOLDER]
"""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from corpus import print_table
from matplotlib.figure import Figure
from measures import departure_and_sharpening, removed_over_air_noise

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.head import head_mask
from LowFieldDenoiseLib.resampling import average_resize, resample
from LowFieldDenoiseLib.volume import Array, AxisOrder

# The Swoop scans are not defaced, so their picture stops above the eyes.
_SHOWN_FROM_MM = 88


def swoop(denoiser: lfd.Denoiser, corpus: Path) -> Figure:
    rows = []
    shown: dict[str, Sequence[lfd.Volume]] = {}
    for contrast in ("T1", "T2"):
        scan = lfd.read(corpus / "swoop" / f"ms017_64mT_{contrast}w.nii.gz")
        grid = scan.grid.respaced([1, 1, 1])
        linear = scan.regridded(average_resize(scan.voxels, grid.shape), grid)
        for form, given in (("as exported", scan), ("resampled to 1 mm", linear)):
            restoration = denoiser.restore(given)
            departure, sharpening = departure_and_sharpening(restoration.result, given)
            figures = f"{departure:.1%}", f"{sharpening:.2f}", f"{restoration.findings.misfit:.2f}"
            rows.append([f"{contrast}, {form}", *figures])
            shown.setdefault(contrast, (resample(scan, grid), restoration.result))
    print_table("Swoop", ["", "Difference", "Gradient across slices", "Misfit"], rows)
    return _swoop_picture(shown)


def slabs(denoiser: lfd.Denoiser, corpus: Path) -> Figure:
    rows, pictures = [], []
    for path in sorted((corpus / "lowfield").glob("*.nii.gz")):
        scan, name = lfd.read(path), path.name.removesuffix(".nii.gz").replace("_55mT_", " ")
        restoration = denoiser.restore(scan)
        result, head = resample(restoration.result, scan.grid).voxels, head_mask(scan.voxels)
        rows.append(
            [
                name,
                f"{removed_over_air_noise(restoration.removed, scan):.2f}",
                f"{result[head].mean() / scan.voxels[head].mean() - 1:+.1%}",
                f"{restoration.findings.misfit:.2f}",
            ]
        )
        pictures.append((name, scan.voxels, result, restoration.removed.voxels))
    print_table("55 mT", ["", "Removed over the air's noise", "Brightness", "Misfit"], rows)
    return _slab_picture(pictures[:3] + pictures[-3:])


def _swoop_picture(shown: Mapping[str, Sequence[lfd.Volume]]) -> Figure:
    figure = Figure(figsize=(10, 6.3), layout="constrained")
    columns = iter(figure.subplots(3, 4, height_ratios=[2.2, 1, 0.83]).T)
    for contrast, pair in shown.items():
        white = np.percentile(pair[0].voxels, 99.3)
        for volume, title in zip(pair, ("interpolated", "denoised"), strict=True):
            voxels = AxisOrder.to_ras(volume.grid).of_voxels(volume.voxels)[
                ::-1, :, _SHOWN_FROM_MM:-16
            ]
            column = next(columns)
            for panel, plane in zip(
                column, (voxels[:, :, 32], voxels[:, 96], voxels[72]), strict=True
            ):
                panel.imshow(plane.T, "gray", vmin=0, vmax=white, origin="lower")
                panel.set_axis_off()
            column[0].set_title(f"Swoop {contrast}, {title}")
    return figure


def _slab_picture(pictures: Sequence[tuple[str, Array, Array, Array]]) -> Figure:
    figure = Figure(figsize=(2 * len(pictures), 7.6), layout="constrained")
    panels = figure.subplots(3, len(pictures))
    for column, (name, scan, result, removed) in zip(panels.T, pictures, strict=True):
        white = np.percentile(scan, 99.5)
        shown = (scan, 0, white), (result, 0, white), (removed, -white / 8, white / 8)
        for panel, (voxels, low, high) in zip(column, shown, strict=True):
            panel.imshow(voxels[45:211, 25:235, 1].T, "gray", vmin=low, vmax=high, origin="lower")
            panel.set(xticks=[], yticks=[])
        column[0].set_title(name)
    for panel, label in zip(panels[:, 0], ("Scan", "Denoised", "Removed"), strict=True):
        panel.set_ylabel(label)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="dae")
    parser.add_argument("--pictures", type=Path, help="the folder to draw the scans in")
    options = parser.parse_args()
    denoiser = lfd.Denoiser(options.model)
    for name, run in (("real-swoop", swoop), ("real-55mT", slabs)):
        figure = run(denoiser, options.corpus)
        if options.pictures:
            figure.savefig(options.pictures / f"{name}.jpg", dpi=100, pil_kwargs={"quality": 90})


if __name__ == "__main__":
    main()
