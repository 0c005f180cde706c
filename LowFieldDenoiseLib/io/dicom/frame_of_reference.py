"""A frame of reference promises a viewer that series which share it overlay as they are."""

from __future__ import annotations

from pathlib import Path

from pydicom import uid

from ...volume import UNMOVED_CORNERS, Volume
from ..protocol import ImageError
from .stack import read_header


def lies_on_source(volume: Volume) -> bool:
    """Whether the anatomy is where the volume's DICOM files say."""
    if UNMOVED_CORNERS in volume.metadata:
        return volume.grid.fills(volume.metadata[UNMOVED_CORNERS])
    # Another program read the files, and may have moved the scan or closed a gap in it.
    files = [Path(file) for file in dict.fromkeys(volume.metadata.get("dicom_files", ()))]
    try:
        return bool(files) and volume.grid.fills(read_header(files).grid.corners_ras)
    except ImageError:
        return False


def own_frame_uid(volume: Volume, source_series_uid: str) -> str:
    """Not random, so that a moved result and its maps still overlay one another."""
    corners_ras = sorted((volume.grid.corners_ras.round(2) + 0.0).tolist())
    return uid.generate_uid(entropy_srcs=[source_series_uid, str(corners_ras)])
