"""A volume, as the file or DICOM folder that a path names."""

from __future__ import annotations

from pathlib import Path

from ..volume import Volume
from .atomic import AnyPath, atomic_file
from .destination import check_dicom_destination, refuse_input
from .formats import DICOM_OUTPUTS, output_extension
from .provenance import note_of
from .reading import Image, as_volume
from .registry import format_for


def write(volume: Image, path: AnyPath, *, overwrite: bool = False) -> None:
    """Writes atomically, in the format that the extension names.

    A volume that came from DICOM can also go to a `.dcm` file (enhanced multi-frame) or to a
    folder (one file a slice), as a new series of the same study.
    """
    target, extension, volume = Path(path), output_extension(path), as_volume(volume)
    if extension in DICOM_OUTPUTS:
        files = volume.metadata.get("dicom_files", ())
        refuse_input(target, [*files, *volume.metadata.get("other_dicom_files", ())])
        check_dicom_destination(target, extension, from_dicom=bool(files))
    with atomic_file(target, overwrite=overwrite) as partial:
        format_for(extension).write(volume, partial, extension, note_of(volume))


def keeps_frame_of_reference(volume: Volume) -> bool:
    """Whether a viewer will lay this volume, written as DICOM, over its source."""
    from .dicom.frame_of_reference import file_in_same_frame

    return file_in_same_frame(volume) is not None
