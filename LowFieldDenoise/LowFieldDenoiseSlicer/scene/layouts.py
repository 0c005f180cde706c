"""Grids of views. They are the extension's own, so the user's views are never disturbed."""

from __future__ import annotations

from itertools import product

from .mrml import LayoutNode, Scene
from .planes import PLANES

MAX_COLUMNS = 16
PLOT_VIEWS = ("LowFieldPlot1", "LowFieldPlot2")

_FIRST_ID = 70700
TWO_PLOTS = _FIRST_ID


def layout_node(scene: Scene) -> LayoutNode:
    return scene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def layout_id(rows: int, columns: int) -> int:
    return _FIRST_ID + 10 * rows + columns


_SHAPE_OF = {
    layout_id(*shape): shape for shape in product((1, len(PLANES)), range(1, MAX_COLUMNS + 1))
}


def is_comparison(arrangement: int) -> bool:
    return arrangement in _SHAPE_OF


def views_per_line(arrangement: int) -> int:
    """One long row would leave most of the screen black, so it wraps into two."""
    rows, columns = _SHAPE_OF[arrangement]
    return (columns + 1) // 2 if rows == 1 and columns > 3 else columns


def view_names(arrangement: int) -> list[str]:
    rows, columns = _SHAPE_OF[arrangement]
    return [view_name(row, column) for row in range(rows) for column in range(columns)]


def view_name(row: int, column: int) -> str:
    return f"LowField{row + 1}{column + 1}"


def register(scene: Scene) -> None:
    """A saved scene holds only its layout's number, so every grid must be known beforehand."""
    layout = layout_node(scene)
    descriptions = {number: _description(number) for number in _SHAPE_OF}
    plots = "".join(
        f'<item><view class="vtkMRMLPlotViewNode" singletontag="{name}"/></item>'
        for name in PLOT_VIEWS
    )
    descriptions[TWO_PLOTS] = f'<layout type="horizontal">{plots}</layout>'
    for number, description in descriptions.items():
        if not layout.IsLayoutDescription(number):
            layout.AddLayoutDescription(number, description)


def _description(arrangement: int) -> str:
    per_line = views_per_line(arrangement)
    items = "".join(
        f'<item row="{index // per_line}" column="{index % per_line}">'
        f'<view class="vtkMRMLSliceNode" singletontag="{name}"/></item>'
        for index, name in enumerate(view_names(arrangement))
    )
    return f'<layout type="grid">{items}</layout>'
