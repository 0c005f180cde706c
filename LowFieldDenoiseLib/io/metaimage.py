"""MetaImage, as one .mha file or as a .mhd header with its voxels beside it."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..volume import LPS_TO_RAS, Array, Volume
from . import itk_reader
from .protocol import DAMAGED, WITHOUT_GEOMETRY, Header, ImageError
from .voxel_block import open_to_write, write_block

_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


def files(path: Path) -> tuple[Path, ...]:
    return itk_reader.with_voxel_files(path, _fields(path).get("elementdatafile", ""))


def read_header(files: Sequence[Path]) -> Header:
    fields = _fields(files[0])
    if "dimsize" not in fields:
        raise ImageError(DAMAGED)
    if "elementspacing" not in fields and "elementsize" not in fields:
        raise ImageError(WITHOUT_GEOMETRY)
    header = itk_reader.read_header(files[0], "MetaImageIO")

    def load(volume_index: int) -> Array:
        voxels = header.load(volume_index)
        # ITK returns whatever it got when decompression fails, or in old versions the data ends.
        stored = [file.read_bytes() for file in files[1:]] or [
            re.split(rb"(?i)ElementDataFile\s*=.*\n", files[0].read_bytes(), maxsplit=1)[1]
        ]
        if fields.get("compresseddata", "").lower().startswith(("t", "1")):
            stored = [zlib.decompress(part, _ZLIB_OR_GZIP) for part in stored]
        if sum(map(len, stored)) < voxels.nbytes * header.volume_count:
            raise ImageError(DAMAGED)
        return voxels

    return replace(header, load=load)


def write(volume: Volume, path: Path, extension: str, note: str) -> None:
    # Not with SimpleITK, whose import takes ten times as long as this.
    ijk_to_lps = LPS_TO_RAS @ volume.ijk_to_ras
    header = (
        "ObjectType = Image\n"
        "NDims = 3\n"
        "BinaryData = True\n"
        "BinaryDataByteOrderMSB = False\n"
        f"TransformMatrix = {_numbers((ijk_to_lps[:3, :3] / volume.spacing_mm).T)}\n"
        f"Offset = {_numbers(ijk_to_lps[:3, 3])}\n"
        f"ElementSpacing = {_numbers(volume.spacing_mm)}\n"
        f"DimSize = {' '.join(map(str, volume.voxels.shape))}\n"
        f"Provenance = {note or 'none'}\n"
        "ElementType = MET_FLOAT\n"
        "ElementDataFile = LOCAL\n"
    )
    with open_to_write(path, zipped=False, plain_start=header) as stream:
        write_block(stream, volume.voxels)


def read_note(path: Path) -> str:
    return _fields(path).get("provenance", "")


def _numbers(values: Array) -> str:
    return " ".join(map(repr, values.ravel().tolist()))


def _fields(path: Path) -> Mapping[str, str]:
    return itk_reader.text_fields(path, "=", end="ElementDataFile.*")
