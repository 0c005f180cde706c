"""Reading each of a run's scans once, into the form that examples are cut from."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from ..batch.loop import Outcome, Skipped, Task, run_tasks
from ..batch.sessions import Scan
from ..errors import LowFieldError
from ..inference.screening import NotMriError, check_is_mri
from ..io import as_volume
from ..io.atomic import AnyPath
from ..simulation.contrast import Contrast
from ..volume import Volume
from .examples import store
from .examples.cohort import Subject
from .examples.label_maps import LabelMap
from .examples.low_field import LowFieldScan

Prepared = TypeVar("Prepared", Subject, LowFieldScan, LabelMap)

_SCANS_PER_MESSAGE = 20

logger = logging.getLogger(__name__)


def prepare_subjects(
    scans: Sequence[Scan], contrast: Contrast | None, folder: Path
) -> dict[Scan, Subject]:
    def subject(scan: Scan) -> Subject:
        return Subject.from_scan(_mri(scan), contrast, is_t1=scan.contrast in ("T1w", None))

    return _prepare(Subject, scans, subject, folder)


def prepare_low_field(
    scans: Sequence[Scan], partners: Mapping[Scan, Scan], folder: Path
) -> dict[Scan, LowFieldScan]:
    def low_field(scan: Scan) -> LowFieldScan:
        high = as_volume(partners[scan].source) if partners else None
        return LowFieldScan.from_scan(_mri(scan), high)

    return _prepare(LowFieldScan, scans, low_field, folder, partners)


def prepare_label_maps(scans: Sequence[Scan], folder: Path) -> list[LabelMap]:
    def label_map(scan: Scan) -> LabelMap:
        return LabelMap.from_volume(as_volume(scan.source))

    return list(_prepare(LabelMap, scans, label_map, folder).values())


def _mri(scan: Scan) -> Volume:
    volume = as_volume(scan.source)
    check_is_mri(volume)
    return volume


def _prepare(
    kind: type[Prepared],
    scans: Sequence[Scan],
    make: Callable[[Scan], Prepared],
    folder: Path,
    partners: Mapping[Scan, Scan] | None = None,
) -> dict[Scan, Prepared]:
    """Tasks go by number, since the loop stores their names and a scan's may be a patient's."""
    if not scans:
        return {}

    def work(scan: Scan, outputs: Sequence[AnyPath]) -> None:
        try:
            prepared = make(scan)
        except LowFieldError as error:
            reason = f"{scan.name}: {str(error).replace(str(scan.source), 'It')}"
            raise (Skipped if isinstance(error, NotMriError) else LowFieldError)(reason) from error
        store.save(prepared, Path(outputs[0]))

    def report(done: int, total: int, outcome: Outcome) -> None:
        if outcome.status == "written" and done % _SCANS_PER_MESSAGE == 0:
            logger.info("Preparing %s scans: %d of %d.", folder.name, done, total)

    def task(scan: Scan, place: Path) -> Task:
        inputs = [*scan.files, *(partners[scan].files if partners else ())]
        return Task(f"{folder.name} scan {place.name}", inputs, partial(work, scan), [place])

    places = {scan: folder / str(number) for number, scan in enumerate(scans, 1)}
    tasks = [task(scan, place) for scan, place in places.items()]
    summary = run_tasks(tasks, folder, settings={}, progress=report, is_threaded=True)
    if summary.failed:
        # Hours of training on fewer scans than were meant would be worse than stopping now.
        raise LowFieldError(
            f"Training did not start: {len(summary.failed)} of the {folder.name} scans failed. "
            f"{summary.failed[0].reason}"
        )
    done = [scan for scan, outcome in zip(scans, summary.outcomes, strict=True) if outcome.is_done]
    if not done:
        raise LowFieldError(f"None of the images given with {scans[0].name} is an MRI scan.")
    return {scan: store.load(kind, places[scan]) for scan in done}
