"""The child process: serves jobs from the scratch folder named on its command line."""

from __future__ import annotations

import os
import queue
import shutil
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import IO

from LowFieldDenoiseLib.errors import LowFieldError

from ..locations import BUNDLED_PACKAGES
from . import protocol
from .messages import Cause, Event, Failure, ReplySaved


def main(scratch: Path) -> None:
    # Last on the path, so that a bundled package never hides one of Slicer's own.
    sys.path.append(str(BUNDLED_PACKAGES))
    requests, events = _take_standard_streams()
    jobs: queue.Queue[str] = queue.Queue()
    threading.Thread(target=_listen, args=(requests, jobs, scratch), daemon=True).start()

    def send(event: Event) -> None:
        print(protocol.line_of(event), file=events, flush=True)

    try:
        from . import tasks

        tasks.warm_up()
        while True:
            _serve(scratch / jobs.get(), send)
    except BrokenPipeError:
        _leave(scratch)


def _take_standard_streams() -> tuple[IO[str], IO[str]]:
    """Moves the protocol to private descriptors, where no library's output can garble it."""
    requests, events = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, events


def _listen(requests: IO[str], jobs: queue.Queue[str], scratch: Path) -> None:
    for line in requests:
        jobs.put(line.strip())
    _leave(scratch)


def _leave(scratch: Path) -> None:
    """Slicer has died without cleaning up, so nobody else will delete its scans."""
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def _serve(folder: Path, send: Callable[[Event], None]) -> None:
    from . import tasks

    try:
        request = protocol.load(folder, protocol.REQUEST)
        protocol.save(folder, protocol.REPLY, tasks.answer(request, tasks.Context(folder, send)))
    except LowFieldError as error:
        send(Failure(Cause.REFUSED, str(error)))
    except MemoryError:
        send(Failure(Cause.MEMORY))
    except OSError as error:
        send(Failure(Cause.DISK, error.strerror or str(error)))
    except Exception as error:
        send(Failure(Cause.UNEXPECTED, f"{type(error).__name__}: {error}", traceback.format_exc()))
    else:
        send(ReplySaved())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
