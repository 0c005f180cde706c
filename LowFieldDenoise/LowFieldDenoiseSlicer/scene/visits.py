"""Which loaded scans belong to one visit, and which of those are fused.

The library decides by their files, as it does for a folder. Its answer is kept in a tag, because
saving a scene puts every patient's scans into one folder.
"""

from __future__ import annotations

import contextlib
import json
import uuid
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace

from LowFieldDenoiseLib import io
from LowFieldDenoiseLib.batch import names
from LowFieldDenoiseLib.batch.sessions import scans_of
from LowFieldDenoiseLib.batch.stacks import stacks_by_session
from LowFieldDenoiseLib.errors import LowFieldError
from LowFieldDenoiseLib.io.dicom_signature import may_be_dicom
from LowFieldDenoiseLib.volume import Grid

from ..worker.messages import names_a_result
from . import images, nodes, provenance
from .mrml import Scene, VolumeNode
from .nodes import Kind, Link
from .source_files import SourceFiles

_PLACE_TAG = "Visit"
_UNTICKED_TAG = "Unticked"


@dataclass(frozen=True)
class Stack:
    """Scans of one contrast, whose name may be unknown. The result lies on the first `ticked`."""

    contrast: str | None
    scans: Sequence[VolumeNode]
    ticked: Sequence[VolumeNode]


@dataclass(frozen=True)
class Visit:
    """`unrelated` are the other loaded scans, which the user may know to belong here."""

    stacks: Sequence[Stack] = ()
    unrelated: Sequence[VolumeNode] = ()

    @property
    def to_denoise(self) -> list[Sequence[VolumeNode]]:
        return [stack.ticked for stack in self.stacks if stack.ticked]


@dataclass(frozen=True)
class _Place:
    visit: str
    stack: int | str
    contrast: str | None
    rank: int | str


@dataclass(frozen=True)
class _LoadedSource(io.Source):
    """Answers from its node, since Slicer's own process lacks the packages that read files."""

    grid: Grid = field(kw_only=True, compare=False)

    def read_grid(self) -> Grid:
        return self.grid


class Visits:
    def __init__(self, scene: Scene, files: SourceFiles) -> None:
        self._scene = scene
        self._files = files
        self._sources: dict[VolumeNode, io.Source | None] = {}

    def of(self, scan: VolumeNode, reference: VolumeNode | None) -> Visit:
        """`scan` is always ticked, and leads its stack. No reference is ever part of a visit."""
        volumes = nodes.volumes(self._scene)
        references = [reference, *(nodes.linked(node, Link.REFERENCE) for node in volumes)]
        scans = [n for n in volumes if n is scan or (is_scan(n) and n not in references)]
        self._sort_new_files([node for node in scans if not nodes.tag(node, "Processed")])
        places = _places(scans)
        stacks: dict[int | str, list[VolumeNode]] = {}
        for node in scans:
            if places[node].visit == places[scan].visit:
                stacks.setdefault(places[node].stack, []).append(node)

        def stack(members: list[VolumeNode]) -> Stack:
            members = sorted(members, key=lambda node: str(places[node].rank))
            ticked = [node for node in members if node is scan or _is_ticked(node)]
            # Staying on the scan of an earlier result lets the new one replace it.
            earlier = provenance.latest_results(ticked[0]) if ticked else []
            leaders = [nodes.linked(result, Link.SOURCE) for result in earlier]
            ticked.sort(key=lambda node: (node is not scan, node not in leaders))
            return Stack(places[members[0]].contrast, members, ticked)

        unrelated = [node for node in scans if places[node].visit != places[scan].visit]
        return Visit([stack(members) for members in stacks.values()], unrelated)

    def _sort_new_files(self, scans: Sequence[VolumeNode]) -> None:
        self._sources = {node: each for node, each in self._sources.items() if node.GetScene()}
        known = len(self._sources)
        for node in scans:
            is_new = node not in self._sources and not nodes.tag(node, _PLACE_TAG)
            # Slicer handles events while loading, before a volume has its voxels.
            if is_new and node.GetImageData() and self._files.first(node):
                self._sources[node] = self._source_of(node)
        if len(self._sources) == known:
            return
        # Of a file that was loaded twice, the first node stands for it.
        node_of = {source: node for node, source in reversed(self._sources.items()) if source}
        for stacks in stacks_by_session(scans_of(list(reversed(node_of)))):
            visit = uuid.uuid4().hex
            for number, stack in enumerate(stacks):
                for rank, scan in enumerate(stack.scans):
                    place = _Place(visit, number, scan.contrast, rank)
                    nodes.set_tags(node_of[scan.source], {_PLACE_TAG: json.dumps(astuple(place))})

    def _source_of(self, node: VolumeNode) -> io.Source | None:
        file = self._files.first(node)
        assert file
        with contextlib.suppress(LowFieldError):
            source = io.source_of(file) if may_be_dicom(file) else io.Source(file, (file,))
            grid = images.world_grid_of(node)
            return _LoadedSource(source.path, source.files, source.series, grid=grid)
        return None


def is_scan(node: VolumeNode) -> bool:
    return not nodes.tag(node, "Processed") or nodes.is_kind(node, Kind.SIMULATED)


def set_ticked(node: VolumeNode, is_ticked: bool) -> None:
    nodes.set_tags(node, {_UNTICKED_TAG: None if is_ticked else True})
    if not is_ticked:
        nodes.set_link(node, Link.JOINS, None)


def join(node: VolumeNode, scan: VolumeNode) -> None:
    """Takes the user's word that `node` is from the visit of `scan`."""
    nodes.set_link(node, Link.JOINS, nodes.linked(scan, Link.JOINS) or scan)
    set_ticked(node, True)


def _is_ticked(node: VolumeNode) -> bool:
    return not (nodes.tag(node, _UNTICKED_TAG) or names_a_result(node.GetName()))


def _places(scans: Sequence[VolumeNode]) -> dict[VolumeNode, _Place]:
    places: dict[VolumeNode, _Place] = {}
    for node in scans:
        place = _own_place(node)
        # A clone has its original's tags, but is not another measurement.
        places[node] = replace(place, visit=node.GetID()) if place in places.values() else place
    for node in scans:
        if host := places.get(nodes.linked(node, Link.JOINS)):
            own = places[node]
            visit = [host, *(place for place in places.values() if place.visit == host.visit)]
            alike = [place for place in visit if own.contrast in (None, place.contrast)]
            apart = replace(own, visit=host.visit, stack=node.GetID())
            places[node] = replace(alike[0], rank=node.GetID()) if alike else apart
    return places


def _own_place(node: VolumeNode) -> _Place:
    """A volume that came from no file goes by its name."""
    if text := nodes.tag(node, _PLACE_TAG):
        return _Place(*json.loads(text))
    name = node.GetName()
    if nodes.tag(node, "Processed"):
        return _Place(node.GetID(), 0, None, name)
    contrast = names.contrast_in(name)
    return _Place(names.session_in(name), contrast or node.GetID(), contrast, name)
