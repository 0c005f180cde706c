"""A handle on work in the background."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, Generic, TypeVar

from LowFieldDenoiseLib.errors import LowFieldError

Result = TypeVar("Result")


class State(Enum):
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Job(Generic[Result]):
    """Watch it through `state`, `fraction`, `message` and `details`; `wait` for it; `cancel` it."""

    result: Result

    def __init__(self, *, step: Callable[[], None], abort: Callable[[], None]) -> None:
        self.state = State.RUNNING
        self.fraction = 0.0
        self.message = ""
        self.details: dict[str, Any] = {}
        self._step = step
        self._abort = abort
        self._watchers: list[Callable[[Job[Result]], None]] = []
        self._started = time.monotonic()
        self._ended: float | None = None

    def __repr__(self) -> str:
        return f"<Job {self.state.value}, {self.fraction:.0%}: {self.message}>"

    @property
    def running(self) -> bool:
        return self.state is State.RUNNING

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._started

    def watch(self, watcher: Callable[[Job[Result]], None]) -> None:
        """Calls `watcher(job)` at each step of progress, and once more when the job ends."""
        self._watchers.append(watcher)

    def wait(self, timeout_s: float = float("inf")) -> Result:
        """Returns the result, or raises the reason for there being none. Slicer stays usable."""
        deadline = time.monotonic() + timeout_s
        while self.running:
            if time.monotonic() > deadline:
                raise TimeoutError(f"The job is still running after {timeout_s:g} s.")
            self._step()
            time.sleep(0.01)
        if self.state is not State.FINISHED:
            raise LowFieldError(self.message)
        return self.result

    def cancel(self, reason: str = "Cancelled.") -> None:
        if self.running:
            self._abort()
            self.end(State.CANCELLED, reason)

    def advance(self, fraction: float, message: str, details: Mapping[str, Any]) -> None:
        self.fraction, self.message, self.details = fraction, message, dict(details)
        self._notify()

    def finish(self, result: Result) -> None:
        self.result, self.fraction = result, 1.0
        self.end(State.FINISHED, "")

    def end(self, state: State, message: str) -> None:
        self.state, self.message, self._ended = state, message, time.monotonic()
        self._notify()
        self._watchers.clear()

    def _notify(self) -> None:
        for watcher in list(self._watchers):
            watcher(self)
