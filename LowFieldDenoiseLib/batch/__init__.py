"""A folder tree of scans in, the same tree out.

An output that exists is finished, because writes are atomic. So a rerun needs no record of its
own, and jobs that share a cohort need only a claim on the scan that each is working on.
"""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .. import io
from ..errors import NOT_ENOUGH_MEMORY, LowFieldError
from ..io import atomic, bids
from ..io.atomic import AnyPath
from ..io.claim import claim
from ..io.mirror import MirroredScan, mirror
from ..volume import Volume

Status = Literal["written", "kept", "busy", "failed"]
Process = Callable[[Volume], Volume | Mapping[str, Volume]]

_WORDING: Mapping[Status, str] = {
    "written": "written",
    "kept": "already there",
    "busy": "taken by another job",
    "failed": "failed",
}


@dataclass(frozen=True)
class Outcome:
    """What became of one scan. `name` is its output's path within the tree."""

    name: str
    status: Status
    reason: str = ""


@dataclass(frozen=True)
class Summary:
    outcomes: tuple[Outcome, ...]

    @property
    def failed(self) -> tuple[Outcome, ...]:
        return tuple(outcome for outcome in self.outcomes if outcome.status == "failed")

    def __str__(self) -> str:
        counts = Counter(outcome.status for outcome in self.outcomes)
        parts = [f"{counts[status]} {text}" for status, text in _WORDING.items() if counts[status]]
        return f"{counts.total()} scan{'' if counts.total() == 1 else 's'}: {', '.join(parts)}."


def is_batch(source: AnyPath, destination: AnyPath, *, series: str | int | None = None) -> bool:
    """Whether `source` is a tree to mirror, and not one scan that happens to be a folder."""
    folder = Path(source)
    if series is not None or not folder.is_dir():
        return False
    scans = io.find_scans(folder, exclude=[destination])
    dicom = [scan for scan in scans if scan.series]
    # A converted copy beside the slices does not make a series into a cohort.
    beside_dicom = bool(dicom) and all(scan.path.parent == folder for scan in scans)
    if not _names_a_file(destination):
        return not (beside_dicom and len(scans) == 1 and not dicom[0].written_as)
    if len(dicom) < len(scans) and not beside_dicom:
        raise LowFieldError(
            f"{folder} is a folder of images, so the output must be a folder too. "
            "Name a folder, or give one image as the input."
        )
    return False


def process_folder(
    source: AnyPath,
    destination: AnyPath | Mapping[str, AnyPath],
    process: Process,
    *,
    overwrite: bool = False,
    volume_index: int | None = None,
    progress: Callable[[int, int, Outcome], object] | None = None,
) -> Summary:
    """Runs `process` on every scan under `source`. A scan that fails does not stop the rest.

    With a mapping of folders as `destination`, `process` returns volumes under the same keys.
    `progress` is told after each scan how many are dealt with, of how many, and the outcome.
    """
    named = destination if isinstance(destination, Mapping) else {"": destination}
    root, folders = Path(source), {key: Path(folder) for key, folder in named.items()}
    scans = io.find_scans(root, exclude=list(folders.values()))
    if not scans:
        raise LowFieldError(f"{root} holds no scans. Name a folder of images or DICOM series.")
    _prepare(root, list(folders.values()))
    inputs = frozenset(atomic.real_path(scan.path) for scan in scans)
    job = _Job(root, folders, inputs, process, overwrite, volume_index)
    outcomes = []
    for scan in mirror(root, scans):
        outcomes.append(job.attempt(scan))
        if progress:
            progress(len(outcomes), len(scans), outcomes[-1])
    return Summary(tuple(outcomes))


def _names_a_file(destination: AnyPath) -> bool:
    try:
        return not io.names_dicom_folder(destination)
    except LowFieldError:
        return False


def _prepare(root: Path, folders: list[Path]) -> None:
    places = [folder.resolve() for folder in (root, *folders)]
    if len(set(places)) < len(places):
        raise LowFieldError(
            "The input and each output need a folder of their own, since their files have the "
            "same names. Choose another output folder."
        )
    for folder in folders:
        with atomic.explaining_write_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
        bids.describe_derivative(root, folder)


@dataclass(frozen=True)
class _Job:
    root: Path
    folders: Mapping[str, Path]
    inputs: frozenset[Path]
    process: Process
    overwrite: bool
    volume_index: int | None

    def attempt(self, scan: MirroredScan) -> Outcome:
        try:
            return Outcome(scan.name, self._claim_and_write(scan))
        except LowFieldError as error:
            reason = str(error)
        except MemoryError:
            reason = NOT_ENOUGH_MEMORY
        except Exception as error:
            reason = " ".join(f"Unexpected {type(error).__name__}: {error}".split())
        return Outcome(scan.name, "failed", reason)

    def _claim_and_write(self, scan: MirroredScan) -> Status:
        if not self._missing(scan):
            return "kept"
        first_folder = next(iter(self.folders.values()))
        lock_file = (
            first_folder / f".{hashlib.sha256(os.fsencode(scan.name)).hexdigest()[:16]}.lock"
        )
        with atomic.explaining_write_errors(first_folder), claim(lock_file) as ours:
            if not ours:
                return "busy"
            # Another job may have finished it between the first look and the claim.
            if not (missing := self._missing(scan)):
                return "kept"
            self._write(scan, missing)
        return "written"

    def _missing(self, scan: MirroredScan) -> dict[str, str]:
        targets = {key: scan.target_in(folder) for key, folder in self.folders.items()}
        for target in targets.values():
            if Path(target).resolve() in self.inputs:
                raise LowFieldError(f"{target} is itself an input. Choose another output folder.")
        return {
            key: target
            for key, target in targets.items()
            if self.overwrite or not atomic.is_taken(Path(target))
        }

    def _write(self, scan: MirroredScan, targets: Mapping[str, str]) -> None:
        volume = scan.source.read(self.volume_index)
        for target in targets.values():
            io.check_destination(target, overwrite=self.overwrite, inputs=[scan.source])
            atomic.remove_leftovers(Path(target))
        sidecar = {} if scan.source.series else bids.sidecar_fields(scan.source.path, self.root)
        result = self.process(volume)
        volumes = result if isinstance(result, Mapping) else dict.fromkeys(targets, result)
        with atomic.together():
            for key, target in targets.items():
                # The sidecar goes first, since the image is what marks a scan as done.
                if sidecar:
                    processing = volumes[key].metadata.get("processing", "LowFieldDenoise")
                    fields = sidecar | {"Description": f"Processed by {processing}"}
                    bids.write_sidecar(Path(target), fields, overwrite=self.overwrite)
                io.write(volumes[key], target, overwrite=self.overwrite)
