"""Any supported file, DICOM folder or other package's image, as a volume."""

from __future__ import annotations

import os
from typing import Any, TypeAlias

from ..volume import Grid, Volume
from .atomic import AnyPath
from .foreign import converted
from .source import Source, source_of

# Also an image of nibabel, SimpleITK or MONAI, whose types cannot be named without importing them.
Image: TypeAlias = Volume | Source | AnyPath | Any


def read(
    path: AnyPath, *, series: str | int | None = None, volume_index: int | None = None
) -> Volume:
    """Reads an image file, a DICOM folder, or the DICOM series that one file belongs to.

    `series` picks among a folder's DICOM series by number, description or UID. `volume_index`,
    counted from 0, picks among the time points or echoes of a 4D image.
    """
    return source_of(path, series=series).read(volume_index)


def read_grid(path: AnyPath) -> Grid:
    """Where an image's voxels lie, from its header alone."""
    return source_of(path, takes_choices=False).read_grid()


def as_volume(image: Image) -> Volume:
    """From a path, a nibabel or SimpleITK image or a MONAI MetaTensor that holds one volume."""
    if isinstance(image, str | os.PathLike):
        image = source_of(image, takes_choices=False)
    if isinstance(image, Source):
        return image.read(takes_choices=False)
    return image if isinstance(image, Volume) else converted(image)
