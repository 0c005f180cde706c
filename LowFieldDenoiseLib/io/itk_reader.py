"""Formats with a text header, read by ITK as Slicer reads them."""

from __future__ import annotations

import math
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from glob import escape
from pathlib import Path
from typing import Any

import numpy as np

from ..limits import MAX_VOXELS
from ..volume import LPS_TO_RAS, Array, Grid
from .protocol import FLAT, HALF_A_PAIR, IN_COLOUR, Header, ImageError
from .quiet import calling_itk

_LONGEST_HEADER_BYTES = 1 << 20


def text_fields(path: Path, separator: str, end: str) -> Mapping[str, str]:
    """The header's fields by lower-case name without spaces, up to the first match of `end`.

    ITK does not say which fields it had to make up, or where it took the voxels from.
    """
    with path.open(encoding="utf-8", errors="surrogateescape") as stream:
        text = stream.read(_LONGEST_HEADER_BYTES)
    last = re.search(end, text)
    lines = text[: last.end() if last else None].splitlines()
    pairs = (line.partition(separator) for line in lines)
    return {name.replace(" ", "").lower(): value.strip() for name, _, value in pairs}


def with_voxel_files(header_file: Path, name: str) -> tuple[Path, ...]:
    """The header, and whatever `name` means in it: nothing, a file, a list of them or a pattern."""
    folder, first_word = header_file.parent, name.partition(" ")[0]
    if first_word.upper() in ("", "LOCAL"):
        return (header_file,)
    if first_word.upper() == "LIST":
        lines = os.fsdecode(header_file.read_bytes()).rpartition(name)[2].strip().splitlines()
        return header_file, *(folder / line.strip() for line in lines)
    if "%" in name and not (folder / name).exists():
        return header_file, *folder.glob(re.sub(r"%\d*d", "*", escape(first_word)))
    if not (folder / name).is_file():
        raise ImageError(HALF_A_PAIR.format(name))
    return header_file, folder / name


def read_header(
    path: Path, image_io: str, *, unit_mm: float = 1.0, text: str | None = None
) -> Header:
    """With `text`, ITK reads that in place of the file's own content."""
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)

    @contextmanager
    def reading() -> Iterator[None]:
        with calling_itk(), ExitStack() as cleanup:
            file = path
            if text is not None:
                file = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "header")
                file.write_bytes(os.fsencode(text))
            reader.SetFileName(str(file))
            yield

    def execute() -> Any:
        with reading():
            return reader.Execute()

    with reading():
        reader.ReadImageInformation()
    return header_of(reader, reader.GetNumberOfComponents(), execute, unit_mm)


def header_of(
    described: Any, channels: int, image: Callable[[], Any], unit_mm: float = 1
) -> Header:
    """`described` is a SimpleITK image, or a reader that has read a header."""
    import SimpleITK as sitk

    size, axis_count = described.GetSize(), described.GetDimension()
    if axis_count < 3:
        raise ImageError(FLAT)
    if described.GetPixelID() in (sitk.sitkComplexFloat32, sitk.sitkComplexFloat64):
        channels = 1
    if channels in (3, 4) and described.GetPixelID() == sitk.sitkVectorUInt8:
        raise ImageError(IN_COLOUR)
    steps = np.reshape(described.GetDirection(), (axis_count, axis_count)) * described.GetSpacing()
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3] = unit_mm * np.column_stack([steps[:3, :3], described.GetOrigin()[:3]])

    def load(volume_index: int) -> Array:
        if math.prod(size) * channels > MAX_VOXELS:
            raise ImageError(
                f"is too large: its volumes hold over {MAX_VOXELS:,} voxels together. "
                "Save the one you need as a file of its own."
            )
        owner = image()
        volumes = sitk.GetArrayViewFromImage(owner).reshape(-1, *size[2::-1], channels)
        time_point, channel = divmod(volume_index, channels)
        return np.array(volumes[time_point, ..., channel].T)

    return Header(Grid(size[:3], LPS_TO_RAS @ ijk_to_lps), math.prod(size[3:]) * channels, load)
