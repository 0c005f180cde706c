"""Which module handles which format."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

from .dicom_signature import may_be_dicom
from .formats import DICOM_OUTPUTS, extension_of
from .protocol import Format, OutputFormat

if TYPE_CHECKING:
    from . import dicom, metaimage, mgh, minc, nifti, nrrd

    # Has the type checker hold each module to its protocol.
    _READ: tuple[Format, ...] = (minc,)
    _WRITTEN: tuple[OutputFormat, ...] = (dicom, metaimage, mgh, nifti, nrrd)

_MODULES = {
    **dict.fromkeys(DICOM_OUTPUTS, "dicom"),
    **dict.fromkeys((".mha", ".mhd"), "metaimage"),
    **dict.fromkeys((".mgh", ".mgz"), "mgh"),
    **dict.fromkeys((".mnc",), "minc"),
    **dict.fromkeys((".nii", ".hdr", ".img"), "nifti"),
    **dict.fromkeys((".nrrd", ".nhdr"), "nrrd"),
}


def is_dicom(path: Path) -> bool:
    """DICOM files go by any name, so whatever is not another format is tried as DICOM."""
    return not extension_of(path) or path.is_dir() or may_be_dicom(path)


def input_format(path: Path) -> Format:
    return format_for(".dcm" if is_dicom(path) else extension_of(path))


def format_for(extension: str) -> OutputFormat:
    module = import_module(f".{_MODULES[extension.removesuffix('.gz')]}", __package__)
    return cast(OutputFormat, module)
