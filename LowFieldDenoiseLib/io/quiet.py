"""Silence from the format libraries, whose remarks bury our message and can quote patient data."""

from __future__ import annotations

import locale
import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

# What is switched here belongs to the whole process, so threads take turns.
_turn = threading.RLock()


@contextmanager
def quiet_python() -> Iterator[None]:
    with _turn, warnings.catch_warnings(action="ignore"), ExitStack() as restore:
        for logger in map(logging.getLogger, ("pydicom", "nibabel.global")):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


@contextmanager
def calling_itk() -> Iterator[None]:
    """ITK's readers print straight to the file descriptors, whatever its warning switch says."""
    with _turn, ExitStack() as restore:
        if sys.platform == "win32":
            # ITK passes paths on as UTF-8, which Windows takes for the local code page.
            restore.callback(locale.setlocale, locale.LC_CTYPE, locale.setlocale(locale.LC_CTYPE))
            locale.setlocale(locale.LC_CTYPE, ".UTF8")
        sink = os.open(os.devnull, os.O_WRONLY)
        restore.callback(os.close, sink)
        for descriptor in (1, 2):
            # A windowed program may have neither.
            with suppress(OSError):
                original = os.dup(descriptor)
                restore.callback(os.close, original)
                restore.callback(os.dup2, original, descriptor)
                os.dup2(sink, descriptor)
        yield
