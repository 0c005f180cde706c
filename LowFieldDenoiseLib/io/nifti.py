"""NIfTI-1, NIfTI-2 and Analyze, as one file or as a .hdr and .img pair."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from ..volume import Array, Grid, Volume
from . import nifti_placement as placement
from .formats import extension_of, partner, stem
from .protocol import DAMAGED, FLAT, HALF_A_PAIR, IN_COLOUR, WITHOUT_GEOMETRY, Header, ImageError
from .quiet import quiet_python
from .shear import without_shear
from .voxel_block import open_to_read, open_to_write, read_block, read_start, write_block

_COMMENT = 6


def files(path: Path) -> tuple[Path, ...]:
    """The header comes first, and the voxels last."""
    if extension_of(path).startswith(".nii"):
        return (path,)
    wanted = ".img" if extension_of(path).startswith(".hdr") else ".hdr"
    if (other := partner(path, wanted)) is None:
        raise ImageError(HALF_A_PAIR.format(stem(path) + wanted))
    header_file, voxel_file = (path, other) if wanted == ".img" else (other, path)
    return header_file, *filter(None, [partner(path, ".mat")]), voxel_file


def read_header(files: Sequence[Path]) -> Header:
    header = _parse(files[0])
    shape, dtype = tuple(map(int, header.get_data_shape())), header.get_data_dtype()
    if dtype.names:
        raise ImageError(IN_COLOUR)
    if len(shape) < 3:
        raise ImageError(FLAT)
    ijk_to_ras, forms = _locate(header, files)
    offset = max(header.get_data_offset(), header.single_vox_offset if len(files) == 1 else 0)

    def load(volume_index: int) -> Array:
        voxels = read_block(files[-1], offset, dtype, shape[:3], volume_index)
        slope, intercept = header.get_slope_inter()
        voxels *= slope or 1
        voxels += intercept or 0
        return voxels

    grid = Grid(shape[:3], ijk_to_ras)
    return Header(grid, math.prod(shape[3:]), load, lambda _: {"nifti_forms": forms})


def write(volume: Volume, path: Path, extension: str, note: str) -> None:
    source_forms = volume.metadata.get("nifti_forms", {})
    # A source with only an sform may have been sheared already, and then its grid is kept.
    if list(source_forms) != ["sform"]:
        volume = without_shear(volume)
    header: Any = nibabel.Nifti1Header(endianness="<")
    header.set_data_shape(volume.voxels.shape)
    header.set_data_dtype(np.float32)
    header.set_xyzt_units("mm")
    for name, (code, form) in placement.output_forms(source_forms, volume.ijk_to_ras).items():
        (header.set_qform if name == "qform" else header.set_sform)(form)
        header[f"{name}_code"] = code
    header.set_zooms(volume.spacing_mm)
    header["descrip"] = volume.metadata.get("processing", "").encode("ascii", "replace")[:79]
    if note:
        header.extensions.append(nibabel.nifti1.Nifti1Extension(_COMMENT, note.encode()))
    with open_to_write(path, zipped=extension == ".nii.gz") as stream:
        header.write_to(stream)
        write_block(stream, volume.voxels)


def read_note(path: Path) -> str:
    with open_to_read(path) as stream, quiet_python():
        header: Any = nibabel.Nifti1Header.from_fileobj(stream, check=False)
    comments = [each.get_content() for each in header.extensions if each.get_code() == _COMMENT]
    return b"\n".join([header["descrip"].item(), *comments]).decode("ascii", "replace")


def _parse(file: Path) -> Any:
    start = read_start(file, nibabel.Nifti2Header.sizeof_hdr)
    kinds: list[Any] = [nibabel.Nifti1Header, nibabel.Nifti2Header, nibabel.Spm2AnalyzeHeader]
    for kind in kinds:
        if kind.may_contain_header(start):
            # nibabel's own check would replace a missing spacing with 1 mm.
            return kind(start[: kind.sizeof_hdr], check=False)
    raise ImageError(DAMAGED)


def _locate(header: Any, files: Sequence[Path]) -> tuple[Array, placement.Forms]:
    spacing_mm = placement.stated_spacing_mm(header)
    is_nifti = isinstance(header, nibabel.Nifti1Header)
    forms = placement.stated_forms(header) if is_nifti else {}
    if not forms:
        claims_a_form = is_nifti and max(header["qform_code"], header["sform_code"]) > 0
        if claims_a_form or not (np.isfinite(spacing_mm) & (spacing_mm > 0)).all():
            raise ImageError(WITHOUT_GEOMETRY)
        assumed = (
            nibabel.volumeutils.shape_zoom_affine(header.get_data_shape()[:3], spacing_mm)
            if is_nifti
            else _spm_placement(files[0], files[-1])
        )
        forms = placement.unoriented_forms(spacing_mm, assumed)
    # Slicer mirrors an axis whose spacing is negative, whatever the forms say.
    mirror = np.diag([*np.where(header["pixdim"][1:4] < 0, -1, 1), 1])
    ijk_to_ras = placement.slicer_placement(forms, spacing_mm) @ mirror
    return ijk_to_ras, placement.relative_forms(forms, ijk_to_ras)


def _spm_placement(header_file: Path, voxel_file: Path) -> Array:
    """SPM keeps an origin in the Analyze header, or a whole matrix in a .mat file beside it."""
    matrix_file = header_file.with_name(f"{stem(header_file)}.mat")
    files = {"header": header_file, "image": voxel_file, "mat": matrix_file}
    kind: Any = nibabel.Spm2AnalyzeImage
    with quiet_python():
        file_map = kind.make_file_map({role: str(file) for role, file in files.items()})
        return np.asarray(kind.from_file_map(file_map).affine)
