"""How messages travel between Slicer and the worker.

Each job has a private folder. Slicer saves REQUEST there and sends the folder's name as a line on
the worker's standard input. The worker answers with events, one to a line of its standard output,
and saves PICTURES and REPLY in the folder. The end of standard input means that Slicer is gone.
Both ends are this package, so messages are pickled.
"""

from __future__ import annotations

import pickle
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from LowFieldDenoiseLib.volume import contiguous

from .messages import Event

REQUEST = "request"
PICTURES = "pictures"
REPLY = "reply"

# Slicer's launcher shares the pipe, and may print lines of its own.
_EVENT_MARK = "event:"


def save(folder: Path, name: str, message: object) -> None:
    """Arrays go in .npy files, which are written at the speed of a copy and suit any NumPy."""
    numbers = count()

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            if not isinstance(value, np.ndarray):
                return None
            file = f"{name}-{next(numbers)}.npy"
            # Fortran order is VTK's, so only the worker ever pays for a transposition.
            np.save(folder / file, contiguous(value.T).T)
            return file

    with (folder / name).open("wb") as stream:
        Pickler(stream).dump(message)


def load(folder: Path, name: str) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, file: str) -> Any:
            return np.load(folder / file)

    with (folder / name).open("rb") as stream:
        return Unpickler(stream).load()


def line_of(event: Event) -> str:
    return _EVENT_MARK + pickle.dumps(event).hex()


def event_in(line: str) -> Event | None:
    before, mark, content = line.partition(_EVENT_MARK)
    return pickle.loads(bytes.fromhex(content)) if mark and not before else None
