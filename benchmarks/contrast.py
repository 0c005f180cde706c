"""The simulator's grey-white contrast beside that of the real 55 mT scans.

    python benchmarks/contrast.py CORPUS [--picture FILE]

Slices this thick hold no pure grey matter, so both kinds of scan get the same measure: the median
of a band just inside the brain's edge over that of a band deep in white matter.
"""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from corpus import print_table, reference
from matplotlib.figure import Figure
from scipy import ndimage
from scipy.spatial import ConvexHull

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.head import brain_mask, head_mask
from LowFieldDenoiseLib.simulation.presets import PRESETS
from LowFieldDenoiseLib.volume import Array, AxisOrder

# In the third patient's slab, near the crown, no dark skull parts brain from scalp.
PATIENTS = ("hku-6B", "hku-7A")
WEIGHTINGS = {"T1w": "55mt-t1", "T2w": "55mt-t2", "FLAIR": "55mt-flair"}
_CUT_MM = 5
_CORTEX_MM = (3, 8)
_WHITE_MM = (20, 30)
# The real slabs lie at about the top of the ventricles.
_BELOW_CROWN_MM = (25, 45)

Slabs = Mapping[str, Array]


def real_slabs(corpus: Path, patient: str) -> Slabs:
    files = {name: corpus / "lowfield" / f"{patient}_55mT_{name}.nii.gz" for name in WEIGHTINGS}
    return {name: lfd.read(file).voxels for name, file in files.items()}


def simulated_slabs(scan: lfd.Volume, *, changes_contrast: bool) -> Slabs:
    scan = AxisOrder.to_ras(scan.grid).of_volume(scan)
    crown = np.flatnonzero(brain_mask(scan, head_mask(scan.voxels)).any(axis=(0, 1)))[-1]
    slabs = {}
    for name, preset in WEIGHTINGS.items():
        chosen = PRESETS[preset] if changes_contrast else replace(PRESETS[preset], contrast=None)
        low = lfd.simulate(scan, preset=chosen)
        top, bottom = (round((crown - mm) / low.spacing_mm[2]) for mm in _BELOW_CROWN_MM)
        slabs[name] = low.voxels[:, :, bottom:top]
    return slabs


def depth_mm(t1_slice: Array) -> Array:
    """Below the convex hull of the brain, which the dark skull parts from the scalp."""
    smooth = ndimage.gaussian_filter(t1_slice, 1)
    tissue = smooth > 0.75 * np.median(smooth[smooth > smooth.mean()])
    bodies, _ = ndimage.label(ndimage.distance_transform_edt(tissue) > _CUT_MM)
    head = ndimage.binary_fill_holes(smooth > smooth.mean())
    inner = np.unique(bodies[ndimage.distance_transform_edt(head) > 25])
    sides = ConvexHull(np.argwhere(np.isin(bodies, inner[inner > 0]))).equations
    places = np.moveaxis(np.indices(t1_slice.shape), 0, -1)
    return np.asarray(_CUT_MM - (places @ sides[:, :2].T + sides[:, 2]).max(axis=-1))


def bands(slabs: Slabs) -> list[Array]:
    depth = np.stack([depth_mm(each) for each in np.moveaxis(slabs["T1w"], 2, 0)], axis=2)
    return [(depth > outer) & (depth <= inner) for outer, inner in (_CORTEX_MM, _WHITE_MM)]


def ratios(slabs: Slabs) -> list[float]:
    cortex, white = bands(slabs)
    return [float(np.median(slab[cortex]) / np.median(slab[white])) for slab in slabs.values()]


def _picture(cases: list[Slabs]) -> Figure:
    figure = Figure(figsize=(2.5 * len(cases), 9), layout="constrained")
    for column, slabs in zip(figure.subplots(3, len(cases)).T, cases, strict=True):
        for panel, slab in zip(column, slabs.values(), strict=True):
            panel.imshow(slab[:, :, 1].T, "gray", origin="lower")
            panel.set_axis_off()
        for band, colour in zip(bands(slabs), "rc", strict=True):
            column[0].contour(band[:, :, 1].T, [0.5], colors=colour, linewidths=0.5)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--picture", type=Path, help="where to draw the scans and their bands")
    options = parser.parse_args()
    files = sorted((options.corpus / "validation").glob("ds*_T1w.nii.gz"))[:3]
    sources = [reference(options.corpus, f"validation/{f.name.partition('.')[0]}") for f in files]
    groups = {
        "Real": [real_slabs(options.corpus, patient) for patient in PATIENTS],
        "Simulated": [simulated_slabs(scan, changes_contrast=True) for scan in sources],
        "The source's contrast": [simulated_slabs(s, changes_contrast=False) for s in sources],
    }
    measured = {name: np.transpose([ratios(c) for c in cases]) for name, cases in groups.items()}
    print_table(
        "Cortex over white matter",
        ["", *WEIGHTINGS],
        ([name, *(f"{min(v):.2f} to {max(v):.2f}" for v in m)] for name, m in measured.items()),
    )
    if options.picture:
        _picture(groups["Real"] + groups["Simulated"]).savefig(options.picture, dpi=100)


if __name__ == "__main__":
    main()
