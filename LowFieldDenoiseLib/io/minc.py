"""MINC 1 and 2."""

from __future__ import annotations

import math
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from ..volume import Array, Grid
from .protocol import FLAT, Header, ImageError
from .quiet import quiet_python
from .voxel_block import read_start

_HDF5_MAGIC = b"\x89HDF"


def files(path: Path) -> tuple[Path, ...]:
    return (path,)


def read_header(files: Sequence[Path]) -> Header:
    is_minc2 = read_start(files[0], len(_HDF5_MAGIC)) == _HDF5_MAGIC
    if is_minc2 and find_spec("h5py") is None:
        raise ImageError(
            "is MINC 2, which needs the h5py package. Install it, or convert to NIfTI."
        )
    kind: Any = nibabel.Minc2Image if is_minc2 else nibabel.Minc1Image
    with quiet_python():
        image = kind.from_file_map(kind.make_file_map({"image": str(files[0])}))
    if len(image.shape) < 3:
        raise ImageError(FLAT)
    # MINC puts time before the spatial axes.
    series_shape, shape = image.shape[:-3], image.shape[-3:]

    def load(volume_index: int) -> Array:
        index = np.unravel_index(volume_index, series_shape) if series_shape else ()
        with quiet_python():
            return np.asarray(image.dataobj[tuple(int(position) for position in index)])

    return Header(Grid(tuple(shape), image.affine), math.prod(series_shape), load)
