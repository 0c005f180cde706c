"""A study as one HTML page that needs no other file and no network."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .. import __version__
from ..models.description import Model
from ..volume import Volume
from .figures import plane_figure
from .statistics import paired_difference
from .study import METRIC_STYLES, Study

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem;
       color: #1c2330; background: #fff }
h2 { margin-top: 2.5rem }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .9rem; border-bottom: 1px solid #d5d9e0; text-align: right }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
figure { margin: 1.5rem 0 }
img { max-width: 100% }
figcaption, footer { color: #4d5668 }
"""
_METRIC_TITLES = {"psnr": "PSNR, dB", "ssim": "SSIM"}


def example_figures(low: Volume, high: Volume, results: Mapping[str, Volume]) -> str:
    """The paper's figures 2 to 4 for one scan: each model alone, then the first two together."""

    def minus(first: Volume, second: Volume) -> Volume:
        return high.with_voxels(first.voxels - second.voxels)

    parts = []
    inputs = {"Low field": low, "High field": high}
    for name, result in results.items():
        figure = plane_figure(
            {**inputs, name: result}, {f"{name} - high field": minus(result, high)}
        )
        parts.append(_figure(figure, f"{name}: input, reference, result and difference."))
    if len(results) > 1:
        (one, first), (other, second) = list(results.items())[:2]
        differences = {
            f"{one} - {other}": minus(first, second),
            f"{one} - high field": minus(first, high),
            f"{other} - high field": minus(second, high),
        }
        figure = plane_figure({**inputs, one: first, other: second}, differences)
        parts.append(_figure(figure, f"{one} beside {other}, with their three differences."))
    return "".join(parts)


def report_page(study: Study, models: Mapping[str, Model], protocol: str, example: str) -> str:
    sections = {
        "Mean scores, with 95% confidence intervals": _table(
            ["Method", *_METRIC_TITLES.values()],
            ([m, *(study.mean_text(m, metric) for metric in METRIC_STYLES)] for m in study.methods),
        ),
        "Paired differences, with two-sided t tests": _differences(study),
        "Distributions": _figure(_histograms(study), "Scores over the cohort."),
        "Lesion contrast kept, as tested when each model was trained": _lesions(models),
        "The first scan": example,
        "Scores by scan: PSNR in dB / SSIM": _table(
            ["Scan", *study.methods],
            (
                [scan, *("{psnr:.2f} / {ssim:.4f}".format(**scores[m]) for m in study.methods)]
                for scan, scores in study.scores.items()
            ),
        ),
    }
    if study.failures:
        sections["Scans that failed"] = _table(["Scan", "Reason"], study.failures.items())
    body = "".join(f"<h2>{title}</h2>{content}\n" for title, content in sections.items())
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>LowFieldDenoise evaluation</title><link rel="icon" href="data:,"><style>{_STYLE}</style>
<h1>LowFieldDenoise evaluation</h1>
<p>Scans scored: {len(study.scores)}. Failed: {len(study.failures)}. {escape(protocol)}.
Scores are taken inside the head, against each scan at 1 mm.</p>
{body}<footer><p>LowFieldDenoise {__version__}</p></footer></html>
"""


def _differences(study: Study) -> str:
    rows = []
    for second, first in combinations(study.methods, 2):
        row = [f"{first} - {second}"]
        for metric, style in METRIC_STYLES.items():
            baseline = study.values(second, metric)
            gap = paired_difference(study.values(first, metric), baseline)
            p = "" if gap.p is None else f"{gap.p:.2g}"
            row += [gap.text(f"+{style}"), f"{gap.mean / np.mean(baseline):+.2%}", p]
        rows.append(row)
    return _table(["Methods", "PSNR, dB", "Relative", "p", "SSIM", "Relative", "p"], rows)


def _lesions(models: Mapping[str, Model]) -> str:
    tests = {
        name: test.contrast_kept
        for name, model in models.items()
        for test in model.description.lesion_tests[:1]
    }
    sizes = sorted({size for test in tests.values() for size in test}, key=float)
    rows = (
        [name, *(f"{test[size]:.0%}" if size in test else "" for size in sizes)]
        for name, test in tests.items()
    )
    return _table(["Model", *(f"{size} mm" for size in sizes)], rows)


def _histograms(study: Study) -> Figure:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, (metric, title) in zip(figure.subplots(1, 2), _METRIC_TITLES.items(), strict=True):
        values = [study.values(method, metric) for method in study.methods]
        bins = np.histogram_bin_edges(np.concatenate(values), 20)
        for method, scores in zip(study.methods, values, strict=True):
            axes.hist(scores, list(bins), alpha=0.55, label=" " + method.replace("$", r"\$"))
        axes.set(xlabel=title, ylabel="Scans")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    return figure


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    lines = [line("th", headings), *(line("td", row) for row in rows)]
    return f'<div class="table"><table>{"".join(lines)}</table></div>'


def _figure(figure: Figure, caption: str) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    source = "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
    text = escape(caption)
    return f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'
