"""Slicer's end of the child process. No call here waits for the child to do any work."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ..locations import MODULE_FOLDER, ROOT
from . import protocol
from .messages import Event

# Windows deletes no open file, and the processes around the child close its log a moment after it.
_CLOSING_SECONDS = 2


class WorkerProcess:
    """A running worker and the private scratch folder that lasts as long as it does."""

    def __init__(self, python: str, temporary_folder: Path, packages: Path | None = None) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="LowFieldDenoise-", dir=temporary_folder))
        self._log = self.scratch / "log.txt"
        self._unfinished_line = b""
        folders = [MODULE_FOLDER, ROOT, packages, os.environ.get("PYTHONPATH")]
        search_path = os.pathsep.join(str(folder) for folder in folders if folder)
        with self._log.open("wb") as log:
            self._child = subprocess.Popen(
                [python, "-P", "-m", __package__, str(self.scratch)],
                env={**os.environ, "PYTHONPATH": search_path},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        assert self._child.stdin and self._child.stdout
        self._requests, self._events = self._child.stdin, self._child.stdout
        os.set_blocking(self._events.fileno(), False)

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def submit(self, folder: Path) -> None:
        # A child that has just died is reported, with its last words, by the next poll.
        with contextlib.suppress(OSError):
            self._requests.write(f"{folder.name}\n".encode())

    def new_events(self) -> list[Event]:
        received = self._unfinished_line + (self._events.read(1 << 16) or b"")
        *lines, self._unfinished_line = received.split(b"\n")
        events = (protocol.event_in(line.decode(errors="replace")) for line in lines)
        return [event for event in events if event]

    def log(self) -> str:
        return self._log.read_text("utf-8", errors="replace") if self._log.exists() else ""

    def stop(self) -> None:
        """Ends the whole process tree: PythonSlicer is only a launcher of the real Python."""
        if sys.platform == "win32":
            subprocess.run(
                ["taskkill", "/F", "/T", "/PID", str(self.pid)],
                capture_output=True,
                creationflags=subprocess.CREATE_NO_WINDOW,
            )
        elif self.alive:
            os.killpg(self.pid, signal.SIGKILL)
        self._requests.close()
        self._events.close()
        self._child.wait()
        deadline = time.monotonic() + _CLOSING_SECONDS
        shutil.rmtree(self.scratch, ignore_errors=True)
        while self.scratch.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
            shutil.rmtree(self.scratch, ignore_errors=True)
