"""The scans in a folder tree."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..errors import LowFieldError
from . import bids
from .atomic import AnyPath, real_path
from .dicom_signature import may_be_dicom
from .formats import extension_of, is_lone_img
from .protocol import SeriesInfo
from .source import Source, source_of
from .walking import walk


def find_scans(folder: AnyPath, *, exclude: Sequence[AnyPath] = ()) -> list[Source]:
    """The scans under `folder`, in name order, leaving out the `exclude` folders.

    Of a BIDS dataset only the anatomical scans count, and of DICOM only MR magnitude series, if
    there are any. What looks like a scan but is unreadable is listed, so that reading says why.
    """
    root = Path(folder)
    if not root.is_dir():
        raise LowFieldError(f"{root} is not a folder. Check the path.")
    excluded = set(map(real_path, exclude))
    scans: list[Source] = []
    passed_over: list[Source] = []
    for place, files in walk(root, lambda sub: real_path(sub) in excluded or bids.is_aside(sub)):
        if files is None:
            scans.append(_deferring_errors(place))
            continue
        dicom_files = set(filter(may_be_dicom, files))
        scans += [_deferring_errors(f) for f in files if f not in dicom_files and _is_scan(f)]
        if dicom_files:
            from .dicom import series_among

            for members, series, is_scan in series_among(sorted(dicom_files)):
                (scans if is_scan else passed_over).append(Source(members[0], members, series))
    return sorted(scans or passed_over, key=lambda scan: scan.path)


def _is_scan(file: Path) -> bool:
    """A pair counts once, by its header."""
    if extension_of(file).startswith(".img"):
        return is_lone_img(file)
    is_segmentation = file.name.lower().endswith(".seg.nrrd")
    return bool(extension_of(file)) and not is_segmentation and not bids.is_other_data(file)


def _deferring_errors(path: Path) -> Source:
    try:
        return source_of(path)
    except LowFieldError as error:
        if extension_of(path):
            return Source(path, (path,), problem=str(error))
        return Source(path, (), SeriesInfo(), str(error))
