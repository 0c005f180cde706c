"""A claim on a piece of work, which the operating system gives up when its holder dies."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def claim(lock_file: Path) -> Iterator[bool]:
    """Yields whether the work is ours. Never waits."""
    from filelock import FileLock, Timeout

    # A soft lock would outlive a killed job.
    lock, ours = FileLock(lock_file, blocking=False, fallback_to_soft=False), True
    try:
        lock.acquire()
    except OSError as error:
        # A file system without locks costs only repeated work, since writes are atomic.
        ours = not isinstance(error, Timeout)
    try:
        yield ours
    finally:
        # Removed while locked, so that nobody can claim a file that is about to go. Windows
        # refuses, and there releasing removes it.
        if ours:
            with suppress(OSError):
                lock_file.unlink()
        lock.release()
