"""A study as one HTML page, complete enough to be a paper's supplement."""

from __future__ import annotations

import io
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, groupby

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..batch.page import Html, figure, joined, page, table, tag
from .figures import Sheet
from .protocol import Protocol
from .statistics import paired_difference
from .study import METRIC_STYLES, Score, Study

_STYLE = """
dl { display: grid; grid-template-columns: max-content 1fr; gap: .4rem 1.5rem }
dt { font-weight: 600; max-width: 16rem }
dd { margin: 0; overflow-wrap: anywhere }
td + td { white-space: nowrap }
.prose td, .prose th { text-align: left; white-space: normal; vertical-align: top }
.prose td:first-child { white-space: nowrap }
mark { background: #ffe2a8; padding: 0 .2rem }
figure, tr { break-inside: avoid }
h2, h3 { break-after: avoid }
@media (max-width: 40rem) { dl { display: block } dd { margin-bottom: .6rem } }
@media print { body { font-size: 9pt } th, td { padding: .2rem .4rem } }
"""
_METRIC_TITLES = {"psnr": "PSNR, dB", "ssim": "SSIM"}
# More would make each slice smaller on the page than its own voxels.
_MOST_COLUMNS = 5
_DEFINITIONS = {
    "Head mask": "The reference above half of Otsu's threshold (taken with the brightest 1% "
    "clipped), opened, closed by 4 voxels, with holes filled.",
    "Coverage": "The share of the region that lies in every image's field of view. Only that is "
    "scored.",
    "PSNR": "10 log10(range² / mean squared error) in the scored region. The range is the "
    "reference's 99.9th percentile there.",
    "SSIM": "Structural similarity (Wang et al., 2004) in 3D, with a Gaussian window of sigma 1.5 "
    "voxels, K1 = 0.01, K2 = 0.03 and the same range, averaged in the scored region.",
    "Intervals and p": "Student's t over scans: 95% confidence intervals, and two-sided paired "
    "tests with no correction for multiple comparisons.",
    "Relative": "The mean difference, over the magnitude of the second method's mean.",
}


def report_page(study: Study, protocol: Protocol, *, people: int, pictures: Html) -> str:
    unscored = [(scan, "Failed", reason) for scan, reason in study.failures.items()]
    unscored += [(scan, "Left out", reason) for scan, reason in study.left_out.items()]
    sections = {
        "Mean scores, with 95% confidence intervals": _means(study),
        "Paired differences": _differences(study),
        "Fallbacks and warnings": _prose_table(["Scan", "Methods", "Remark"], _remarks(study)),
        "Protocol": _terms(protocol.facts),
        "Distributions": figure(
            _png(_histograms(study)), "Scores over the scans. A line marks each method's mean."
        ),
        "Examples": joined([tag("p", _choice_of_examples(study)), pictures]),
        "Scores by scan: PSNR in dB / SSIM": _by_scan(study),
        "Not scored": _prose_table(["Scan", "Outcome", "Reason"], unscored),
        "Definitions": _terms(_DEFINITIONS),
    }
    return page(
        protocol.title,
        tag("p", protocol.summary),
        tag("p", _counts(study, people)),
        *(joined([tag("h2", title), content]) for title, content in sections.items() if content),
        style=_STYLE,
    )


def examples(study: Study) -> dict[str, str]:
    """The scans to picture, by their headings."""
    best = _best_method(study)
    ranked = sorted(study.rows, key=lambda scan: study.rows[scan][best].psnr)
    if len(ranked) == 1:
        return {f"The only scan: {ranked[0]}": ranked[0]}
    chosen = {"median": ranked[len(ranked) // 2], "worst": ranked[0]}
    return {f"The {rank} case: {scan}": scan for rank, scan in chosen.items()}


def example_pictures(sheets: Mapping[str, Sheet]) -> Html:
    parts = []
    for heading, sheet in sheets.items():
        parts.append(tag("h3", heading))
        for is_difference, group in groupby(sheet.columns, lambda column: column.is_difference):
            caption = (
                "Differences in the reference's units: red is brighter, blue darker."
                if is_difference
                else "Images on the reference's grey scale, with PSNR and SSIM."
            )
            columns = list(group)
            for part in np.array_split(range(len(columns)), -(-len(columns) // _MOST_COLUMNS)):
                shown = replace(sheet, columns=[columns[index] for index in part])
                parts.append(figure(_png(shown.figure()), caption))
    return joined(parts)


def _best_method(study: Study) -> str:
    return max(study.methods, key=lambda method: sum(study.values(method, "psnr")))


def _choice_of_examples(study: Study) -> str:
    ranking = f"Scans are ranked by the PSNR of {_best_method(study)}, the highest on average. "
    return ranking * (len(study.rows) > 1) + "The face is hidden, but was scored."


def _counts(study: Study, people: int) -> Html:
    parts = [f"Scans: {study.tally} "]
    if people < len(study.rows):
        parts.append(
            f"People among those scored: {people}. The intervals and tests count scans as "
            "independent, so they overstate the certainty. "
        )
    if marked := {scan for scan, _, _ in _remarks(study)}:
        parts.append(tag("mark", f"Scans with a fallback or a warning: {len(marked)}."))
    return joined(parts)


def _means(study: Study) -> Html:
    def row(method: str) -> list[object]:
        fallbacks = study.count(method, "fallback")
        note = tag("mark", f"{fallbacks} of {len(study.rows)} only interpolated")
        return [
            joined([method, " ", note]) if fallbacks else method,
            *(study.mean_text(method, metric) for metric in METRIC_STYLES),
            f"{np.mean(study.values(method, 'coverage')):.0%}",
        ]

    return table(["Method", *_METRIC_TITLES.values(), "Coverage"], map(row, study.methods))


def _differences(study: Study) -> Html:
    rows = []
    for second, first in combinations(study.methods, 2):
        row = [f"{first} - {second}"]
        for metric, style in METRIC_STYLES.items():
            baseline = study.values(second, metric)
            gap = paired_difference(study.values(first, metric), baseline)
            magnitude = abs(np.mean(baseline))
            relative = f"{gap.mean / magnitude:+.2%}" if magnitude else ""
            row += [gap.text(f"+{style}"), relative, "" if gap.p is None else f"{gap.p:.2g}"]
        rows.append(row)
    headings = ["Methods", "PSNR, dB", "Relative", "p", "SSIM", "Relative", "p"]
    return table(headings, rows) if rows else Html()


def _remarks(study: Study) -> list[tuple[str, str, str]]:
    return [
        (scan, ", ".join(m for m, score in scores.items() if score.remark == remark), remark)
        for scan, scores in study.rows.items()
        for remark in dict.fromkeys(score.remark for score in scores.values())
        if remark
    ]


def _by_scan(study: Study) -> Html:
    def cell(score: Score) -> str:
        return tag("mark", score.text, " *", title=score.remark) if score.remark else score.text

    headings = ["Scan", *study.methods, "Coverage"]
    has_references = any(study.values(study.methods[0], "reference"))
    rows = []
    for scan, scores in study.rows.items():
        first = scores[study.methods[0]]
        row = [scan, *map(cell, scores.values()), f"{first.coverage:.0%}"]
        rows.append(row + [first.reference] * has_references)
    footnote = [tag("p", "* See the fallbacks and warnings above.")] if _remarks(study) else []
    return joined([table(headings + ["Reference"] * has_references, rows), *footnote])


def _histograms(study: Study) -> Figure:
    """A row for each method on shared bins, since bars that overlap cannot be told apart."""
    count = len(study.methods)
    drawing = Figure(figsize=(10, 0.7 + 1.1 * count), layout="constrained")
    panels = drawing.subplots(count, 2, sharex="col", sharey=True, squeeze=False)
    for stack, (metric, title) in zip(panels.T, _METRIC_TITLES.items(), strict=True):
        values = [study.values(method, metric) for method in study.methods]
        bins = list(np.histogram_bin_edges(np.concatenate(values), 20))
        for index, (axes, method) in enumerate(zip(stack, study.methods, strict=True)):
            axes.hist(values[index], bins, color=f"C{index}", edgecolor="white")
            axes.axvline(np.mean(values[index]), color="black", linewidth=1)
            axes.set_title(method, loc="left", fontsize=10, parse_math=False)
            axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
            axes.spines[["top", "right"]].set_visible(False)
        stack[-1].set_xlabel(title)
    drawing.supylabel("Scans", fontsize=10)
    return drawing


def _prose_table(headings: list[str], rows: list[tuple[str, str, str]]) -> Html:
    return tag("div", table(headings, rows), class_="prose") if rows else Html()


def _terms(terms: Mapping[str, str]) -> Html:
    return tag("dl", *(joined([tag("dt", term), tag("dd", text)]) for term, text in terms.items()))


def _png(drawing: Figure) -> bytes:
    picture = io.BytesIO()
    drawing.savefig(picture, format="png", dpi=100)
    return picture.getvalue()
