"""Whether an output may go where it is told, found out before any work is done."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..errors import LowFieldError
from .atomic import AnyPath, check_writable, explaining_write_errors, real_path
from .formats import DICOM_FOLDER, DICOM_OUTPUTS, output_extension
from .loading import explaining_read_errors
from .registry import input_format, is_dicom
from .source import Source

# A folder may be replaced if it holds only our slices, and the litter of file browsers.
_REPLACEABLE = re.compile(r"(\._)?derived-\d{4}\.dcm|\.DS_Store|Thumbs\.db")


class Inputs:
    """Every file of some scans, looked up once for the checks of any number of outputs."""

    def __init__(self, scans: Iterable[AnyPath | Source]) -> None:
        self.paths: list[Path] = []
        files: list[Path] = []
        for scan in scans:
            self.paths.append(path := scan.path if isinstance(scan, Source) else Path(scan))
            # What cannot be listed cannot be read either, and reading it says why.
            with suppress(LowFieldError), explaining_read_errors(path):
                files += scan.files if isinstance(scan, Source) else input_format(path).files(path)
        self.places = set(map(real_path, self.paths))
        held = self.places.union(map(real_path, files))
        holders = {folder for file in held for folder in file.parents}
        self._identities = set(map(_identity, held | holders)) - {None}

    @classmethod
    def of(cls, given: AnyInputs) -> Inputs:
        return given if isinstance(given, Inputs) else cls(given)

    def protect_from(self, target: Path) -> None:
        if _identity(target) in self._identities:
            raise LowFieldError(
                f"{target} is, or holds, an input, and an input is never overwritten. "
                "Choose another name for the output."
            )


AnyInputs = Inputs | Iterable[AnyPath | Source]


def check_destination(path: AnyPath, *, overwrite: bool, inputs: AnyInputs = ()) -> None:
    """Refuses what `write` would refuse, and any output that would harm one of `inputs`."""
    target, inputs = Path(path), Inputs.of(inputs)
    inputs.protect_from(target)
    with explaining_write_errors(target):
        extension = output_extension(path)
        if extension in DICOM_OUTPUTS and inputs.paths and not any(map(is_dicom, inputs.paths)):
            raise needs_dicom_source(target)
        if extension in DICOM_OUTPUTS and not inputs.places.isdisjoint(real_path(target).parents):
            raise LowFieldError(
                f"{target} is inside the input's DICOM folder, where the two series would mix. "
                "Choose a place outside it."
            )
        if extension == DICOM_FOLDER and target.exists() and not _is_replaceable(target):
            raise LowFieldError(
                f"{target} already exists and holds other data. "
                "Name a new or empty folder for the DICOM series."
            )
    (check_writable if extension == DICOM_FOLDER else check_place)(target, overwrite=overwrite)


def check_place(path: AnyPath, *, overwrite: bool, inputs: AnyInputs = ()) -> None:
    """The same checks for a file that is not a volume, such as a figure."""
    target = Path(path)
    Inputs.of(inputs).protect_from(target)
    with explaining_write_errors(target):
        if target.exists() and not target.is_file():
            raise LowFieldError(f"{target} is a folder or a device. Name a file to write.")
    check_writable(target, overwrite=overwrite)


def needs_dicom_source(target: Path) -> LowFieldError:
    return LowFieldError(
        f"Cannot write {target} as DICOM: only a scan read from DICOM has a patient and study "
        "to join. Name a file that ends in .nii.gz or .nrrd."
    )


def _is_replaceable(folder: Path) -> bool:
    """A series replaces its whole folder, so even --overwrite must not aim it at other files."""
    return folder.is_dir() and all(_REPLACEABLE.fullmatch(file.name) for file in folder.iterdir())


def _identity(path: Path) -> tuple[int, int] | None:
    """The same under any link, spelling or letter case."""
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None
