"""What the panel says of results, of a visit's scans and of a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from LowFieldDenoiseLib.errors import LowFieldError
from LowFieldDenoiseLib.inference.noise import measure
from LowFieldDenoiseLib.models.description import load_model

from . import model_list
from .activity import Status, Tone
from .scene import images, nodes, provenance
from .scene.mrml import VolumeNode
from .scene.nodes import Link
from .scene.visits import Stack, Visit
from .translation import tr as _

# Beyond this ratio of slice thickness or of SNR, a test says little about a scan.
_LIKE_THE_TEST = 1.4
_WHOLLY_COVERED = 0.95


@dataclass(frozen=True)
class VisitRow:
    scan: VolumeNode
    is_ticked: bool
    use: str
    problem: str = ""


def of_results(results: Sequence[VolumeNode]) -> Status:
    if not results:
        return Status()
    first, count = results[0], len(provenance.sources_used(results[0]))
    if all(map(provenance.fallback_of, results)):
        done = _("{scan} was not denoised, only interpolated.")
    elif count > 1:
        done = _("{scan} and {others} more fused and denoised on {device} in {seconds:.1f} s.")
    else:
        done = _("{scan} denoised on {device} in {seconds:.1f} s.")
    done = done.format(
        scan=provenance.sources_used(first)[0].GetName(),
        others=count - 1,
        device=", ".join(_tags(results, "Device")).upper(),
        seconds=sum(float(nodes.tag(each, "Seconds") or 0) for each in results),
    )
    notes = _tags(results, "Notes") + _tags(results, "ScoringNotes")
    text = " ".join([done, *_scoring(first), *notes])
    return Status(text, Tone.WARNING if notes else Tone.PLAIN)


def visit_rows(visit: Visit, failures: Mapping[VolumeNode, str]) -> list[VisitRow]:
    rows = [_row(scan, stack, failures) for stack in visit.stacks for scan in stack.scans]
    return rows + [VisitRow(scan, False, _("Another visit?")) for scan in visit.unrelated]


def lesion_summary(model: str, scan: VolumeNode | None) -> str:
    """Quotes the model's lesion test that is nearest to the scan's voxels and noise."""
    title = model_list.title_of(model)
    if not scan or not scan.GetImageData():
        return _("Choose a scan to see how much of a lesion {model} keeps.").format(model=title)
    voxel_mm, snr = _voxel_mm_and_snr(scan)
    test = load_model(model).description.nearest_lesion_test(voxel_mm, snr)
    if not test or not test.contrast_kept:
        return _("{model} has not taken the lesion test.").format(model=title)
    kept = (
        _("{kept:.0%} at {size} mm").format(kept=share, size=size)
        for size, share in sorted(test.contrast_kept.items())
    )
    text = _("Lesion contrast kept by {model} at {voxel} mm and SNR {snr:.0f}: {kept}.")
    is_thicker = max(voxel_mm) > _LIKE_THE_TEST * max(test.voxel_mm)
    if is_thicker or (snr and snr * _LIKE_THE_TEST < test.snr):
        text += " " + _("This scan is coarser or noisier than that, so expect less.")
    voxel = " x ".join(f"{size:.3g}" for size in test.voxel_mm)
    return text.format(model=title, voxel=voxel, snr=test.snr, kept=", ".join(kept))


def _tags(results: Sequence[VolumeNode], name: str) -> list[str]:
    return list(dict.fromkeys(value for each in results if (value := nodes.tag(each, name))))


def _scoring(result: VolumeNode) -> list[str]:
    reference = nodes.linked(result, Link.REFERENCE)
    if not (reference and nodes.linked(result, Link.SCORES)):
        return []
    coverage = float(nodes.tag(result, "Coverage") or 1)
    text = _("Scored against {reference}.")
    if coverage < _WHOLLY_COVERED:
        text = _("Scored against the {coverage:.0%} of {reference} that it covers.")
    return [text.format(reference=reference.GetName(), coverage=coverage)]


def _row(scan: VolumeNode, stack: Stack, failures: Mapping[VolumeNode, str]) -> VisitRow:
    contrast = stack.contrast or _("Unnamed contrast")
    if scan not in stack.ticked:
        return VisitRow(scan, False, contrast)
    if problem := failures.get(stack.ticked[0]):
        return VisitRow(scan, True, _("Failed"), problem)
    for result in provenance.latest_results(stack.ticked[0]):
        if problem := provenance.fallback_of(result):
            return VisitRow(scan, True, _("Only interpolated"), problem)
        if scan in nodes.all_linked(result, Link.LEFT_OUT):
            return VisitRow(scan, True, _("Left out"), nodes.tag(result, "Notes") or _("Left out"))
    use = _("{contrast}, fused").format(contrast=contrast) if len(stack.ticked) > 1 else contrast
    return VisitRow(scan, True, use)


def _voxel_mm_and_snr(scan: VolumeNode) -> tuple[Sequence[float], float | None]:
    for result in provenance.latest_results(scan):
        found = provenance.findings_of(result)
        if found and nodes.linked(result, Link.SOURCE) is scan:
            return found.resolution_mm, found.snr_before
    return scan.GetSpacing(), _measured_snr(scan, scan.GetImageData().GetMTime())


@lru_cache(maxsize=1)
def _measured_snr(scan: VolumeNode, modified: int) -> float | None:
    try:
        with np.errstate(all="ignore"):
            return measure(images.image_of(scan).to_volume()).snr
    except (LowFieldError, ValueError):
        # Any volume can be chosen, and only Denoise says why it is no scan.
        return None
