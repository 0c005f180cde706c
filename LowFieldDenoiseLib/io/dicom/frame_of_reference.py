"""A frame of reference promises a viewer that series which share it overlay as they are."""

from __future__ import annotations

from pathlib import Path

from ...volume import UNMOVED_CORNERS, Volume
from ..protocol import ImageError
from .stack import read_header


def file_in_same_frame(volume: Volume) -> Path | None:
    """A DICOM file that shows the anatomy where the volume does: its source, unless it has moved.

    A volume that was aligned to another series names that one in `frame_dicom_files`.
    """
    aligned_to = volume.metadata.get("frame_dicom_files")
    files = [Path(file) for file in aligned_to or volume.metadata.get("dicom_files", ())]
    corners_ras = None if aligned_to else volume.metadata.get(UNMOVED_CORNERS)
    if files and corners_ras is None:
        # Another program may have read the files, and moved the scan or closed a gap in it.
        try:
            corners_ras = read_header(files).grid.corners_ras
        except (ImageError, OSError):
            return None
    return files[0] if files and volume.grid.fills(corners_ras) else None
