"""Reading the descriptions of older formats. `weights.py` does the same for their weights."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from .card import TrainedRanges

# What each `scanner` of a format 1 recipe simulated. Today's presets may change; these may not.
_FORMAT_1_RANGES = {
    scanner: TrainedRanges(in_plane_mm, slice_mm, lowest_snr, sessions=False)
    for scanners, in_plane_mm, slice_mm, lowest_snr in [
        (["any"], (1, 3), (1, 8), 3),
        (["paper"], (1.5, 1.5), (1.5, 1.5), 10),
        (["noisy"], (1.5, 1.5), (1.5, 1.5), 5),
        (["thick", "thick-coronal", "thick-sagittal"], (1.6, 1.6), (5, 5), 15),
        (["swoop-t1", "swoop-flair"], (1.6, 1.6), (5, 5), 15),
        (["swoop-t2"], (1.5, 1.5), (5, 5), 15),
        (["swoop-t1-isotropic", "swoop-t2-isotropic"], (2.3, 2.3), (2.3, 2.3), 15),
        # From the zero-filled voxel, which the header gives, to the acquired one.
        (["55mt-t1"], (1, 2), (5, 10), 20),
        (["55mt-t2"], (1, 2), (5, 10), 14),
        (["55mt-flair"], (1, 2.2), (5, 10), 13),
    ]
    for scanner in scanners
}
_FORMAT_1_KINDS = {"dae": ("unet", "paired"), "cyclegan": ("resnet", "cycle")}


def migrate_description(stored: dict[str, Any]) -> dict[str, Any]:
    """Today's keys. `format_version` stays, since the folder's other files are still of it."""
    if stored["format_version"] > 1:
        return stored
    network, objective = _FORMAT_1_KINDS[stored["kind"]]
    kept = stored.get("lesion_test")
    return stored | {
        "architecture": {"network": network, **stored["architecture"]},
        "objective": objective,
        "trained_ranges": asdict(_FORMAT_1_RANGES[stored["training"]["recipe"]["scanner"]]),
        "lesion_tests": [{"voxel_mm": [1.5] * 3, "snr": 10, "contrast_kept": kept}] if kept else [],
        "inputs": ["image", "conditions", "slice_phase"],
        "precision": "float32",
        "alignment_voxels": 4,
    }
