"""What Slicer asks of the worker, and what comes back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from LowFieldDenoiseLib.inference.findings import Findings
from LowFieldDenoiseLib.io import mended
from LowFieldDenoiseLib.volume import Array, Volume, contiguous

Reply = TypeVar("Reply")


@dataclass(frozen=True, eq=False)
class Image:
    """Voxels of any number type, indexed [i, j, k], so that Slicer need not convert them."""

    voxels: Array
    ijk_to_ras: Array
    name: str = ""

    @classmethod
    def of(cls, volume: Volume) -> Image:
        return cls(volume.voxels, volume.ijk_to_ras)

    def to_volume(self, order: Literal["C", "K"] = "C", **metadata: object) -> Volume:
        voxels = contiguous(self.voxels) if order == "C" else self.voxels
        return Volume(mended(voxels), self.ijk_to_ras, {"name": self.name, **metadata})


@dataclass(frozen=True)
class Map:
    """`limit` is the end of its colour scale, in the image's units."""

    image: Image
    limit: float


def names_a_result(name: str) -> bool:
    """All that is left of a result's origin once Slicer has saved it as a file of its own."""
    return "denoised" in name.casefold()


class Request(Generic[Reply]):
    """A job for the worker, which answers with a `Reply`."""


@dataclass(frozen=True)
class LoadSample(Request[Image]):
    pass


@dataclass(frozen=True)
class Simulated:
    """`truth` is the clean scan in the preset's contrast, if that is not the clean scan's own."""

    scan: Image
    truth: Image | None


@dataclass(frozen=True)
class Simulate(Request[Simulated]):
    scan: Image
    preset: str = "paper"
    snr: float | None = None
    spacing_mm: float | Sequence[float] | None = None
    seed: int = 0


@dataclass(frozen=True)
class Picture:
    """One model's result, which is sent ahead of its evidence."""

    image: Image
    findings: Findings
    seconds: float


@dataclass(frozen=True)
class Evidence:
    """`removed` has a map for each scan, and None for one that was left out."""

    removed: Sequence[Map | None]
    uncertainty: Map


@dataclass(frozen=True)
class Denoised:
    """`between` is the second model's result minus the first's."""

    evidence: Sequence[Evidence]
    between: Map | None


@dataclass(frozen=True)
class Denoise(Request[Denoised]):
    """Each model fuses `scans`, which are in the frame of the first. That came from `file`."""

    scans: Sequence[Image]
    models: Sequence[str]
    device: str = "auto"
    backend: str | None = None
    file: Path | None = None


@dataclass(frozen=True)
class Scored:
    psnr: float
    ssim: float
    aligned: Image | None
    difference: Map | None


@dataclass(frozen=True)
class Compared:
    """`coverage` is the share of the reference's head that was scored."""

    before: Scored | None
    after: Sequence[Scored]
    between: Map | None
    coverage: float
    notes: Sequence[str]


@dataclass(frozen=True)
class Compare(Request[Compared]):
    before: Image | None
    after: Sequence[Image]
    reference: Image
    align: bool


@dataclass(frozen=True)
class Series:
    image: Image
    processing: str
    folder: Path
    source_files: Sequence[str]
    other_files: Sequence[str]


@dataclass(frozen=True)
class Exported:
    folders: Sequence[Path]
    keeps_frame_of_reference: bool


@dataclass(frozen=True)
class ExportDicom(Request[Exported]):
    series: Sequence[Series]


@dataclass(frozen=True)
class Train(Request[Path]):
    """`scans` and `settings` are both arguments of the library's `train`, by name."""

    kind: str
    out: Path
    scans: Mapping[str, Sequence[Path | Image]]
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Progress:
    """`details` become those of the job, for users' scripts."""

    fraction: float
    message: str
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class PicturesSaved:
    pass


@dataclass(frozen=True)
class ReplySaved:
    pass


class Cause(Enum):
    REFUSED = auto()
    MEMORY = auto()
    DISK = auto()
    CRASH = auto()
    UNEXPECTED = auto()


@dataclass(frozen=True)
class Failure:
    cause: Cause
    detail: str = ""
    traceback: str = ""


Event = Progress | PicturesSaved | ReplySaved | Failure
