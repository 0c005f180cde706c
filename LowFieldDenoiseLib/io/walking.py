"""The visible files under a folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from .atomic import real_path


def walk(
    root: Path, skip: Callable[[Path], bool] = lambda folder: False
) -> Iterator[tuple[Path, list[Path] | None]]:
    """Each folder with its files in name order, or with None if it cannot be listed.

    Follows links, as cohorts are often put together from them, but never in a circle.
    """

    def visit(folder: Path, above: frozenset[Path]) -> Iterator[tuple[Path, list[Path] | None]]:
        place = real_path(folder)
        if place in above:
            return
        try:
            entries = visible_entries(folder)
        except OSError:
            yield folder, None
            return
        subfolders = {entry for entry in entries if os.path.isdir(entry)}  # noqa: PTH112
        yield folder, [entry for entry in entries if entry not in subfolders]
        for subfolder in sorted(subfolders):
            if not skip(subfolder):
                yield from visit(subfolder, above | {place})

    return visit(root, frozenset())


def visible_entries(folder: Path) -> list[Path]:
    """Hidden names are unfinished outputs, macOS's ._ twins, version control and the like."""
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
