"""Prepared scans on the disk, so that a cohort may be larger than memory."""

from __future__ import annotations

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


def save(record: DataclassInstance, folder: Path) -> None:
    """A dataclass of arrays."""
    with atomic_folder(folder, overwrite=True) as partial:
        for name, array in vars(record).items():
            np.save(partial / f"{name}.npy", np.asarray(array, order="C"))


def load(record_type: type[Record], folder: Path) -> Record:
    paths = {field.name: folder / f"{field.name}.npy" for field in fields(record_type)}
    return record_type(
        **{
            name: _OnDisk(path) if path.stat().st_size > _LARGEST_IN_MEMORY_BYTES else np.load(path)
            for name, path in paths.items()
        }
    )
