"""Slicer plots: a training run's loss, and the histograms of a cohort's scores."""

from __future__ import annotations

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import slicer

from LowFieldDenoiseLib.errors import LowFieldError

from ..translation import tr as _
from . import layouts, nodes
from .mrml import ChartNode, Scene, TableNode

_COLOURS = [(0.1, 0.42, 0.8), (0.9, 0.5, 0.1), (0.2, 0.6, 0.3), (0.6, 0.3, 0.7), (0.5, 0.5, 0.5)]
_BINS = 12
_HEADROOM = 1.1


class LossPlot:
    """Grows as the run reports."""

    def __init__(self, scene: Scene, model_name: str) -> None:
        title = _("{model} training").format(model=model_name)
        self.table = nodes.add_table(scene, title, {"step": [], "loss": []})
        self.chart = _add_chart(self.table, "Scatter", _("Step"), _("Loss"))
        self.chart.SetLegendVisibility(False)

    def add(self, step: int, loss: float) -> None:
        # Closing the scene removes the plot, but does not end a run on files.
        if self.table.GetScene():
            content = self.table.GetTable()
            for index, value in enumerate((step, loss)):
                content.GetColumn(index).InsertNextValue(value)
                content.GetColumn(index).Modified()
            content.Modified()
            # A plot view fits its axes only to the data that it is first given.
            losses = slicer.util.arrayFromTableColumn(self.table, "loss")
            with slicer.util.NodeModify(self.chart):
                self.chart.XAxisRangeAutoOff()
                self.chart.YAxisRangeAutoOff()
                self.chart.SetXAxisRange(0, max(step, 1))
                self.chart.SetYAxisRange(0, _HEADROOM * losses[np.isfinite(losses)].max(initial=0))


def show_histograms(scene: Scene, scores_file: Path) -> list[ChartNode]:
    """Charts of PSNR and SSIM, with a series for each method in `evaluate`'s scores.csv."""
    try:
        with scores_file.open(encoding="utf-8", newline="") as stream:
            rows = list(csv.DictReader(stream))
        counts = {
            title: _count(rows, key) for key, title in [("psnr", "PSNR (dB)"), ("ssim", "SSIM")]
        }
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise LowFieldError(
            _("{file} holds no scores. Give the folder that evaluate wrote.").format(
                file=scores_file
            )
        ) from error
    charts = [
        _add_chart(nodes.add_table(scene, title, columns), "ScatterBar", title, _("Scans"))
        for title, columns in counts.items()
    ]
    layouts.register(scene)
    layouts.layout_node(scene).SetViewArrangement(layouts.TWO_PLOTS)
    for name, chart in zip(layouts.PLOT_VIEWS, charts, strict=True):
        scene.GetSingletonNode(name, "vtkMRMLPlotViewNode").SetPlotChartNodeID(chart.GetID())
    return charts


def _count(rows: Sequence[Mapping[str, str]], key: str) -> dict[str, list[float]]:
    values: dict[str, list[float]] = {}
    for row in rows:
        values.setdefault(row["method"], []).append(float(row[key]))
    pooled = np.concatenate(list(values.values()))
    edges = np.histogram_bin_edges(pooled[np.isfinite(pooled)], _BINS)
    counts = {method: np.histogram(each, edges)[0].tolist() for method, each in values.items()}
    return {key: ((edges[:-1] + edges[1:]) / 2).tolist(), **counts}


def _add_chart(table: TableNode, plot_type: str, x_title: str, y_title: str) -> ChartNode:
    """Plots every further column of `table` against its first."""
    scene = table.GetScene()
    chart = scene.AddNewNodeByClass("vtkMRMLPlotChartNode", table.GetName())
    chart.SetTitle(table.GetName())
    chart.SetXAxisTitle(x_title)
    chart.SetYAxisTitle(y_title)
    x_name, *y_names = map(table.GetColumnName, range(table.GetNumberOfColumns()))
    for index, y_name in enumerate(y_names):
        series = scene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", y_name)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetXColumnName(x_name)
        series.SetYColumnName(y_name)
        series.SetPlotType(getattr(series, f"PlotType{plot_type}"))
        series.SetMarkerStyle(series.MarkerStyleNone)
        series.SetColor(*_COLOURS[index % len(_COLOURS)])
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return chart
