"""NRRD, as one file or as a .nhdr header with its voxels beside it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..volume import LPS_TO_RAS, Volume
from . import itk_reader
from .protocol import DAMAGED, WITHOUT_GEOMETRY, Header, ImageError
from .voxel_block import open_to_write, write_block

_UNIT_MM = {
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
    **dict.fromkeys(("um", "\u00b5m", "\u03bcm", "micron", "micrometer", "micrometre"), 0.001),
}


def files(path: Path) -> tuple[Path, ...]:
    return itk_reader.with_voxel_files(path, _fields(path).get("datafile", ""))


def read_header(files: Sequence[Path]) -> Header:
    fields = _fields(files[0])
    if "sizes" not in fields:
        raise ImageError(DAMAGED)
    if "spacedirections" not in fields and "spacings" not in fields:
        raise ImageError(WITHOUT_GEOMETRY)
    text = _tidied(*files) if len(files) == 2 else None
    units = re.findall(r'"([^"]+)"', fields.get("spaceunits", fields.get("units", "")))[:3]
    scales = {_UNIT_MM.get(unit.lower().removesuffix("s"), 0.0) for unit in units} or {1.0}
    if len(scales) > 1 or 0.0 in scales:
        raise ImageError(f"is measured in {', '.join(units)}. Save it in millimetres.")
    return itk_reader.read_header(files[0], "NrrdImageIO", unit_mm=scales.pop(), text=text)


def write(volume: Volume, path: Path, extension: str, note: str) -> None:
    # Not with SimpleITK or pynrrd, which take four and ten times as long.
    columns = (LPS_TO_RAS @ volume.ijk_to_ras)[:3].T.tolist()
    *directions, origin = (f"({','.join(map(repr, column))})" for column in columns)
    header = (
        "NRRD0004\n"
        "type: float\n"
        "dimension: 3\n"
        "space: left-posterior-superior\n"
        f"sizes: {' '.join(map(str, volume.voxels.shape))}\n"
        f"space directions: {' '.join(directions)}\n"
        "kinds: domain domain domain\n"
        "endian: little\n"
        "encoding: gzip\n"
        f"space origin: {origin}\n"
        f"provenance:={note}\n\n"
    )
    with open_to_write(path, zipped=True, plain_start=header) as stream:
        write_block(stream, volume.voxels)


def read_note(path: Path) -> str:
    return _fields(path).get("provenance", "")


def _tidied(path: Path, voxel_file: Path) -> str | None:
    """A detached header without the stray blanks of hand editing, or None if it has none."""
    text = os.fsdecode(path.read_bytes())
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if text == "\n".join([*lines, ""]):
        return None
    kept = [line for line in lines if not re.match("data ?file:", line, re.IGNORECASE)]
    return "\n".join([*kept, f"data file: {voxel_file.absolute()}", ""])


def _fields(path: Path) -> Mapping[str, str]:
    return itk_reader.text_fields(path, ":", end="\n\n")
