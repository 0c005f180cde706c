"""The panel's work in the background: the steps of one click, and what to say of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Generic

from LowFieldDenoiseLib.errors import LowFieldError

from .worker.job import Job, Result, State


class Tone(Enum):
    PLAIN = auto()
    WARNING = auto()
    ERROR = auto()


@dataclass(frozen=True)
class Status:
    text: str = ""
    tone: Tone = Tone.PLAIN

    @property
    def is_error(self) -> bool:
        return self.tone is Tone.ERROR


@dataclass(frozen=True)
class Step(Generic[Result]):
    """`start` may raise, or give no job if there turns out to be nothing to do."""

    start: Callable[[], Job[Result] | None]
    finished: Callable[[Result], None]
    failed: Callable[[str], None]
    title: str = ""


class Activity:
    """Runs steps in turn. One that fails does not stop the rest, but cancelling does."""

    def __init__(self, on_change: Callable[[], None], on_cancelled: Callable[[str], None]) -> None:
        self.job: Job[Any] | None = None
        self._on_change = on_change
        self._on_cancelled = on_cancelled
        self._steps: Sequence[Step[Any]] = ()
        self._index = 0

    @property
    def busy(self) -> bool:
        return bool(self.job and self.job.running)

    @property
    def fraction(self) -> float:
        return (self._index + self.job.fraction) / len(self._steps) if self.job else 0

    @property
    def message(self) -> str:
        parts = [self._steps[self._index].title, self.job.message] if self.job and self.busy else []
        return ": ".join(filter(None, parts))

    def run(self, *steps: Step[Any]) -> None:
        if not self.busy:
            self._steps = steps
            self._start(0)

    def _start(self, first: int) -> None:
        for index, step in enumerate(self._steps[first:], first):
            try:
                job = step.start()
            except LowFieldError as error:
                step.failed(str(error))
                continue
            if job:
                self.job, self._index = job, index
                job.watch(self._on_progress)
                break
        self._on_change()

    def _on_progress(self, job: Job[Any]) -> None:
        step = self._steps[self._index]
        if job.state is State.CANCELLED:
            self._on_cancelled(job.message)
        elif not job.running:
            step.finished(job.result) if job.state is State.FINISHED else step.failed(job.message)
            self._start(self._index + 1)
        self._on_change()
