"""Prepared scans on the disk, so that a cohort may be larger than memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ...io.atomic import atomic_folder

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")

_LARGEST_IN_MEMORY_BYTES = 100_000


class _OnDisk:
    """An array that is mapped only while it is read, since each open map holds a file handle."""

    def __init__(self, path: Path) -> None:
        self._path = path
        mapped = self._map()
        self.shape, self.size = mapped.shape, mapped.size

    def __getitem__(self, index: Any) -> Any:
        return np.array(self._map()[index])

    def _map(self) -> Any:
        return np.load(self._path, mmap_mode="r")


def stored(record_type: type[Record], folder: Path, make: Callable[[], Record]) -> Record:
    """A dataclass of arrays, made only if `folder` does not hold it yet."""
    names = [field.name for field in fields(record_type)]
    if not folder.exists():
        record = make()
        with atomic_folder(folder) as partial:
            for name in names:
                np.save(partial / f"{name}.npy", np.asarray(getattr(record, name), order="C"))
    paths = {name: folder / f"{name}.npy" for name in names}
    return record_type(
        **{
            name: _OnDisk(path) if path.stat().st_size > _LARGEST_IN_MEMORY_BYTES else np.load(path)
            for name, path in paths.items()
        }
    )
