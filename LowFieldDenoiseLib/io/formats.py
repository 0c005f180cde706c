"""What a file's name says about its format."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import LowFieldError
from .atomic import AnyPath

# A header with its voxels in a second file cannot be written atomically.
WRITTEN_AS = {
    **dict.fromkeys((".hdr", ".hdr.gz", ".img", ".img.gz", ".mnc", ".mnc.gz"), ".nii.gz"),
    **{same: same for same in (".nii.gz", ".nii", ".nrrd", ".mha", ".mgz", ".mgh", ".dcm")},
    ".nhdr": ".nrrd",
    ".mhd": ".mha",
}
DICOM_FOLDER = ""
DICOM_OUTPUTS = (".dcm", DICOM_FOLDER)


def extension_of(path: Path) -> str:
    """In lower case and with both its parts. Empty if it is no image's."""
    return next((known for known in WRITTEN_AS if path.name.lower().endswith(known)), "")


def stem(path: Path) -> str:
    return path.name[: len(path.name) - len(extension_of(path))]


def output_extension(path: AnyPath) -> str:
    target, writable = Path(path), dict.fromkeys(WRITTEN_AS.values())
    if os.fspath(path).endswith(("/", os.sep)):
        return DICOM_FOLDER
    if extension_of(target) in writable:
        return extension_of(target)
    if not any(letter.isalpha() for letter in target.suffix) or target.is_dir():
        return DICOM_FOLDER
    raise LowFieldError(
        f"Cannot write {target}: its name must end in one of {', '.join(writable)}."
    )


def names_dicom_folder(path: AnyPath) -> bool:
    return output_extension(path) == DICOM_FOLDER


def partner(path: Path, extension: str) -> Path | None:
    """The file beside `path` with the same stem and `extension`, in any case, zipped or not."""
    name = stem(path)
    siblings = (file for file in sorted(path.parent.iterdir()) if file.name.startswith(name))
    endings = extension, f"{extension}.gz"
    return next((file for file in siblings if file.name[len(name) :].lower() in endings), None)


def is_lone_img(path: Path) -> bool:
    return extension_of(path).startswith(".img") and partner(path, ".hdr") is None
