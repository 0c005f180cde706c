"""What a folder remembers of the work done in it, so that a rerun knows what is still good."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..io.atomic import AnyPath, atomic_file, real_path, together

_FOLDER = ".lowfielddenoise"


@dataclass(frozen=True)
class Record:
    """One task. `origins` tell where its inputs lay, and `inputs` what they held.

    `outputs` gives each output's checksum: None while it is put in place, empty if left out.
    `stale` does the same for those of earlier inputs or settings that were not asked for again.
    """

    name: str
    settings: str = ""
    origins: list[str] = field(default_factory=list)
    inputs: str = ""
    outputs: dict[str, str | None] = field(default_factory=dict)
    stale: dict[str, str | None] = field(default_factory=dict)
    result: Any = None
    is_finished: bool = False


@dataclass(frozen=True)
class Records:
    """The records of the outputs in `folder`, one file each so that jobs never share one."""

    folder: Path

    @property
    def place(self) -> Path:
        return self.folder / _FOLDER

    def __iter__(self) -> Iterator[Record]:
        found = (_load(file) for file in sorted(self.place.glob("*.record")))
        return (record for record in found if record)

    def file_of(self, name: str) -> Path:
        return self.place / f"{digest(name)[:24]}.record"

    def get(self, name: str) -> Record:
        return _load(self.file_of(name)) or Record(name)

    def put(self, record: Record) -> None:
        write_text(self.file_of(record.name), json.dumps(asdict(record)))

    def put_reports(self, texts: Mapping[str, str]) -> None:
        """Each leaves a mark named after its content, which no other job's report can undo."""
        with together():
            for name, text in texts.items():
                mark = hashlib.sha256(text.encode(errors="replace")).hexdigest()
                write_text(self.place / f"{mark}.report", "")
                write_text(self.folder / name, text)

    def is_own_report(self, file: Path) -> bool:
        return (self.place / f"{checksum([file])}.report").exists()

    def relative(self, path: AnyPath) -> str:
        """From the folder, so that a study may be moved whole. Another drive has no such path."""
        place = real_path(Path(path).parent) / Path(path).name
        with suppress(ValueError):
            place = Path(os.path.relpath(place, real_path(self.folder)))
        return place.as_posix()


def digest(value: Any) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def checksum(paths: Iterable[Path]) -> str:
    """One file's SHA-256, or for several files or a folder, the SHA-256 of theirs.

    It is empty for a file that is missing or unreadable, about which reading it says more.
    """
    sums = [_checksum_of(path) for path in paths]
    return sums[0] if len(sums) == 1 else digest(sums)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path, overwrite=True) as partial:
        partial.write_bytes(text.encode(errors="replace"))


def _checksum_of(path: Path) -> str:
    try:
        if path.is_dir():
            return digest(sorted(map(_checksum_of, filter(Path.is_file, path.iterdir()))))
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return ""


def _load(file: Path) -> Record | None:
    try:
        return Record(**json.loads(file.read_bytes()))
    except (OSError, TypeError, ValueError):
        return None
