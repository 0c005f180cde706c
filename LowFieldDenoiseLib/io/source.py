"""One scan on disk: its files, and what to call it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ..errors import LowFieldError
from ..volume import Grid, Volume
from .atomic import AnyPath
from .formats import DICOM_FOLDER, WRITTEN_AS, extension_of, stem
from .loading import checked_grid, explaining_read_errors, load
from .protocol import Header, ImageError, SeriesInfo
from .registry import input_format, is_dicom


@dataclass(frozen=True)
class Source:
    """Scanners name files after the patient, so show `name` or `str(source)`, and never `path`.

    Only DICOM has a `series`. A `problem` found in a search is raised when the scan is read.
    """

    path: Path
    files: tuple[Path, ...]
    series: SeriesInfo | None = None
    problem: str = ""

    def __str__(self) -> str:
        is_safe = not self.series or self.series.has_safe_file_name or self.path not in self.files
        return str(self.path if is_safe else self.path.parent)

    @property
    def name(self) -> str:
        """Holds no folder, so it can go into a result."""
        if not self.series:
            return self.path.name
        return f"series {self.series.label} ({self.series.description})".removesuffix(" ()")

    @property
    def stem(self) -> str:
        if self.series and not self.series.has_safe_file_name:
            return f"series-{self.series.label}"
        return stem(self.path)

    @property
    def written_as(self) -> str:
        """The extension of the nearest format that can be written."""
        if self.series:
            return ".dcm" if self.series.is_multiframe else DICOM_FOLDER
        return WRITTEN_AS[extension_of(self.path)]

    def read(self, volume_index: int | None = None, *, takes_choices: bool = True) -> Volume:
        """Without `takes_choices`, no message advises an option."""
        patient = {"patient": self.series.patient} if self.series else {}
        with explaining_read_errors(self, takes_choices=takes_choices):
            return load(self._header(), str(self), volume_index, name=self.name, **patient)

    def read_grid(self) -> Grid:
        with explaining_read_errors(self):
            return checked_grid(self._header(), str(self))

    def _header(self) -> Header:
        if self.problem:
            raise LowFieldError(self.problem)
        return input_format(self.path).read_header(self.files)


def source_of(
    path: AnyPath, *, series: str | int | None = None, takes_choices: bool = True
) -> Source:
    """An image file, the DICOM series of a file, or that of a folder which `series` picks."""
    place = Path(path)
    with explaining_read_errors(place, takes_choices=takes_choices):
        place.stat()
        if is_dicom(place):
            from .dicom import series_at

            shown = place.parent if series is not None and place.is_file() else place
            with explaining_read_errors(shown, takes_choices=takes_choices):
                return Source(place, *series_at(place, series))
        if series is not None:
            raise ImageError("is not DICOM, so it has no series. Leave out --series.")
        return Source(place, input_format(place).files(place))
