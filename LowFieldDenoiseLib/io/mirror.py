"""The name that each scan of a tree gets in a copy of that tree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .formats import DICOM_FOLDER, extension_of
from .source import Source


@dataclass(frozen=True)
class MirroredScan:
    """`name` is relative to the tree's root, and ends in a slash for a folder of DICOM slices."""

    source: Source
    name: str


def mirror(root: Path, scans: Sequence[Source]) -> list[MirroredScan]:
    """Keeps each scan's place, name and format, as far as that format can be written."""
    scans_under = Counter(folder for scan in scans for folder in scan.path.parents)

    def name_of(scan: Source, *, whole: bool = False) -> str:
        folder = scan.path.parent if scan.path in scan.files else scan.path
        if scan.written_as == DICOM_FOLDER:
            is_alone = folder != root and scans_under[folder] <= 1
            return f"{(folder if is_alone else folder / scan.stem).relative_to(root).as_posix()}/"
        name = scan.stem + scan.written_as
        if str(scan) == str(scan.path):
            if extension_of(scan.path) == scan.written_as:
                name = scan.path.name
            elif whole:
                name = scan.path.name + scan.written_as
        return (folder / name).relative_to(root).as_posix()

    # brain.mnc beside brain.nii.gz must not take its name.
    uses = Counter(name_of(scan).casefold() for scan in scans)
    return [
        MirroredScan(scan, name_of(scan, whole=uses[name_of(scan).casefold()] > 1))
        for scan in scans
    ]
