"""Telling DICOM files from their neighbours, without the cost of importing pydicom."""

from __future__ import annotations

from pathlib import Path

from .formats import extension_of, is_lone_img

_PREAMBLE_BYTES = 128
# Old archives leave out the preamble and begin with one of these elements of group 2 or 8.
_BARE_STARTS = (b"\2\0\0\0", b"\2\0\1\0", b"\x08\0\0\0", b"\x08\0\5\0", b"\x08\0\x08\0")


def may_be_dicom(file: Path) -> bool:
    """Goes by content. True also for a file only named like DICOM, which then counts as damaged."""
    if file.suffix.lower() in (".dcm", ".ima"):
        return True
    try:
        if not file.is_file():
            return False
        with file.open("rb") as stream:
            start = stream.read(_PREAMBLE_BYTES + 4)
    except PermissionError:
        return not file.suffix
    if start[_PREAMBLE_BYTES:] == b"DICM":
        return True
    if extension_of(file) and not is_lone_img(file):
        return False
    # A numbered file that ends within its preamble is a slice whose copying broke off.
    if len(start) <= _PREAMBLE_BYTES and not any(start):
        return file.name.lower().removesuffix(".img")[-1:].isdigit()
    return start.startswith(_BARE_STARTS)
