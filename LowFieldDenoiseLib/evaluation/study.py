"""The scores of several methods on the same scans."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields
from functools import cached_property

from ..batch.loop import Summary
from ..batch.page import csv_text
from .statistics import estimate

INTERPOLATION = "interpolation"
AVERAGE = "aligned average"
METRIC_STYLES = {"psnr": ".2f", "ssim": ".4f"}


@dataclass(frozen=True)
class Score:
    """One method on one scan. `image` and `reference` name the files, where they were matched.

    `fallback` says why a model's result is plain interpolation, and `warning` what else to doubt.
    """

    psnr: float
    ssim: float
    coverage: float
    fallback: str = ""
    warning: str = ""
    image: str = ""
    reference: str = ""

    @property
    def text(self) -> str:
        return f"{self.psnr:.2f} / {self.ssim:.4f}"

    @property
    def remark(self) -> str:
        fallback = self.fallback and f"Only interpolated. {self.fallback}"
        return f"{fallback} {self.warning}".strip()


@dataclass(frozen=True)
class Study:
    """`rows[scan][method]`, and the reason for each scan that has none."""

    rows: Mapping[str, Mapping[str, Score]]
    failures: Mapping[str, str]
    left_out: Mapping[str, str]

    @classmethod
    def of(cls, summary: Summary) -> Study:
        rows = {
            scan: {method: Score(**score) for method, score in scores}
            for scan, scores in summary.results.items()
        }
        failures = {outcome.name: outcome.reason for outcome in summary.failed}
        left_out = {
            outcome.name: outcome.reason or "Another job is scoring it."
            for outcome in summary.outcomes
            if outcome.name not in rows and outcome.name not in failures
        }
        return cls(rows, failures, left_out)

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(next(iter(self.rows.values())))

    @cached_property
    def scores(self) -> dict[str, dict[str, dict[str, float]]]:
        """`scores[scan][method][metric]`"""
        return {
            scan: {method: {"psnr": s.psnr, "ssim": s.ssim} for method, s in scores.items()}
            for scan, scores in self.rows.items()
        }

    def values(self, method: str, metric: str) -> list[float]:
        return [getattr(scores[method], metric) for scores in self.rows.values()]

    def mean_text(self, method: str, metric: str) -> str:
        return estimate(self.values(method, metric)).text(METRIC_STYLES[metric])

    def count(self, method: str, remark: str) -> int:
        """How many of a method's scores have a "fallback", or a "warning"."""
        return sum(bool(getattr(scores[method], remark)) for scores in self.rows.values())

    def __str__(self) -> str:
        lines = []
        for method in self.methods:
            psnr, ssim = (self.mean_text(method, metric) for metric in METRIC_STYLES)
            line = f"{method}: PSNR {psnr} dB, SSIM {ssim}"
            if fallbacks := self.count(method, "fallback"):
                line += f", {fallbacks} only interpolated"
            if warnings := self.count(method, "warning"):
                line += f", {warnings} with a warning"
            lines.append(line)
        return "\n".join([*lines, self.tally])

    @property
    def tally(self) -> str:
        left_out = f", {len(self.left_out)} left out" if self.left_out else ""
        return f"{len(self.rows)} scored, {len(self.failures)} failed{left_out}."

    def as_csv(self) -> str:
        return csv_text(
            ["scan", "method", *(field.name for field in fields(Score))],
            (
                [scan, method, *(f"{v:.5f}" if isinstance(v, float) else v for v in astuple(score))]
                for scan, scores in self.rows.items()
                for method, score in scores.items()
            ),
        )
