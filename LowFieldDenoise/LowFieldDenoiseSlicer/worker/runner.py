"""Runs one job at a time in a worker that stays warm between them."""

from __future__ import annotations

import logging
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from LowFieldDenoiseLib.errors import LowFieldError

from ..translation import tr as _
from . import protocol
from .job import Job, Result, State
from .messages import (
    Cause,
    Event,
    Failure,
    Picture,
    PicturesSaved,
    Progress,
    Reply,
    ReplySaved,
    Request,
)
from .process import WorkerProcess


@dataclass(frozen=True)
class Host:
    """What the surrounding application provides. Only workers see the folder of `packages`."""

    python: str
    temporary_folder: Path
    packages: Path | None = None
    process_events: Callable[[], None] = lambda: None
    job_started: Callable[[], None] = lambda: None
    file_in_database: Callable[[str], str] = lambda instance_uid: ""


@dataclass(frozen=True)
class _Assignment:
    job: Job[Any]
    folder: Path
    deliver: Callable[[Any], Any]
    preview: Callable[[Sequence[Picture]], None]


class Runner:
    """Its owner calls `poll` now and then, because Python threads starve under Qt's event loop."""

    def __init__(self, host: Host) -> None:
        self.process: WorkerProcess | None = None
        self._host = host
        self._current: _Assignment | None = None

    @property
    def busy(self) -> bool:
        return self._current is not None

    def warm_up(self) -> WorkerProcess:
        if self.process and not self.process.alive and not self.busy:
            self._stop_process()
        if not self.process:
            host = self._host
            self.process = WorkerProcess(host.python, host.temporary_folder, host.packages)
        return self.process

    def start(
        self,
        request: Request[Reply],
        deliver: Callable[[Reply], Result],
        preview: Callable[[Sequence[Picture]], None] = lambda pictures: None,
    ) -> Job[Result]:
        """`deliver` turns the worker's reply into the job's result."""
        if self.busy:
            raise LowFieldError(_("Other work is still running. Wait for it, or cancel it."))
        try:
            process = self.warm_up()
            folder = Path(tempfile.mkdtemp(dir=process.scratch))
            protocol.save(folder, protocol.REQUEST, request)
        except OSError as error:
            self._stop_process()
            raise LowFieldError(_explain(Cause.DISK, error.strerror or str(error))) from error
        except BaseException:
            self._stop_process()
            raise
        job: Job[Result] = Job(step=self._step, abort=self._stop_process)
        job.message = _("Starting")
        self._current = _Assignment(job, folder, deliver, preview)
        process.submit(folder)
        self._host.job_started()
        return job

    def poll(self) -> None:
        current, process = self._current, self.process
        if not current or not process:
            return
        alive = process.alive
        for event in process.new_events():
            # A watcher may have cancelled the job.
            if current.job.running:
                self._handle(current, event)
        if not alive and current.job.running:
            log = process.log().strip()
            logging.error("LowFieldDenoise's worker stopped unexpectedly.\n%s", log)
            self._stop_process()
            current.job.end(State.FAILED, _explain(Cause.CRASH, log.rpartition("\n")[2][:300]))

    def stop(self) -> None:
        if self._current:
            self._current.job.cancel()
        self._stop_process()

    def _step(self) -> None:
        self._host.process_events()
        self.poll()

    def _stop_process(self) -> None:
        if self.process:
            self.process.stop()
        self.process = self._current = None

    def _handle(self, current: _Assignment, event: Event) -> None:
        job = current.job
        try:
            match event:
                case Progress(fraction, message, details):
                    job.advance(fraction, message, details)
                case PicturesSaved():
                    current.preview(protocol.load(current.folder, protocol.PICTURES))
                    job.advance(job.fraction, job.message, job.details)
                case ReplySaved():
                    result = current.deliver(protocol.load(current.folder, protocol.REPLY))
                    self._release(current)
                    job.finish(result)
                case Failure(cause, detail, traceback):
                    if traceback:
                        logging.error("LowFieldDenoise's worker failed.\n%s", traceback)
                    self._release(current)
                    job.end(State.FAILED, _explain(cause, detail))
        except Exception as error:
            logging.exception("LowFieldDenoise could not show its result.")
            if job.running:
                self._stop_process()
                job.end(State.FAILED, _explain(Cause.UNEXPECTED, repr(error)))

    def _release(self, current: _Assignment) -> None:
        self._current = None
        shutil.rmtree(current.folder, ignore_errors=True)


def _explain(cause: Cause, detail: str) -> str:
    explanations = {
        Cause.REFUSED: "{detail}",
        Cause.MEMORY: _("There is not enough memory. Close other programs, or crop the scan."),
        Cause.DISK: _(
            "A file could not be read or written: {detail}. Check the free space and permissions "
            "of the chosen folder and of Slicer's temporary folder."
        ),
        Cause.CRASH: _(
            "The background process stopped, which most often means that memory ran out. "
            "Close other programs and try again. {detail}"
        ),
        Cause.UNEXPECTED: _(
            "Something unexpected went wrong ({detail}). Please report it with the details "
            "from View > Error Log."
        ),
    }
    return explanations[cause].format(detail=detail).strip()
