"""The one loop over a cohort, with its rules for resuming, sharing and failing.

- Finished work is kept while its inputs and settings are the same.
- A changed input is done again. Its old outputs go only if they are still as they were written.
- Other settings, or a file that is not as the loop wrote it, need `overwrite`.
- A task that fails is reported, and the rest go on.
- Jobs share a cohort by claiming the task that each is working on.
"""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from .. import __version__
from ..errors import NOT_ENOUGH_MEMORY, LowFieldError
from ..io import atomic
from ..io.atomic import AnyPath
from ..io.claim import claim
from ..io.loading import listed
from ..threads import each_in_threads
from .records import Record, Records, checksum, digest, write_text

Status = Literal["written", "kept", "busy", "skipped", "failed"]

_WORDING: Mapping[Status, str] = {
    "written": "written",
    "kept": "already there",
    "busy": "taken by another job",
    "skipped": "left out",
    "failed": "failed",
}

logger = logging.getLogger(__name__)
# So that a log can say which scan a message is about.
running_task: ContextVar[str | None] = ContextVar("running_task", default=None)


class Skipped(LowFieldError):
    """Raised by a task that is left out without counting as a failure."""


@dataclass(frozen=True)
class Task:
    """`work` is told which of `outputs` to write, and gives a result that JSON can hold.

    It may overwrite those or leave some out. Its atomic writes appear together once it returns.
    """

    name: str
    inputs: Sequence[Path]
    work: Callable[[Sequence[AnyPath]], Any]
    outputs: Sequence[AnyPath] = ()


@dataclass(frozen=True)
class Outcome:
    """What became of one task. Work that was kept has the result of the run that did it."""

    name: str
    status: Status
    reason: str = ""
    result: Any = None

    @property
    def is_done(self) -> bool:
        return self.status in ("written", "kept")


@dataclass(frozen=True)
class Summary:
    """`leftovers` names earlier outputs in the folder that are no part of this run."""

    outcomes: tuple[Outcome, ...]
    leftovers: tuple[str, ...] = ()

    @property
    def failed(self) -> tuple[Outcome, ...]:
        return tuple(outcome for outcome in self.outcomes if outcome.status == "failed")

    @property
    def results(self) -> dict[str, Any]:
        return {outcome.name: outcome.result for outcome in self.outcomes if outcome.is_done}

    def counted(self, noun: str) -> str:
        counts = Counter(outcome.status for outcome in self.outcomes)
        parts = [f"{counts[status]} {text}" for status, text in _WORDING.items() if counts[status]]
        return f"{counts.total()} {noun}{'' if counts.total() == 1 else 's'}: {', '.join(parts)}."

    def __str__(self) -> str:
        return self.counted("scan")


Progress = Callable[[int, int, Outcome], object]
Reports = Mapping[str, Callable[[Summary], str]]


def run_tasks(
    tasks: Sequence[Task],
    folder: AnyPath,
    *,
    settings: Mapping[str, Any],
    reports: Reports | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    is_threaded: bool = False,
) -> Summary:
    """Does what `folder` does not hold yet, then writes each of `reports` there under its name.

    `settings` is whatever decides the results, apart from the inputs and the version.
    `progress` is told after each task how many are dealt with, of how many, and the outcome.
    `is_threaded` does several tasks at once, for work that leaves cores idle.
    """
    reports = reports or {}
    settings = json.loads(json.dumps({**settings, "version": __version__}))
    loop = _Loop(Records(Path(folder)), digest(settings), overwrite)
    loop.declare(settings, list(reports))
    outcomes = []
    for outcome in (each_in_threads if is_threaded else map)(loop.attempt, tasks):
        outcomes.append(outcome)
        if progress:
            progress(len(outcomes), len(tasks), outcome)
    leftovers = loop.leftovers(tasks)
    if leftovers:
        logger.warning("Left from an earlier run, and no part of this: %s.", listed(leftovers))
    reported = None
    # Looking again after writing keeps a slow job from hiding what another has just reported.
    while reported != (outcomes := list(map(loop.again_if_busy, tasks, outcomes))):
        reported, summary = outcomes, Summary(tuple(outcomes), leftovers)
        loop.records.put_reports({name: render(summary) for name, render in reports.items()})
    return Summary(tuple(outcomes), leftovers)


@dataclass(frozen=True)
class _Loop:
    records: Records
    settings: str
    overwrite: bool

    def declare(self, settings: Mapping[str, Any], reports: Sequence[str]) -> None:
        """Makes these the folder's settings, unless that would mix or replace other results."""
        folder, file = self.records.folder, self.records.place / "settings"
        with atomic.explaining_write_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
            taken = [folder / name for name in reports if (folder / name).exists()]
            earlier = json.loads(file.read_bytes()) if file.exists() else {}
            if not self.overwrite:
                self._check_is_free(taken, earlier, settings)
            if earlier != settings:
                write_text(file, json.dumps(settings))

    def attempt(self, task: Task) -> Outcome:
        token = running_task.set(task.name)
        try:
            return self._claim_and_do(task)
        except Skipped as error:
            outcome = Outcome(task.name, "skipped", str(error))
        except Exception as error:
            record = self.records.get(task.name)
            is_stale = self._present(record.outputs) and not self._is_current(task, record)
            warning = " The output that is there is out of date." if is_stale else ""
            outcome = Outcome(task.name, "failed", _one_line(error) + warning)
        finally:
            running_task.reset(token)
        if outcome.status == "failed":
            logger.error("%s: %s", task.name, outcome.reason)
        else:
            logger.info("Left out %s: %s", task.name, outcome.reason)
        return outcome

    def again_if_busy(self, task: Task, outcome: Outcome) -> Outcome:
        return self.attempt(task) if outcome.status == "busy" else outcome

    def leftovers(self, tasks: Sequence[Task]) -> tuple[str, ...]:
        names = {task.name for task in tasks}
        found = []
        for record in self.records:
            found += self._present(record.stale)
            if record.name not in names and self._present(record.outputs):
                found.append(record.name)
        return tuple(sorted(found))

    def _check_is_free(
        self, reports: Sequence[Path], earlier: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> None:
        for report in reports:
            if not self.records.is_own_report(report):
                raise LowFieldError(
                    f"{report} already exists, and is not as a run here left it. "
                    "Move it away, or pass --overwrite."
                )
        changed = [key for key in {**earlier, **settings} if earlier.get(key) != settings.get(key)]
        # The results of tasks without outputs are in the reports.
        if changed and any(
            self._present(each.outputs) if each.outputs else reports for each in self.records
        ):
            raise LowFieldError(
                f"{self.records.folder} holds results made with other settings "
                f"({', '.join(changed)}). Choose another folder, or pass --overwrite to redo them."
            )

    def _claim_and_do(self, task: Task) -> Outcome:
        record = self.records.get(task.name)
        if self._outputs_due(task, record) is not None:
            lock_file = self.records.file_of(task.name).with_suffix(".lock")
            with atomic.explaining_write_errors(self.records.folder), claim(lock_file) as ours:
                if not ours:
                    return Outcome(task.name, "busy")
                # Another job may have finished it between the first look and the claim.
                record = self.records.get(task.name)
                if (due := self._outputs_due(task, record)) is not None:
                    return Outcome(task.name, "written", result=self._do(task, record, due))
        return Outcome(task.name, "kept", result=record.result)

    def _outputs_due(self, task: Task, record: Record) -> list[AnyPath] | None:
        """The outputs to write, or None if the task is done."""
        if self.overwrite or not self._is_current(task, record):
            return list(task.outputs)
        left_out = [name for name, content in record.outputs.items() if not content]
        settled = {*self._present(record.outputs), *left_out}
        return [path for path in task.outputs if self.records.relative(path) not in settled] or None

    def _do(self, task: Task, earlier: Record, due: Sequence[AnyPath]) -> Any:
        for path in due:
            if not self.overwrite and atomic.is_taken(Path(path)):
                self._check_is_replaceable(path, task, earlier)
            atomic.remove_leftovers(Path(path))
        atomic.remove_leftovers(self.records.file_of(task.name))
        outputs = earlier.outputs if self._is_current(task, earlier) else {}
        paths = {self.records.relative(path): Path(path) for path in due}
        known = earlier.stale | earlier.outputs
        stale = {name: known[name] for name in known.keys() - outputs - paths.keys()}
        origins, inputs = sorted(self._origins(task)), checksum(task.inputs)
        record = Record(task.name, self.settings, origins, inputs, stale=stale)
        with atomic.together():
            # This appears just before the outputs, so that a kill leaves none unaccounted for.
            self.records.put(replace(record, outputs=outputs | dict.fromkeys(paths)))
            result = json.loads(json.dumps(task.work(due), default=float))
        outputs = outputs | {name: checksum([path]) for name, path in paths.items()}
        self.records.put(replace(record, outputs=outputs, result=result, is_finished=True))
        return result

    def _check_is_replaceable(self, path: AnyPath, task: Task, record: Record) -> None:
        name, known = self.records.relative(path), record.stale | record.outputs
        is_elsewhere = self._origins(task).isdisjoint(record.origins)
        if name not in known:
            problem = "already exists, and this folder has no record of how it was made"
        elif is_elsewhere and record.inputs != checksum(task.inputs):
            problem = "was made from a scan in another place"
        elif known[name] not in (None, checksum([Path(path)])):
            problem = "has been edited since it was written"
        else:
            return
        raise LowFieldError(f"{path} {problem}. Move it away, or pass --overwrite.")

    def _is_current(self, task: Task, record: Record) -> bool:
        return (
            record.is_finished
            and record.settings == self.settings
            and record.inputs == checksum(task.inputs)
        )

    def _present(self, outputs: Iterable[str]) -> list[str]:
        return [name for name in outputs if atomic.is_taken(self.records.folder / name)]

    def _origins(self, task: Task) -> set[str]:
        return {digest(self.records.relative(place)) for place in {f.parent for f in task.inputs}}


def _one_line(error: Exception) -> str:
    if isinstance(error, LowFieldError):
        return str(error)
    if isinstance(error, MemoryError):
        return NOT_ENOUGH_MEMORY
    return " ".join(f"Unexpected {type(error).__name__}: {error}".split())
