"""The name that each scan of a tree gets in a copy of that tree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from .formats import DICOM_FOLDER, extension_of
from .source import Source


def mirrored_names(root: Path, scans: Sequence[Source]) -> dict[Source, str]:
    """Keeps each scan's place under `root`, name and format, as far as that can be written.

    The name of a folder of DICOM slices ends in a slash.
    """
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
    return {scan: name_of(scan, whole=uses[name_of(scan).casefold()] > 1) for scan in scans}
