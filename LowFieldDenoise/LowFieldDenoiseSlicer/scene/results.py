"""Turns the worker's replies into nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..translation import tr as _
from ..worker.messages import Compared, Denoised, Image, Map, Picture, Simulated
from . import display, images, nodes, provenance
from .mrml import Node, Scene, TableNode, VolumeNode
from .nodes import Kind, Link
from .provenance import label_of

_FROM_COMPARING = (
    Link.DIFFERENCE,
    Link.ALIGNED,
    Link.ALIGNED_SOURCE,
    Link.ALIGNED_BETWEEN,
    Link.SCORES,
)
_FROM_DENOISING = (Link.REMOVED, Link.UNCERTAINTY, Link.BETWEEN)


def add_sample(scene: Scene, image: Image) -> VolumeNode:
    node = images.add_volume(scene, image, "Colin27")
    display.show_in_grey(node)
    return node


def add_simulated(
    source: VolumeNode, reply: Simulated, settings: Mapping[str, object]
) -> VolumeNode:
    """Its reference is in its own contrast, so that scores compare like with like."""
    name = _("{scan} simulated low field").format(scan=source.GetName())
    node, reference = _add_scan(source, reply.scan, name, Kind.SIMULATED), source
    if reply.truth:
        name = _("{scan} simulated reference").format(scan=source.GetName())
        reference = _add_scan(source, reply.truth, name, Kind.SIMULATED)
    nodes.set_tags(node, settings)
    nodes.set_link(node, Link.REFERENCE, reference)
    return node


def add_denoised(
    scans: Sequence[VolumeNode], pictures: Sequence[Picture], models: Sequence[Mapping[str, object]]
) -> list[VolumeNode]:
    """One result for each model, lying on the first scan. `models` holds the tags of each."""
    source, *others = scans
    results = []
    for model, picture in zip(models, pictures, strict=True):
        fell_back = picture.findings.fallback
        name = _("{scan} interpolated ({model})") if fell_back else _("{scan} denoised ({model})")
        name = name.format(scan=source.GetName(), model=model["Model"])
        results.append(_add_scan(source, picture.image, name, Kind.DENOISED))
        nodes.set_tags(results[-1], model)
        provenance.record(results[-1], picture, others)
    if len(results) == 2:
        nodes.set_link(results[0], Link.SECOND_MODEL, results[1])
    return results


def replace_earlier(results: Sequence[VolumeNode]) -> None:
    """Each takes the name of the result that it repeats, and its place in the user's views."""
    for result in results:
        for earlier in provenance.superseded_by(result):
            if earlier in results:
                continue
            if provenance.fallback_of(earlier) == provenance.fallback_of(result):
                result.SetName(earlier.GetName())
            display.swap_in_views(earlier, result)
            _remove_attached(earlier, *_FROM_DENOISING, *_FROM_COMPARING)
            nodes.remove(earlier)


def add_evidence(
    scans: Sequence[VolumeNode], results: Sequence[VolumeNode], reply: Denoised
) -> None:
    """What was removed from each scan, and the uncertainty."""
    for result, evidence in zip(results, reply.evidence, strict=True):
        for scan, removed in zip(scans, evidence.removed, strict=True):
            if removed:
                name = _("{result} removed") if scan is scans[0] else _("{scan} removed")
                name = name.format(result=result.GetName(), scan=scan.GetName())
                on_scan = replace(removed.image, ijk_to_ras=images.ijk_to_ras_of(scan))
                _add_map(result, Link.REMOVED, Map(on_scan, removed.limit), name, frame=scan)
        name = _("{scan} uncertainty").format(scan=result.GetName())
        _add_map(result, Link.UNCERTAINTY, evidence.uncertainty, name, frame=result)
    if reply.between:
        _add_between(results, Link.BETWEEN, reply.between, frame=results[0])


def add_comparison(
    scored: Sequence[VolumeNode], reference: VolumeNode, reply: Compared
) -> TableNode:
    """Replaces any earlier comparison of `scored`, and returns the table of scores."""
    first, before = scored[0], reply.before
    for node in scored:
        _remove_attached(node, *_FROM_COMPARING)
    if before and before.aligned:
        source = nodes.linked(first, Link.SOURCE)
        _add_aligned(first, Link.ALIGNED_SOURCE, before.aligned, source, reference)
    for node, after in zip(scored, reply.after, strict=True):
        nodes.set_link(node, Link.REFERENCE, reference)
        tags = {
            "PSNR": after.psnr,
            "SSIM": after.ssim,
            "PSNRBefore": before and before.psnr,
            "SSIMBefore": before and before.ssim,
            "Coverage": reply.coverage,
            "ScoringNotes": " ".join(reply.notes) or None,
        }
        nodes.set_tags(node, tags)
        if after.difference:
            name = _("{scan} minus reference").format(scan=node.GetName())
            _add_map(node, Link.DIFFERENCE, after.difference, name, frame=reference)
        if after.aligned:
            _add_aligned(node, Link.ALIGNED, after.aligned, node, reference)
    if reply.between:
        _add_between(scored, Link.ALIGNED_BETWEEN, reply.between, frame=reference)
    return _add_table(scored)


def _add_scan(source: VolumeNode, image: Image, name: str, kind: Kind) -> VolumeNode:
    node = images.add_volume(source.GetScene(), image, name, frame=source)
    nodes.mark_processed(node, kind)
    nodes.set_link(node, Link.SOURCE, source)
    nodes.place_beside(node, source)
    display.show_in_grey(node, like=source)
    return node


def _attach(owner: VolumeNode, link: Link, node: Node, kind: Kind) -> None:
    nodes.mark_processed(node, kind)
    nodes.add_link(owner, link, node)
    nodes.place_under(node, owner)


def _remove_attached(owner: VolumeNode, *links: Link) -> None:
    for node in nodes.all_linked(owner, *links):
        nodes.remove(node)


def _add_map(owner: VolumeNode, link: Link, content: Map, name: str, *, frame: VolumeNode) -> None:
    signed = link is not Link.UNCERTAINTY
    node = images.add_volume(owner.GetScene(), content.image, name, frame=frame)
    _attach(owner, link, node, Kind.DIFFERENCE if signed else Kind.UNCERTAINTY)
    display.show_as_map(node, content.limit, signed=signed)


def _add_between(
    results: Sequence[VolumeNode], link: Link, content: Map, *, frame: VolumeNode
) -> None:
    first, second = map(label_of, results)
    name = _("{second} minus {first}").format(first=first, second=second)
    _add_map(results[0], link, content, name, frame=frame)


def _add_aligned(
    owner: VolumeNode, link: Link, image: Image, original: VolumeNode, reference: VolumeNode
) -> None:
    name = _("{scan} aligned").format(scan=original.GetName())
    node = images.add_volume(owner.GetScene(), image, name, frame=reference)
    _attach(owner, link, node, Kind.ALIGNED)
    display.show_in_grey(node, like=reference)


def _add_table(scored: Sequence[VolumeNode]) -> TableNode:
    rows = [row for row in provenance.scores(scored) if row.psnr is not None]
    columns: dict[str, Sequence[object]] = {
        "Image": [row.label for row in rows],
        "PSNR (dB)": [row.psnr for row in rows],
        "SSIM": [row.ssim for row in rows],
    }
    name = _("{scan} scores").format(scan=scored[0].GetName())
    table = nodes.add_table(scored[0].GetScene(), name, columns)
    _attach(scored[0], Link.SCORES, table, Kind.SCORES)
    return table
