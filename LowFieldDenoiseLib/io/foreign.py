"""The images of other packages. None of those is imported until one of its images is given."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..errors import LowFieldError
from ..volume import LPS_TO_RAS, Array, Grid, Volume
from . import itk_reader
from .loading import explaining_read_errors, load
from .protocol import FLAT, IN_COLOUR, WITHOUT_GEOMETRY, Header, ImageError


def converted(image: Any) -> Volume:
    classes = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(image).__mro__}
    for (package, name), header_of in {
        ("nibabel", "SpatialImage"): _from_nibabel,
        ("SimpleITK", "Image"): _from_simpleitk,
        ("monai", "MetaTensor"): _from_monai,
    }.items():
        if (package, name) in classes:
            with explaining_read_errors(shown := f"The {package} image"):
                return load(header_of(image), shown)
    raise LowFieldError(
        f"This {type(image).__name__} does not say where its voxels lie. Give a path, a nibabel or "
        "SimpleITK image, a MetaTensor, or Volume(voxels, ijk_to_ras)."
    )


def _from_nibabel(image: Any) -> Header:
    from .nifti_placement import to_millimetres

    if image.affine is None:
        raise ImageError(WITHOUT_GEOMETRY)
    if image.get_data_dtype().names:
        raise ImageError(IN_COLOUR)
    return _sole_volume(image.dataobj, to_millimetres(image.header) @ image.affine)


def _from_simpleitk(image: Any) -> Header:
    return itk_reader.header_of(image, image.GetNumberOfComponentsPerPixel(), lambda: image)


def _from_monai(image: Any) -> Header:
    tensor = image.as_tensor().detach().cpu()
    voxels = (tensor.abs() if tensor.is_complex() else tensor).float().numpy()
    # Batch and channel come first, unless the image is still as its file had it.
    stored_shape = tuple(np.ravel(image.meta.get("spatial_shape", ())))
    if len(stored_shape) == 2 or voxels.ndim < 3 or (voxels.ndim == 3 and len(voxels) == 1):
        raise ImageError(FLAT)
    if voxels.shape[:3] != stored_shape:
        voxels = np.moveaxis(voxels, (-3, -2, -1), (0, 1, 2))
    ijk_to_world = image.affine.cpu().numpy().reshape(-1, 4, 4)[0]
    is_lps = "LPS" in str(image.meta.get("space"))
    return _sole_volume(voxels, LPS_TO_RAS @ ijk_to_world if is_lps else ijk_to_world)


def _sole_volume(voxels: Any, ijk_to_ras: Array) -> Header:
    """Further axes are counted, so that more than one volume is refused."""
    shape = voxels.shape[:3]
    if len(shape) < 3:
        raise ImageError(FLAT)
    count = math.prod(voxels.shape[3:])
    return Header(Grid(shape, ijk_to_ras), count, lambda _: np.array(voxels[...]).reshape(shape))
