"""The one loop over a cohort, with its rules for resuming, sharing and failing.

- Finished work is kept while its inputs and settings are the same.
- A changed input is done again. Its old outputs go only if they are still as they were written.
- Other settings, or a file that the loop did not write, need `overwrite`.
- A task that fails is reported, and the rest go on.
- Jobs share a cohort by claiming the task that each is working on.
"""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from .. import __version__
from ..errors import NOT_ENOUGH_MEMORY, LowFieldError
from ..io import atomic
from ..io.atomic import AnyPath
from ..io.claim import claim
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
) -> Summary:
    """Does what `folder` does not hold yet, then writes each of `reports` there under its name.

    `settings` is whatever decides the results, apart from the inputs and the version.
    `progress` is told after each task how many are dealt with, of how many, and the outcome.
    """
    reports = reports or {}
    settings = json.loads(json.dumps({**settings, "version": __version__}))
    loop = _Loop(Records(Path(folder)), digest(settings), overwrite)
    loop.declare(settings, list(reports))
    outcomes = []
    for task in tasks:
        outcomes.append(outcome := loop.attempt(task))
        if outcome.status == "failed":
            logger.error("%s: %s", outcome.name, outcome.reason)
        elif outcome.status == "skipped":
            logger.info("Left out %s: %s", outcome.name, outcome.reason)
        if progress:
            progress(len(outcomes), len(tasks), outcome)
    leftovers = loop.leftovers(tasks)
    if leftovers:
        logger.warning("Left from an earlier run, and no part of this: %s.", ", ".join(leftovers))
    reported = None
    # Looking again after writing keeps a slow job from hiding what another has just reported.
    while reported != (outcomes := list(map(loop.latest, tasks, outcomes))):
        reported = outcomes
        with atomic.together():
            for name, render in reports.items():
                write_text(Path(folder, name), render(Summary(tuple(outcomes), leftovers)))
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
            # Looked for first, since a job that starts with this one declares before it reports.
            taken = [name for name in reports if (folder / name).exists()]
            earlier = None
            with suppress(FileNotFoundError, ValueError):
                earlier = json.loads(file.read_bytes())
            if earlier == settings:
                return
            if earlier is None and taken and not self.overwrite:
                atomic.refuse_existing(folder / taken[0])
            if earlier and not self.overwrite and (taken or self.leftovers([])):
                changed = [
                    key for key in earlier | settings if earlier.get(key) != settings.get(key)
                ]
                raise LowFieldError(
                    f"{folder} holds results made with other settings ({', '.join(changed)}). "
                    "Choose another folder, or pass --overwrite to redo them all."
                )
            write_text(file, json.dumps(settings))

    def attempt(self, task: Task) -> Outcome:
        token = running_task.set(task.name)
        try:
            return self._claim_and_do(task)
        except Skipped as error:
            return Outcome(task.name, "skipped", str(error))
        except Exception as error:
            reason, record = _one_line(error), self.records.get(task.name)
        finally:
            running_task.reset(token)
        if record.inputs and self._present(record) and not self._is_current(task, record):
            reason += " The output that is there is out of date."
        # For the reports of other jobs. A full disk, say, must not hide the reason from this one.
        with suppress(LowFieldError):
            self.records.put(replace(record, failure=reason))
        return Outcome(task.name, "failed", reason)

    def latest(self, task: Task, outcome: Outcome) -> Outcome:
        """What has since become of a task that another job had taken."""
        if outcome.status == "busy":
            record = self.records.get(task.name)
            if record.failure:
                return Outcome(task.name, "failed", record.failure)
            if self._is_current(task, record):
                return Outcome(task.name, "kept", result=record.result)
        return outcome

    def leftovers(self, tasks: Sequence[Task]) -> tuple[str, ...]:
        names = {task.name for task in tasks}
        others = (record for record in self.records if record.name not in names)
        return tuple(sorted(record.name for record in others if self._present(record)))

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
        settled = {*self._present(record), *left_out}
        return [path for path in task.outputs if self.records.relative(path) not in settled] or None

    def _do(self, task: Task, earlier: Record, due: Sequence[AnyPath]) -> Any:
        for path in due:
            if not self.overwrite and atomic.is_taken(Path(path)):
                self._check_is_replaceable(path, task, earlier)
            atomic.remove_leftovers(Path(path))
        atomic.remove_leftovers(self.records.file_of(task.name))
        if earlier.failure:
            self.records.put(replace(earlier, failure=""))
        outputs = earlier.outputs if self._is_current(task, earlier) else {}
        paths = {self.records.relative(path): Path(path) for path in due}
        record = Record(task.name, self.settings, self._origin(task), checksum(task.inputs))
        with atomic.together():
            # This appears just before the outputs, so that a kill leaves none unaccounted for.
            self.records.put(replace(record, outputs=outputs | dict.fromkeys(paths)))
            result = json.loads(json.dumps(task.work(due), default=float))
        outputs = outputs | {name: checksum([path]) for name, path in paths.items()}
        self.records.put(replace(record, outputs=outputs, result=result, is_finished=True))
        return result

    def _check_is_replaceable(self, path: AnyPath, task: Task, record: Record) -> None:
        name = self.records.relative(path)
        if name not in record.outputs:
            problem = "already exists, and this folder has no record of how it was made"
        elif record.origin != self._origin(task) and record.inputs != checksum(task.inputs):
            problem = "was made from a scan in another place"
        elif record.outputs[name] not in (None, checksum([Path(path)])):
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

    def _present(self, record: Record) -> list[str]:
        return [name for name in record.outputs if atomic.is_taken(self.records.folder / name)]

    def _origin(self, task: Task) -> str:
        return digest([self.records.relative(file.parent) for file in task.inputs[:1]])


def _one_line(error: Exception) -> str:
    if isinstance(error, LowFieldError):
        return str(error)
    if isinstance(error, MemoryError):
        return NOT_ENOUGH_MEMORY
    return " ".join(f"Unexpected {type(error).__name__}: {error}".split())
