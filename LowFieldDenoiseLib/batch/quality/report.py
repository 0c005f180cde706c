"""A study's reviews, as a table and as a page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping

from ..loop import Summary
from ..page import Html, csv_text, image, joined, page, table, tag
from .methods import methods_paragraph
from .review import Result, Review, Verdict, reviews_of

_COLUMNS: Mapping[str, Callable[[Result], object]] = {
    "contrast": lambda result: result.contrast,
    "scans": lambda result: "; ".join(scan.name for scan in result.used),
    "scans_left_out": lambda result: len(result.findings.scans) - len(result.used),
    "resolution_mm": lambda result: " x ".join(f"{mm:.1f}" for mm in result.findings.resolution_mm),
    "snr_before": lambda result: round(result.findings.snr_before, 1),
    "snr_after": lambda result: round(result.findings.snr_after, 1),
    "misfit": lambda result: round(result.findings.misfit, 3),
    "largest_turn_degrees": lambda result: round(result.largest("rotation_degrees"), 2),
    "largest_shift_mm": lambda result: round(result.largest("shift_mm"), 2),
    "aligned_to": lambda result: result.alignment and result.alignment["reference"],
    "model": lambda result: result.findings.model,
    "model_sha256": lambda result: result.findings.model_sha256,
    "version": lambda result: result.findings.version,
    "device": lambda result: result.findings.device,
}
_STYLE = """
th, td { text-align: left; vertical-align: top }
article { margin: 1.2rem 0; max-width: 66rem; content-visibility: auto;
          contain-intrinsic-size: auto 15rem }
article h3 { font-size: 1rem; margin: 0 }
article p { margin: .1rem 0; font-size: .9rem; white-space: pre-line }
article img { display: block }
.planes { display: grid; grid-template-columns: repeat(6, 1fr); max-width: 66rem; font-size: .85rem;
          position: sticky; top: 0; z-index: 1; background: #fff; text-align: center }
article { scroll-margin-top: 2rem }
.verdict { padding: .05rem .5rem; border-radius: .6rem; font-size: .85rem; font-weight: 600;
           white-space: nowrap; background: #ffe9b3 }
.failed, .interpolated { background: #b3261e; color: #fff }
.denoised { background: #dcefe0 }
"""
_LEGEND = (
    "The patient's right (R) is on the left of a picture and the left (L) on its right; A is the "
    "front and P the back. Grey blocks hide where the face could be. Misfit is the worst region's "
    "disagreement between the result and its scan, where 1 is the most allowed. Turns and shifts "
    "are about and along the left-right, back-front and foot-head axes."
)


def closing_message(summary: Summary, noun: str) -> str:
    """Counts what went wrong in this run and in those that it resumes."""
    counts = Counter(review.verdict for review in reviews_of(summary))
    warnings = {
        "Only interpolated, not denoised": counts[Verdict.INTERPOLATED],
        "With a scan that did not fit": counts[Verdict.SCAN_PROBLEM],
    }
    listed = (f"{text}: {count}." for text, count in warnings.items() if count)
    return " ".join([summary.counted(noun), *listed])


def quality_table(summary: Summary) -> str:
    def row(review: Review) -> list[object]:
        figures = (column(review.result) if review.result else "" for column in _COLUMNS.values())
        return [review.name, review.verdict.value, *figures, review.explanation]

    return csv_text(["output", "status", *_COLUMNS, "notes"], map(row, reviews_of(summary)))


def quality_page(summary: Summary) -> str:
    reviews = reviews_of(summary)
    counts = Counter(review.verdict for review in reviews)
    parts = [
        tag("p", *(joined([_badge(kind, f": {count}"), " "]) for kind, count in counts.items()))
    ]
    flagged = [
        (tag("a", each.name, href=f"#{number}"), _badge(each.verdict), each.explanation)
        for number, each in enumerate(reviews)
        if each.verdict is not Verdict.DENOISED
    ]
    if flagged:
        parts += tag("h2", "Look at these first"), table(["Output", "Status", "Why"], flagged)
    if summary.leftovers:
        names = ", ".join(summary.leftovers)
        parts.append(tag("p", f"Left in the folder by an earlier run, and not reviewed: {names}."))
    planes = (
        tag("span", f"{plane}, {when}")
        for plane in ("Axial", "Coronal", "Sagittal")
        for when in ("before", "after")
    )
    parts += tag("h2", "Methods"), tag("p", methods_paragraph(reviews))
    parts += tag("h2", "Every result"), tag("p", _LEGEND), tag("div", *planes, class_="planes")
    parts += (_article(review, number) for number, review in enumerate(reviews))
    return page("Quality control", *parts, style=_STYLE)


def _article(review: Review, number: int) -> Html:
    parts = [tag("h3", review.name, " ", _badge(review.verdict))]
    if review.explanation:
        parts.append(tag("p", tag("strong", review.explanation)))
    if result := review.result:
        summary, _, movements = str(result.findings).partition("\n")
        lines = [f"{summary} Misfit {result.findings.misfit:.2f}.", movements]
        if moved := result.alignment:
            turn, shift = (
                " / ".join(f"{value:z.1f}" for value in moved[key])
                for key in ("rotation_degrees", "shift_mm")
            )
            lines.append(
                f"Aligned to {moved['reference']}: turned {turn} degrees, moved {shift} mm."
            )
        parts.append(tag("p", "\n".join(filter(None, lines))))
        parts.append(image(result.picture, "Three planes, before and after"))
    return tag("article", *parts, id=number)


def _badge(verdict: Verdict, more: str = "") -> Html:
    return tag("span", verdict.value + more, class_=f"verdict {verdict.name.lower()}")
