"""Which scans of a session show one contrast, and so may be fused."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from ..errors import LowFieldError
from ..io import bids
from ..volume import AxisOrder
from . import names
from .sessions import Scan, split_extension

# BIDS entities in which scans of one contrast may differ. Any other keeps them apart.
_VIEW_ENTITIES = ("acq", "run", "chunk")
_TIMINGS = ("RepetitionTime", "EchoTime", "InversionTime")
# A scanner's protocols for one contrast differ between planes by up to a third.
_MOST_TIMING_RATIO = 1.5
# A scan with less than this share of the largest field of view would crop the result.
_LEAST_FIELD_SHARE = 0.6


@dataclass(frozen=True)
class Stack:
    """The scans behind one result, which lies on the first and is called `name`.

    `remark` tells the user why it was not fused with others that it may belong with.
    """

    name: str
    scans: tuple[Scan, ...]
    remark: str = ""


def stacks_by_session(scans: Sequence[Scan]) -> list[list[Stack]]:
    """Each session's stacks, starting with the one whose grid suits the others best."""
    sessions: defaultdict[Hashable, list[Scan]] = defaultdict(list)
    for scan in scans:
        sessions[scan.session].append(scan)
    stacked = [_stacks(_widest_axial_first(session)) for session in sessions.values()]
    # A name made by leaving words out must not be one that anything else has.
    uses = Counter(stack.name.casefold() for stacks in stacked for stack in stacks)
    owners = {scan.name.casefold(): scan for scan in scans}

    def settled(stack: Stack) -> Stack:
        name = stack.name.casefold()
        is_free = uses[name] == 1 and owners.get(name, stack.scans[0]) in stack.scans
        holds_others = name.endswith("/") and any(
            other.startswith(name) and other != name for other in uses
        )
        return stack if is_free and not holds_others else replace(stack, name=stack.scans[0].name)

    return [[settled(stack) for stack in stacks] for stacks in stacked]


def _stacks(session: Sequence[Scan]) -> list[Stack]:
    groups: list[list[Scan]] = []
    for scan in session:
        fitting = [group for group in groups if all(_same_contrast(scan, each) for each in group)]
        if len(fitting) == 1:
            fitting[0].append(scan)
        else:
            groups.append([scan])
    return [Stack(_shared_name(group), tuple(group), _remark(group, groups)) for group in groups]


def _remark(group: Sequence[Scan], groups: Sequence[Sequence[Scan]]) -> str:
    contrast = group[0].contrast
    if contrast and sum(each[0].contrast == contrast for each in groups) > 1:
        return f"It was not fused with the session's other {contrast}, whose protocol may differ."
    if not contrast and len(group) == 1 < len(groups):
        return "Its name does not give one contrast, such as T2w, so it was not fused with others."
    return ""


def _same_contrast(one: Scan, other: Scan) -> bool:
    ours, theirs = _protocol(one), _protocol(other)
    pairs = [(ours[key], theirs[key]) for key in ours.keys() & theirs.keys()]
    is_timed = {"RepetitionTime", "EchoTime"} <= ours.keys() & theirs.keys()
    if (
        one.contrast != other.contrast
        or any(max(pair) > _MOST_TIMING_RATIO * min(pair) for pair in pairs)
        or (is_timed and ("InversionTime" in ours) != ("InversionTime" in theirs))
    ):
        return False
    if one.source.series and other.source.series:
        # Without a name, only the very same protocol is evidence.
        same_protocol = is_timed and one.source.series.contrast == other.source.series.contrast
        return bool(one.contrast) or same_protocol
    first, second = (bids.entities_of(scan.source.stem) for scan in (one, other))
    differing = {key for key in first | second if first.get(key) != second.get(key)}
    return (
        bool(one.contrast)
        and differing.issubset(_VIEW_ENTITIES)
        and (_acquisition_label(one) == _acquisition_label(other) or is_timed)
        # A copy in another format is not another measurement.
        and one.source.path.with_name(one.source.stem)
        != other.source.path.with_name(other.source.stem)
    )


def _acquisition_label(scan: Scan) -> str:
    return names.without_plane(bids.entities_of(scan.source.stem).get("acq", ""))


def _protocol(scan: Scan) -> Mapping[str, float]:
    """The numbers that decide contrast, as far as they are stated, in their format's units."""
    stated: dict[str, Any] = {
        key: scan.acquisition.get(key) for key in (*_TIMINGS, "MagneticFieldStrength")
    }
    if series := scan.source.series:
        times_ms = series.repetition_ms, series.echo_ms, series.inversion_ms
        stated = dict(zip(_TIMINGS, times_ms, strict=True))
    numbers = {}
    for key, value in stated.items():
        with suppress(TypeError, ValueError):
            numbers[key] = float(value)
    return {key: number for key, number in numbers.items() if number > 0}


def _widest_axial_first(session: Sequence[Scan]) -> list[Scan]:
    if len(session) == 1:
        return list(session)
    views = {scan: _view(scan) for scan in session}
    widest = max(field for field, _ in views.values())
    return sorted(
        session, key=lambda scan: (views[scan][0] < _LEAST_FIELD_SHARE * widest, not views[scan][1])
    )


def _view(scan: Scan) -> tuple[float, bool]:
    """The field of view in cubic millimetres, and whether the slices are axial."""
    try:
        grid = scan.source.read_grid()
    except LowFieldError:
        return 0.0, False
    spacing_mm = AxisOrder.to_ras(grid).of_grid(grid).spacing_mm
    return float(np.prod(grid.extent_mm)), bool(np.isclose(spacing_mm[2], spacing_mm.max()))


def _shared_name(scans: Sequence[Scan]) -> str:
    """Without planes or repeats, so that a result keeps its name when a scan is added."""
    stem, extension = split_extension(scans[0].name)
    if not scans[0].contrast:
        return scans[0].name
    if not (entities := bids.entities_of(scans[0].source.stem)):
        return (names.without_view(stem) or stem) + extension
    protocol, *others = {_acquisition_label(scan) for scan in scans}
    # With no other plane beside it, the "cor" of acq-corrected is no plane.
    if protocol and len(scans) == 1 and entities["acq"].islower():
        protocol = entities["acq"]
    views = dict.fromkeys(_VIEW_ENTITIES, "") | {"acq": "" if others else protocol}
    shared = {key: label for key, label in (entities | views).items() if label}
    return f"{PurePosixPath(stem).with_name(bids.name_of(shared, bids.suffix_of(stem)))}{extension}"
