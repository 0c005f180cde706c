"""Which of a study's results need a look, and why."""

from __future__ import annotations

import base64
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np

from ...inference.findings import Findings, ScanFindings
from ..loop import Summary

# Iglewicz and Hoaglin's limit for a score made from the median and its absolute deviation.
_OUTLIER_SCORE = 3.5
_DEVIATIONS_PER_SIGMA = 0.6745
_FEWEST_FOR_OUTLIERS = 4


class Verdict(Enum):
    """The most urgent first."""

    FAILED = "failed"
    INTERPOLATED = "only interpolated"
    SCAN_PROBLEM = "a scan did not fit"
    OUTLIER = "outlier"
    NOTED = "see the note"
    UNFINISHED = "not finished yet"
    DENOISED = "denoised"


@dataclass(frozen=True)
class Result:
    """What `Denoising` recorded. `alignment` is the move onto another contrast of the session."""

    findings: Findings
    contrast: str | None
    remarks: Sequence[str]
    picture: bytes
    objective: str
    spacing_mm: Sequence[float]
    alignment: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Result:
        scans = tuple(ScanFindings(**scan) for scan in record["findings"]["scans"])
        findings = Findings(**{**record["findings"], "scans": scans})
        return cls(
            **{**record, "findings": findings, "picture": base64.b64decode(record["picture"])}
        )

    @property
    def used(self) -> list[ScanFindings]:
        return [scan for scan in self.findings.scans if not scan.is_left_out]

    def largest(self, movement: str) -> float:
        """`movement` is `rotation_degrees` or `shift_mm`."""
        movements = [getattr(scan, movement) for scan in self.used]
        movements += [self.alignment[movement]] if self.alignment else []
        return float(np.linalg.norm(movements, axis=1).max())


@dataclass
class Review:
    name: str
    result: Result | None
    reasons: dict[Verdict, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def verdict(self) -> Verdict:
        return next((each for each in Verdict if self.reasons.get(each)), Verdict.DENOISED)

    @property
    def explanation(self) -> str:
        sentences = (text for each in Verdict for text in self.reasons.get(each, ()))
        return " ".join(dict.fromkeys(sentences))


@dataclass(frozen=True)
class _Measure:
    """`least_sigma` keeps a very even study from making outliers of small differences."""

    name: str
    of: Callable[[Result], float]
    least_sigma: Callable[[float], float]
    is_low_unusual: bool = False


_MEASURES = (
    _Measure("SNR before", lambda each: each.findings.snr_before, lambda usual: usual / 8, True),
    _Measure("misfit", lambda each: each.findings.misfit, lambda usual: 0.07),
    _Measure("turn in degrees", lambda each: each.largest("rotation_degrees"), lambda usual: 1.5),
    _Measure("shift in mm", lambda each: each.largest("shift_mm"), lambda usual: 1.5),
)


def reviews_of(summary: Summary) -> list[Review]:
    """One for each outcome, the most urgent first."""
    reviews = []
    for outcome in summary.outcomes:
        review = Review(outcome.name, Result.of(outcome.result) if outcome.is_done else None)
        if review.result:
            _note_findings(review, review.result)
        elif outcome.status == "busy":
            review.reasons[Verdict.UNFINISHED] = ["Another job had taken it. A rerun finishes it."]
        else:
            review.reasons[Verdict.FAILED] = [outcome.reason]
        reviews.append(review)
    for contrast in {review.result.contrast for review in reviews if review.result}:
        _mark_outliers(
            [(r, r.result) for r in reviews if r.result and r.result.contrast == contrast]
        )
    return sorted(reviews, key=lambda review: list(Verdict).index(review.verdict))


def _note_findings(review: Review, result: Result) -> None:
    findings = result.findings
    if findings.fallback:
        review.reasons[Verdict.INTERPOLATED] = [
            note for note in findings.notes if findings.fallback in note
        ] or [findings.fallback]
    review.reasons[Verdict.SCAN_PROBLEM] = [each.problem for each in findings.scans if each.problem]
    review.reasons[Verdict.NOTED] = [*findings.notes, *result.remarks]


def _mark_outliers(alike: Sequence[tuple[Review, Result]]) -> None:
    for measure in _MEASURES:
        values = [(review, measure.of(result)) for review, result in alike]
        values = [(review, value) for review, value in values if np.isfinite(value)]
        if len(values) < _FEWEST_FOR_OUTLIERS:
            continue
        usual = float(np.median([value for _, value in values]))
        deviation = float(np.median([abs(value - usual) for _, value in values]))
        limit = _OUTLIER_SCORE * max(deviation / _DEVIATIONS_PER_SIGMA, measure.least_sigma(usual))
        for review, value in values:
            if value - usual > limit or (measure.is_low_unusual and usual - value > limit):
                review.reasons[Verdict.OUTLIER].append(
                    f"Its {measure.name} is {value:.3g}, where {usual:.3g} is usual in this study."
                )
