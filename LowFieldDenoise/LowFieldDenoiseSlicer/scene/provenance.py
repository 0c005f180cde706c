"""What a result records of how it was made, and finding results again by it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from LowFieldDenoiseLib.inference.findings import Findings, ScanFindings

from ..translation import tr as _
from ..worker.messages import Picture
from . import nodes
from .mrml import VolumeNode
from .nodes import Kind, Link

_SETTINGS = ("Model", "ModelSHA256", "Device", "Backend")


@dataclass(frozen=True)
class Score:
    """One row of figures. PSNR and SSIM need a reference; the estimated SNR does not."""

    label: str
    psnr: float | None
    ssim: float | None
    snr: float | None


def record(result: VolumeNode, picture: Picture, others: Sequence[VolumeNode]) -> None:
    found = picture.findings
    tags = {
        "Device": found.device,
        "Seconds": picture.seconds,
        "SNRBefore": found.snr_before,
        "SNR": found.snr_after,
        "Notes": " ".join(found.notes) or None,
        "Findings": json.dumps(asdict(found), default=float),
    }
    nodes.set_tags(result, tags)
    for other, of_scan in zip(others, found.scans[1:], strict=True):
        nodes.add_link(result, Link.LEFT_OUT if of_scan.is_left_out else Link.FUSED, other)


def findings_of(result: VolumeNode) -> Findings | None:
    """None for a result of release 0.2.0, which recorded only the other tags."""
    if not (text := nodes.tag(result, "Findings")):
        return None
    fields = json.loads(text)
    return Findings(**{**fields, "scans": tuple(ScanFindings(**each) for each in fields["scans"])})


def fallback_of(result: VolumeNode) -> str | None:
    found = findings_of(result)
    return found.fallback if found else None


def has_problem(result: VolumeNode) -> bool:
    found = findings_of(result)
    return bool(found and (found.fallback or any(scan.problem for scan in found.scans)))


def label_of(result: VolumeNode) -> str:
    return nodes.tag(result, "Model") or result.GetName()


def sources_used(result: VolumeNode) -> list[VolumeNode]:
    return nodes.all_linked(result, Link.SOURCE, Link.FUSED)


def latest_results(scan: VolumeNode | None) -> list[VolumeNode]:
    """What the last denoising that used `scan` made: a node for each model."""
    made = [each for each in _results(scan) if scan in sources_used(each)]
    paired = len(made) > 1 and nodes.linked(made[-2], Link.SECOND_MODEL) is made[-1]
    return made[-2:] if paired else made[-1:]


def superseded_by(result: VolumeNode) -> list[VolumeNode]:
    """The other results that were made from the same scans with the same settings."""

    def recipe(node: VolumeNode) -> tuple[object, ...]:
        others = set(nodes.all_linked(node, Link.FUSED, Link.LEFT_OUT))
        return nodes.linked(node, Link.SOURCE), others, [nodes.tag(node, n) for n in _SETTINGS]

    return [n for n in _results(result) if n is not result and recipe(n) == recipe(result)]


def scores(results: Sequence[VolumeNode]) -> list[Score]:
    def row(label: str, node: VolumeNode, suffix: str = "") -> Score:
        values = [nodes.tag(node, name + suffix) for name in ("PSNR", "SSIM", "SNR")]
        return Score(label, *(float(value) if value else None for value in values))

    rows = [row(label_of(result), result) for result in results]
    if results and nodes.is_kind(results[0], Kind.DENOISED):
        rows.insert(0, row(_("Before"), results[0], "Before"))
    return rows


def _results(beside: VolumeNode | None) -> list[VolumeNode]:
    """Those in a node's scene whose source is still there, oldest first."""
    volumes = nodes.volumes(beside.GetScene()) if beside else []
    return [n for n in volumes if nodes.is_kind(n, Kind.DENOISED) and nodes.linked(n, Link.SOURCE)]
