"""Which volumes each kind of comparison shows, in what order and under what captions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum

from ..translation import tr as _
from . import layouts
from .mrml import VolumeNode
from .nodes import Link, linked
from .provenance import fallback_of, label_of, latest_results, sources_used


class Figure(Enum):
    VISIT = "visit"
    SIDE_BY_SIDE = "side-by-side"
    REMOVED = "removed"
    REFERENCE = "reference"
    UNCERTAINTY = "uncertainty"
    FADE = "fade"


@dataclass(frozen=True)
class Column:
    """One view for each plane. `volume` is None while it is computed, or once it is deleted.

    It starts with the window of `window_from` and stays linked to it. Without that, it shares a
    window with the volumes of its own kind.
    """

    role: str
    scan_name: str
    volume: VolumeNode | None
    window_from: VolumeNode | None = None
    overlay: Column | None = None
    is_warning: bool = False

    def caption(self, fade: float = 0) -> str:
        lines = [self.role]
        if self.overlay:
            shares = [(self.role, 1 - fade), (self.overlay.role, fade)]
            lines = [f"{role} {share:.0%}" for role, share in shares if round(share, 2)]
        return "\n".join([*lines, self.scan_name])


def title(figure: Figure) -> str:
    return {
        Figure.VISIT: _("Every contrast"),
        Figure.SIDE_BY_SIDE: _("Before and after"),
        Figure.REMOVED: _("What was removed"),
        Figure.REFERENCE: _("Reference and difference"),
        Figure.UNCERTAINTY: _("Uncertainty"),
        Figure.FADE: _("Fade in one view"),
    }[figure]


def without_results(scan: VolumeNode, reference: VolumeNode | None) -> list[Column]:
    return [_scan(_("Low field"), scan), *([_scan(_("Reference"), reference)] if reference else [])]


def of_visit(scans: Sequence[VolumeNode]) -> list[Column]:
    """The layout wraps these into a row of scans above a row of their results."""
    pairs = []
    for scan in scans[: layouts.MAX_COLUMNS // 2]:
        if results := latest_results(scan):
            pairs.append((_before(results[0]), _after(results[0])))
        else:
            pairs.append((_scan(_("Before"), scan), Column(_("No result"), scan.GetName(), None)))
    return [column for row in zip(*pairs, strict=True) for column in row]


def of_results(figure: Figure, results: Sequence[VolumeNode]) -> list[Column]:
    """For the result of one model, or those of two on the same scans."""
    before, after = _before(results[0]), [_after(result) for result in results]
    match figure:
        case Figure.FADE:
            return [replace(before, overlay=after[0], is_warning=after[0].is_warning)]
        case Figure.REFERENCE:
            return _against_reference(results)
        case Figure.UNCERTAINTY:
            return [before, *after, *_maps(results, Link.UNCERTAINTY, _("{model} uncertainty"))]
        case Figure.REMOVED:
            removed = _maps(results, Link.REMOVED, _("Removed by {model}"))
            return [before, *after, *_between(results), *removed]
    return [before, *after]


def _scan(role: str, scan: VolumeNode) -> Column:
    return Column(role, scan.GetName(), scan, window_from=scan)


def _before(result: VolumeNode) -> Column:
    return _scan(_("Before"), linked(result, Link.SOURCE))


def _after(result: VolumeNode) -> Column:
    count, fell_back = len(sources_used(result)), bool(fallback_of(result))
    role = _("{count} scans fused and denoised ({model})") if count > 1 else _("Denoised ({model})")
    if fell_back:
        role = _("Not denoised, only interpolated")
    role = role.format(model=label_of(result), count=count)
    return replace(_before(result), role=role, volume=result, is_warning=fell_back)


def _against_reference(results: Sequence[VolumeNode]) -> list[Column]:
    """The paper's figures 2 and 3 for one model, and its figure 4, Cycle-GAN first, for two."""
    first = results[0]
    reference = linked(first, Link.REFERENCE)

    def beside_reference(column: Column, aligned: VolumeNode | None) -> Column:
        if aligned:
            role = _("{role}, aligned").format(role=column.role)
            column = replace(column, role=role, volume=aligned)
        # Only scoring shows that the scan is in the reference's units.
        return replace(column, window_from=reference) if linked(first, Link.SCORES) else column

    return [
        beside_reference(_before(first), linked(first, Link.ALIGNED_SOURCE)),
        _scan(_("Reference"), reference),
        *(beside_reference(_after(each), linked(each, Link.ALIGNED)) for each in results[::-1]),
        *_between(results, linked(first, Link.ALIGNED_BETWEEN)),
        *_maps(results[::-1], Link.DIFFERENCE, _("{model} - reference")),
    ]


def _maps(results: Sequence[VolumeNode], link: Link, role: str) -> list[Column]:
    name = _before(results[0]).scan_name
    return [Column(role.format(model=label_of(each)), name, linked(each, link)) for each in results]


def _between(results: Sequence[VolumeNode], aligned: VolumeNode | None = None) -> list[Column]:
    """In a window of its own: two models differ by far less than either removes."""
    if len(results) != 2:
        return []
    first, second = results
    volume = aligned or linked(first, Link.BETWEEN)
    role = f"{label_of(second)} - {label_of(first)}"
    return [Column(role, _before(first).scan_name, volume, window_from=volume)]
