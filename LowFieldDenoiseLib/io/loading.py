"""From any format's header to a checked volume, or to one line that says why not."""

from __future__ import annotations

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np

from ..errors import NOT_ENOUGH_MEMORY, LowFieldError
from ..limits import MIN_EXTENT_MM, check_grid
from ..volume import Grid, Volume
from .protocol import DAMAGED, ChoiceError, Header, ImageError
from .values import mended

_MOST_CHOICES_LISTED = 20
_MISSING = "does not exist. Check the path."
_PROBLEMS: dict[int | None, str] = {
    errno.ENOENT: _MISSING,
    errno.ENOTDIR: _MISSING,
    errno.ELOOP: "is a link that leads back to itself. Mend or remove it.",
}


def checked_grid(header: Header, shown: str) -> Grid:
    check_grid(header.grid, shown)
    if (across_mm := header.grid.extent_mm.max()) < MIN_EXTENT_MM:
        raise ImageError(
            f"claims to be only {across_mm:.2g} mm across. "
            "Check the header's voxel spacing and its unit."
        )
    return header.grid


def load(header: Header, shown: str, volume_index: int | None = None, **metadata: Any) -> Volume:
    grid, count = checked_grid(header, shown), header.volume_count
    if count == 1 and volume_index:
        raise ImageError("holds one volume only. Leave out --volume.")
    if count != 1 and volume_index not in range(count):
        labels = header.label(0) and listed(f"{n} ({header.label(n)})" for n in range(count))
        raise ChoiceError(
            f"holds {count} volumes: {labels or 'a 4D series of time points, echoes or the like'}.",
            f"Choose one with --volume N, from 0 to {count - 1}.",
            "Save the one you need on its own.",
        )
    index = volume_index or 0
    return Volume(
        mended(header.load(index)), grid.ijk_to_ras, metadata | {**header.metadata(index)}
    )


def listed(choices: Iterable[str]) -> str:
    first = list(islice(choices, _MOST_CHOICES_LISTED + 1))
    return ", ".join([*first[:-1], "and more"] if len(first) > _MOST_CHOICES_LISTED else first)


@contextmanager
def explaining_read_errors(shown: object, *, takes_choices: bool = False) -> Iterator[None]:
    """Libraries raise almost anything on a bad file, and their text can quote a patient's name."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (LowFieldError, ImportError):
        raise
    except ImageError as error:
        problem = error.with_choice if takes_choices and isinstance(error, ChoiceError) else error
        raise LowFieldError(f"{shown} {problem}") from None
    except PermissionError as error:
        raise LowFieldError(f"No permission to read {shown}. Ask its owner for access.") from error
    except MemoryError as error:
        raise LowFieldError(f"Cannot read {shown}. {NOT_ENOUGH_MEMORY}") from error
    except Exception as error:
        known = _PROBLEMS.get(getattr(error, "errno", None), DAMAGED)
        raise LowFieldError(f"{shown} {known}") from error
