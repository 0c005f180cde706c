"""What each format's module provides, and how it refuses a file."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ..volume import Array, Grid, Volume

PRODUCT = "LowFieldDenoise"

DAMAGED = "is damaged, cut short or not the kind of image its name says. Copy or export it again."
IN_COLOUR = "is a colour image. Export the scan's original grey values."
FLAT = "is a single 2D slice. Give the whole 3D scan."
HALF_A_PAIR = "is half of a pair. Put {} beside it."
WITHOUT_GEOMETRY = (
    "has no geometry (voxel spacing and position), and a guess would give a wrong result. "
    "Export the scan again with its geometry."
)


class ImageError(Exception):
    """What is wrong, as a sentence without its subject: a format may not know a name to show."""


class ChoiceError(ImageError):
    """Adds what a caller can choose, for those that take a choice, to what any caller can do."""

    def __init__(self, problem: str, choice: str, otherwise: str) -> None:
        super().__init__(f"{problem} {otherwise}")
        self.with_choice = f"{problem} {choice}"


@dataclass(frozen=True)
class Header:
    """An image whose voxels are not yet read. The callables take the index of one of its volumes.

    `load` gives voxels indexed [i, j, k], and `label` says what that volume is, if the file does.
    """

    grid: Grid
    volume_count: int
    load: Callable[[int], Array]
    metadata: Callable[[int], Mapping[str, Any]] = lambda volume_index: {}
    label: Callable[[int], str] = lambda volume_index: ""


@dataclass(frozen=True)
class SeriesInfo:
    """What tells DICOM series apart. `label` is what `--series` takes. It is safe to show, as is
    `description`.

    `patient` and `study` are hashes, to compare but never to write out. Series with the same
    `contrast` were acquired alike. Each is empty where the files do not say.
    """

    label: str = "unreadable"
    description: str = ""
    patient: str = ""
    study: str = ""
    contrast: tuple[Hashable, ...] = ()
    repetition_ms: float | None = None
    echo_ms: float | None = None
    inversion_ms: float | None = None
    has_contrast_agent: bool = False
    is_multiframe: bool = False
    has_safe_file_name: bool = False


class Format(Protocol):
    def files(self, path: Path) -> tuple[Path, ...]:
        """Every file of the image at `path`."""

    def read_header(self, files: Sequence[Path]) -> Header: ...


class OutputFormat(Format, Protocol):
    def write(self, volume: Volume, path: Path, extension: str, note: str) -> None:
        """Makes `path`, whatever its name, and keeps `note`, one line of ASCII, in the header."""

    def read_note(self, path: Path) -> str: ...
