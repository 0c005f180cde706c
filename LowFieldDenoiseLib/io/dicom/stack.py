"""The frames of a series, put in order as one or more regular volumes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from ...volume import LPS_TO_RAS, UNMOVED_CORNERS, Array, Grid
from ..loading import listed
from ..protocol import FLAT, IN_COLOUR, WITHOUT_GEOMETRY, Header, ImageError
from ..shear import is_sheared, squared_up
from ..walking import visible_entries
from .instance import NOT_ANATOMY, Frame, Instance, read_instance
from .pixels import load_frames

_SAME_POSITION_MM = 0.01
_SAME_PLANE = 1e-3
# Some scanners state the timing that each slice really got, which varies a little.
_SAME_WEIGHTING = 0.02
# Scanners round positions, some to a tenth of a millimetre.
_ROUNDING_MM = 0.1


def read_header(files: Sequence[Path]) -> Header:
    instances = [_usable(file) for file in files]
    frames = [frame for instance in instances for frame in instance.frames]
    if not all(frame.has_geometry for frame in frames):
        raise ImageError(WITHOUT_GEOMETRY)
    # A file that was downloaded twice is still one slice.
    distinct = {(f.instance_uid, f.position_lps, repr(f.volume_order)): f for f in frames}
    parallel = _main_stack(list(distinct.values()))
    first = parallel[0]
    along_row, along_column = np.reshape(first.orientation_lps, (2, 3))
    normal = np.cross(along_row, along_column)
    if not np.isclose(np.linalg.norm(normal), 1, atol=0.01):
        raise ImageError(WITHOUT_GEOMETRY)
    normal /= np.linalg.norm(normal)
    volumes = _volumes(_by_position(parallel, normal))
    positions_lps = np.array([frame.position_lps for frame in volumes[0]])
    shape = (*first.columns_rows, len(positions_lps))
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3, 1] = along_column * first.row_column_spacing_mm[0]
    ijk_to_lps[:3, 0] = along_row * first.row_column_spacing_mm[1]
    ijk_to_lps[:3, 2] = _even_step(positions_lps, normal)
    ijk_to_lps[:3, 3] = positions_lps[0]
    if np.isfinite(ijk_to_lps).all() and is_sheared(ijk_to_lps):
        # Axes that only rounded numbers put askew are squared up. A true tilt stays.
        square = squared_up(ijk_to_lps)
        if (np.abs(square - ijk_to_lps)[:3, :3] @ shape).max() <= 2 * _ROUNDING_MM:
            ijk_to_lps = square
    grid = Grid(shape, LPS_TO_RAS @ ijk_to_lps)

    def load(index: int) -> Array:
        if (component := volumes[index][0].component) in NOT_ANATOMY:
            raise ImageError(f"is marked as the {component} part of a scan. Give its magnitude.")
        return load_frames(volumes[index])

    def metadata(index: int) -> dict[str, object]:
        return {
            "dicom_files": tuple(dict.fromkeys(str(f.file.absolute()) for f in volumes[index])),
            "modality": instances[0].modality,
            UNMOVED_CORNERS: grid.corners_ras.tolist(),
        }

    def label(index: int) -> str:
        kinds = [_kind(volume[0]) for volume in volumes]
        repeat = f", time point {kinds[: index + 1].count(kinds[index])}"
        return kinds[index] + (repeat if kinds.count(kinds[index]) > 1 else "")

    return Header(grid, len(volumes), load, metadata, label)


def _usable(file: Path) -> Instance:
    instance = read_instance(file) or Instance(file)
    if instance.is_forbidden:
        raise PermissionError
    if not instance.frames:
        beside = visible_entries(file.parent)
        number = sum(other <= file for other in beside)
        raise ImageError(
            f"has a DICOM file that is damaged or cut short: number {number} of {len(beside)} in "
            "its folder, in name order. Copy the series again, or remove that file."
        )
    if instance.is_colour:
        raise ImageError(IN_COLOUR)
    if instance.is_mosaic:
        raise ImageError("is a Siemens mosaic. Convert it to NIfTI with dcm2niix.")
    return instance


def _volumes(slices: Sequence[Sequence[Frame]]) -> list[tuple[Frame, ...]]:
    """One frame from each position, all of one kind."""
    if len(slices) < 2:
        raise ImageError(FLAT)
    volumes = list(zip(*slices, strict=False))
    if len(set(map(len, slices))) == 1 and all(map(_are_alike, volumes)):
        return volumes
    frames = [frame for repeats in slices for frame in repeats]
    if _are_alike(frames):
        raise ImageError(
            "has more images at some slice positions than at others, so slices are missing or two "
            "scans are mixed. Export the series again."
        )
    counts = Counter(map(_kind, frames))
    raise ImageError(
        "mixes kinds of image, with slices missing from some: "
        f"{listed(f'{count} ({kind})' for kind, count in counts.items())}. "
        "Export the series again, with every slice of the magnitude image."
    )


def _are_alike(frames: Sequence[Frame]) -> bool:
    weightings = [frame.weighting for frame in frames]
    return len({frame.component for frame in frames}) == 1 and np.allclose(
        weightings, weightings[0], rtol=_SAME_WEIGHTING
    )


def _kind(frame: Frame) -> str:
    texts = zip(("TE {:g} ms", "TI {:g} ms", "b {:g}"), frame.weighting, strict=True)
    return ", ".join([frame.component, *(text.format(value) for text, value in texts if value)])


def _main_stack(frames: Sequence[Frame]) -> list[Frame]:
    """The parallel frames, without the one planning picture that some scanners add."""
    stacks: list[list[Frame]] = []
    for frame in frames:
        stack = next((stack for stack in stacks if _are_parallel(stack[0], frame)), None)
        if stack is None:
            stacks.append([frame])
        else:
            stack.append(frame)
        if len(stacks) > 2:
            break
    main = max(stacks, key=len)
    if len(frames) - len(main) > 1:
        raise ImageError(
            "mixes slices of different orientations or sizes, as a localizer does. "
            "Choose a series that is one stack of parallel slices."
        )
    return main


def _are_parallel(one: Frame, other: Frame) -> bool:
    return one.columns_rows == other.columns_rows and np.allclose(
        one.orientation_lps + one.row_column_spacing_mm,
        other.orientation_lps + other.row_column_spacing_mm,
        rtol=0,
        atol=_SAME_PLANE,
    )


def _by_position(frames: Sequence[Frame], normal: Array) -> list[list[Frame]]:
    """For each position along the normal, its frames in the order of their volumes."""
    ordered = sorted(frames, key=lambda frame: normal @ frame.position_lps)
    slices = [[ordered[0]]]
    for previous, frame in pairwise(ordered):
        if normal @ np.subtract(frame.position_lps, previous.position_lps) > _SAME_POSITION_MM:
            slices.append([])
        slices[-1].append(frame)
    return [sorted(repeats, key=lambda frame: frame.volume_order) for repeats in slices]


def _even_step(positions_lps: Array, normal: Array) -> Array:
    even = np.linspace(positions_lps[0], positions_lps[-1], len(positions_lps))
    step = even[1] - even[0]
    tolerance_mm = min(1.5 * _ROUNDING_MM, 0.2 * (step @ normal))
    if np.abs(positions_lps - even).max() <= tolerance_mm:
        return np.asarray(step)
    gaps_mm = np.diff(positions_lps @ normal)
    raise ImageError(
        f"has a missing slice or uneven slices: the gap after slice {gaps_mm.argmax() + 1} "
        f"is {gaps_mm.max():.3g} mm, where the smallest is {gaps_mm.min():.3g} mm. "
        "Copy or export the whole series again."
    )
