"""Files and folders that appear whole or not at all.

Work goes to a hidden `.partial` path beside the target and is renamed once it is on the disk.
A kill can leave that path behind, but never anything under the target's name.
"""

from __future__ import annotations

import errno
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from ..errors import LowFieldError

AnyPath = str | os.PathLike[str]

_ADVICE = {
    errno.ENOSPC: "the disk is full. Free some space or choose another place.",
    errno.EDQUOT: "the disk quota is used up. Free some space or choose another place.",
    errno.EFBIG: "the file size limit was reached. Raise it or choose another place.",
}


@dataclass(frozen=True)
class _Pending:
    target: Path
    partial: Path
    overwrite: bool


_group: ContextVar[list[_Pending] | None] = ContextVar("group", default=None)


@contextmanager
def atomic_file(target: AnyPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Yields a path to write, which becomes `target` if the block ends well.

    The path ends in `.partial`, so tell a library that goes by the extension which format to use.
    """
    target, group = Path(target), _group.get()
    with explaining_write_errors(target):
        place = _place_of(target)
        partial = _partial_for(place)
        if any(_place_of(other.target) == place for other in group or ()):
            raise LowFieldError(f"Two outputs are both named {target}. Give each its own name.")
        if not overwrite:
            refuse_existing(target)
        place.parent.mkdir(parents=True, exist_ok=True)
        # Writes into an unfinished folder must not wait for the group: they move with the folder.
        token = _group.set(None)
        try:
            yield partial
            _flush(partial)
            if group is None:
                _publish([_Pending(target, partial, overwrite)])
            else:
                group.append(_Pending(target, partial, overwrite))
        except BaseException:
            _remove(partial)
            raise
        finally:
            _group.reset(token)


@contextmanager
def atomic_folder(target: AnyPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Yields an empty folder to fill, which becomes `target` if the block ends well."""
    with atomic_file(target, overwrite=overwrite) as partial:
        partial.mkdir()
        yield partial


@contextmanager
def together() -> Iterator[None]:
    """Holds back the block's atomic writes until all are on the disk, then renames them in turn."""
    if _group.get() is not None:
        yield
        return
    group: list[_Pending] = []
    token = _group.set(group)
    try:
        yield
        _publish(group)
    finally:
        _group.reset(token)
        for pending in group:
            _remove(pending.partial)


def is_taken(target: Path) -> bool:
    return any(target.iterdir()) if target.is_dir() else target.exists()


def real_path(path: AnyPath) -> Path:
    """`Path.resolve` raises on a link to itself."""
    return Path(os.path.realpath(path))


def check_writable(target: Path, *, overwrite: bool) -> None:
    """Permission bits do not tell the truth on network shares, so this tries it."""
    with explaining_write_errors(target):
        if not overwrite:
            refuse_existing(target)
        nearest = next(folder for folder in _place_of(target).parents if os.path.lexists(folder))
        # Not with tempfile, which on Windows takes a refusal for a name in use and tries forever.
        probe = _partial_for(nearest / target.name)
        probe.touch()
        probe.unlink(missing_ok=True)


def refuse_existing(target: Path) -> None:
    if is_taken(target):
        raise LowFieldError(f"{target} already exists. Choose another name, or pass --overwrite.")


def remove_leftovers(target: Path) -> None:
    """Clears away what killed writers of `target` left. Only safe when nobody is writing it."""
    place = _place_of(target)
    for leftover in place.parent.glob(f"{_hidden_name(place)}.*.partial"):
        _remove(leftover)


@contextmanager
def explaining_write_errors(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = _ADVICE.get(error.errno or 0, f"{error.strerror or error}. Choose another place.")
        raise LowFieldError(f"Cannot write {target}: {advice}") from error


def _publish(group: list[_Pending]) -> None:
    for pending in group:
        if not pending.overwrite:
            refuse_existing(pending.target)
    for pending in group:
        with explaining_write_errors(pending.target):
            _move(pending.partial, _place_of(pending.target))


def _place_of(target: Path) -> Path:
    """A link to a file is replaced, not followed: in DataLad it points at the only copy."""
    return real_path(target) if target.is_dir() else real_path(target.parent) / target.name


def _partial_for(place: Path) -> Path:
    return place.with_name(f"{_hidden_name(place)}.{secrets.token_hex(4)}.partial")


def _hidden_name(target: Path) -> str:
    """Short whatever the target's name, which may already be as long as the system allows."""
    return f".{zlib.crc32(os.fsencode(target.name)):08x}"


def _flush(path: Path) -> None:
    """Without this, a power cut after the rename could leave an empty file under the final name."""
    for file in (path, *path.rglob("*")):
        if file.is_file():
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())


def _move(partial: Path, target: Path) -> None:
    if not (partial.is_dir() and target.is_dir()):
        partial.replace(target)
        return
    # No system renames one folder over another, so the old one steps aside first.
    previous = target.rename(partial.with_suffix(".previous"))
    try:
        partial.rename(target)
    except BaseException:
        previous.rename(target)
        raise
    _remove(previous)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
