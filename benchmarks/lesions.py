"""How much of each kind of lesion's contrast is kept, beside interpolation and BM4D.

    python benchmarks/lesions.py CORPUS [--model dae] [--scans validation/NAME] [--no-bm4d]

BM4D is slow, so it sees only the part of the scan that holds the lesions, and its figures are kept
in results/lesions.json.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from corpus import BRAINS, HEADS, STROKE_T2, print_table, reference
from peers import PEERS

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.evaluation.lesions import LesionKind, shares_kept, white_matter_sites
from LowFieldDenoiseLib.head import bounding_box, head_mask
from LowFieldDenoiseLib.models.description import shipped_models
from LowFieldDenoiseLib.resampling import sinc_resize
from LowFieldDenoiseLib.simulation.presets import PRESETS
from LowFieldDenoiseLib.volume import Array, AxisOrder

RESULTS = Path(__file__).parent / "results" / "lesions.json"
KINDS = {
    f"{name}, {contrast:.0%}": LesionKind(diameter_mm, contrast, length_mm)
    for contrast in (0.3, 0.15)
    for name, diameter_mm, length_mm in (("4 mm", 4, None), ("6 mm", 6, None), ("Rod", 3, 10))
}
_LESION_COUNT = 20
# Around the centrum semiovale, which is the largest body of white matter.
_BOX_MM = (110, 140, 56)
_BOX_BELOW_CROWN_MM = 58


def kept(truth: lfd.Volume, condition: str, method: str) -> list[float]:
    truth = AxisOrder.to_ras(truth.grid).of_volume(truth)
    # Shading belongs to the anatomy, and would pass for a change in a lesion's contrast.
    acquisition = replace(PRESETS[condition].acquisition, coil_unevenness=0)
    stored, head = acquisition.stored_grid(truth.grid), head_mask(truth.voxels)
    box = _white_matter_box(head)
    corner = np.array([part.start for part in box])
    sites = white_matter_sites(truth.voxels[box], head[box], _LESION_COUNT)

    def bm4d(scan: Array) -> Array:
        scales = np.divide(scan.shape, head.shape)
        part = tuple(
            slice(round(b.start * s), round(b.stop * s)) for b, s in zip(box, scales, strict=True)
        )
        sigma = truth.voxels[head].mean() / acquisition.snr
        scan[part] = PEERS["bm4d"](lfd.Volume(scan[part], np.eye(4)), sigma)
        return sinc_resize(scan, head.shape)

    restore: Callable[[Array], Array]
    if method in ("sinc", "bm4d"):
        restore = bm4d if method == "bm4d" else lambda scan: sinc_resize(scan, head.shape)
    else:
        denoiser = lfd.Denoiser(method)

        def restore(scan: Array) -> Array:
            return denoiser.restore(lfd.Volume(scan, stored.ijk_to_ras), like=truth).result.voxels

    centres = [corner + site for site in sites]
    return shares_kept(restore, truth.voxels, head, acquisition, list(KINDS.values()), centres)


def _white_matter_box(head: Array) -> tuple[slice, ...]:
    level = bounding_box(head)[2].stop - _BOX_BELOW_CROWN_MM
    centre = [*np.argwhere(head[:, :, level]).mean(axis=0), level]
    starts = np.maximum(np.rint(centre - np.divide(_BOX_MM, 2)).astype(int), 0)
    return tuple(slice(start, start + size) for start, size in zip(starts, _BOX_MM, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", nargs="*", default=shipped_models())
    parser.add_argument("--scans", nargs="+", default=[HEADS[2], BRAINS[0]])
    parser.add_argument("--bm4d", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    stored = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}

    def shares(scan: str, condition: str, method: str) -> list[float]:
        if method != "bm4d":
            return kept(reference(options.corpus, scan), condition, method)
        if (key := f"{scan}, {condition}") not in stored:
            stored[key] = np.round(
                kept(reference(options.corpus, scan), condition, method), 4
            ).tolist()
            RESULTS.write_text(json.dumps(stored, indent=1) + "\n")
        return list(stored[key])

    def row(condition: str, method: str, scans: list[str]) -> list[str]:
        by_kind = np.transpose([shares(scan, condition, method) for scan in scans])
        return [
            f"`{condition}`, {method}",
            *(" / ".join(f"{100 * s:.0f}" for s in each) for each in by_kind),
        ]

    methods = ["sinc", *["bm4d"] * options.bm4d, *options.model]
    rows = (
        row(c, method, options.scans) for c in ("paper", "noisy", "thick") for method in methods
    )
    print_table(f"Contrast kept, %: {' / '.join(options.scans)}", ["", *KINDS], rows)
    rows = (row("swoop-t2", method, [STROKE_T2]) for method in ("sinc", *options.model))
    print_table(f"Contrast kept, %: {STROKE_T2}", ["", *KINDS], rows)


if __name__ == "__main__":
    main()
