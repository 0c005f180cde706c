"""FreeSurfer's MGH and MGZ."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from ..volume import Grid, Volume
from .protocol import DAMAGED, WITHOUT_GEOMETRY, Header, ImageError
from .voxel_block import open_to_read, open_to_write, read_block, read_start

_mgh: Any = nibabel.freesurfer.mghformat
# After the voxels, FreeSurfer lists the commands that made them, each with this tag and its length.
_COMMAND_TAG = 3


def files(path: Path) -> tuple[Path, ...]:
    return (path,)


def read_header(files: Sequence[Path]) -> Header:
    start = read_start(files[0], _mgh.header_dtype.itemsize)
    stated = np.frombuffer(start, _mgh.header_dtype)[0]
    if stated["version"] != 1:
        raise ImageError(DAMAGED)
    if stated["goodRASFlag"] <= 0:
        raise ImageError(WITHOUT_GEOMETRY)
    header = _mgh.MGHHeader(start, check=False)
    *shape, volume_count = map(int, stated["dims"])
    load = partial(read_block, files[0], _mgh.DATA_OFFSET, header.get_data_dtype(), shape)
    return Header(Grid(tuple(shape), header.get_affine().astype(float)), volume_count, load)


def write(volume: Volume, path: Path, extension: str, note: str) -> None:
    with open_to_write(path, zipped=extension == ".mgz") as stream:
        _mgh.MGHImage(volume.voxels, volume.ijk_to_ras).to_stream(stream)
        if note:
            stream.write(struct.pack(">iq", _COMMAND_TAG, len(note) + 1) + note.encode() + b"\0")


def read_note(path: Path) -> str:
    with open_to_read(path) as stream:
        _mgh.MGHHeader.from_fileobj(stream, check=False)
        return str(stream.read().decode("ascii", "replace"))
