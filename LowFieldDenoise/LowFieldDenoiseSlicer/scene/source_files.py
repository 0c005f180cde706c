"""Finds the files that a volume was loaded from."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from LowFieldDenoiseLib.io.dicom_signature import may_be_dicom

from .mrml import VolumeNode


class SourceFiles:
    """`file_in_database` looks up an instance's UID in the DICOM module, and may give nothing."""

    def __init__(self, file_in_database: Callable[[str], str]) -> None:
        self._file_in_database = file_in_database

    def first(self, node: VolumeNode) -> Path | None:
        """Through the DICOM module's database, or from Add Data. None if no file is left."""
        storage = node.GetStorageNode()
        names = [*map(self._file_in_database, _uids(node)[:1])]
        names.append(storage and storage.GetFullNameFromFileName())
        return next((Path(name) for name in names if name and Path(name).is_file()), None)

    def dicom(self, node: VolumeNode) -> list[str]:
        """Empty if the volume did not come from DICOM."""
        files = [self._file_in_database(uid) for uid in _uids(node)]
        if files and all(files):
            return list(dict.fromkeys(files))
        first, storage = self.first(node), node.GetStorageNode()
        if not (first and storage and may_be_dicom(first)):
            return []
        others = map(storage.GetFullNameFromNthFileName, range(storage.GetNumberOfFileNames()))
        return list(dict.fromkeys(str(Path(file)) for file in [first, *others]))


def _uids(node: VolumeNode) -> list[str]:
    return (node.GetAttribute("DICOM.instanceUIDs") or "").split()
