"""A volume, as the file or DICOM folder that a path names."""

from __future__ import annotations

from pathlib import Path

from ..volume import Volume
from .atomic import AnyPath, atomic_file
from .destination import check_destination, needs_dicom_source
from .formats import DICOM_OUTPUTS, output_extension
from .provenance import note_of
from .reading import Image, as_volume
from .registry import format_for
from .source import Source


def write(volume: Image, path: AnyPath, *, overwrite: bool = False) -> None:
    """Writes atomically, in the format that the extension names.

    A volume that came from DICOM can also go to a `.dcm` file (enhanced multi-frame) or to a
    folder (one file a slice), as a new series of the same study.
    """
    target, extension, volume = Path(path), output_extension(path), as_volume(volume)
    if extension in DICOM_OUTPUTS:
        if not volume.metadata.get("dicom_files"):
            raise needs_dicom_source(target)
        files = *volume.metadata["dicom_files"], *volume.metadata.get("other_dicom_files", ())
        inputs = [Source(file, (file,)) for file in map(Path, files)]
        check_destination(path, overwrite=overwrite, inputs=inputs)
    with atomic_file(target, overwrite=overwrite) as partial:
        format_for(extension).write(volume, partial, extension, note_of(volume))


def keeps_frame_of_reference(volume: Volume) -> bool:
    """Whether a viewer will lay this volume, written as DICOM, over its source."""
    from .dicom.frame_of_reference import file_in_same_frame

    return file_in_same_frame(volume) is not None
