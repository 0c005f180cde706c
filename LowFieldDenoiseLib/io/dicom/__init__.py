"""DICOM in and out. No message from here quotes a patient's details or a slice's file name."""

from __future__ import annotations

from pathlib import Path

from ...volume import Volume
from ..formats import DICOM_FOLDER
from ..quiet import quiet_python
from . import classic, enhanced
from .derived import derive
from .instance import read_dataset
from .series import files, series_among, series_at
from .stack import read_header

__all__ = ["files", "read_header", "read_note", "series_among", "series_at", "write"]


def write(volume: Volume, path: Path, extension: str, note: str) -> None:
    with quiet_python():
        (classic if extension == DICOM_FOLDER else enhanced).write(derive(volume, note), path)


def read_note(path: Path) -> str:
    with quiet_python():
        file = min(path.glob("[!.]*")) if path.is_dir() else path
        return str(read_dataset(file).get("ImageComments", ""))
