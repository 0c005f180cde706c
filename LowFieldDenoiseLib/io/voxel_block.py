"""Voxels stored as one block, first index fastest, with or without gzip."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip

from ..volume import Array
from .protocol import DAMAGED, ImageError

_MAGIC = b"\x1f\x8b\x08"
_MOST_DEFLATE_SHRINKS = 1032
_CHUNK_BYTES = 1 << 20


def open_to_read(path: Path) -> Any:
    """Goes by content, since browsers unzip a download and leave its name alone."""
    with path.open("rb") as stream:
        return igzip.open(path) if stream.read(len(_MAGIC)) == _MAGIC else path.open("rb")


def read_start(path: Path, byte_count: int) -> bytes:
    with open_to_read(path) as stream:
        return bytes(stream.read(byte_count))


def read_block(
    path: Path, offset: int, dtype: np.dtype[Any], shape: Sequence[int], volume_index: int
) -> Array:
    byte_count = math.prod(shape) * dtype.itemsize
    start = offset + volume_index * byte_count
    with open_to_read(path) as stream:
        zipped = isinstance(stream, igzip.IGzipFile)
        if start + byte_count > path.stat().st_size * (_MOST_DEFLATE_SHRINKS if zipped else 1):
            raise ImageError(DAMAGED)
        stream.seek(start)
        voxels = np.empty(math.prod(shape), dtype)
        # Asked for all at once, gzip would build the whole block in a second place.
        chunks = np.array_split(voxels.view(np.uint8), 1 + byte_count // _CHUNK_BYTES)
        if sum(map(stream.readinto, chunks)) != byte_count:
            raise ImageError(DAMAGED)
        # gzip checks its checksum only on reaching the end.
        while zipped and stream.read(_CHUNK_BYTES):
            pass
    return voxels.reshape(shape, order="F").astype(np.result_type(dtype, np.float32), copy=False)


@contextmanager
def open_to_write(path: Path, *, zipped: bool, plain_start: str = "") -> Iterator[Any]:
    with path.open("wb") as file:
        file.write(plain_start.encode())
        # Without a name or a time, the same volume gives the same bytes.
        with igzip.IGzipFile("", "wb", 1, file, mtime=0) if zipped else nullcontext(file) as stream:
            yield stream


def write_block(stream: Any, voxels: Array) -> None:
    stream.writelines(plane.astype("<f4", copy=False).tobytes() for plane in voxels.T)
