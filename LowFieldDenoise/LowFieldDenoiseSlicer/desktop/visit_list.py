"""The list of scans that a click will use, each with a tick."""

from __future__ import annotations

import html
from collections.abc import Callable, Sequence

import qt

from ..scene.mrml import VolumeNode
from ..summaries import VisitRow

_MOST_ROWS_IN_VIEW = 8
_PROBLEM_COLOUR = "#d9453b"


class VisitList:
    def __init__(self, tree: qt.QTreeWidget, on_ticked: Callable[[VolumeNode, bool], None]) -> None:
        self._tree = tree
        self._on_ticked = on_ticked
        self._rows: Sequence[VisitRow] = []
        header = tree.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, qt.QHeaderView.Stretch)
        header.setSectionResizeMode(1, qt.QHeaderView.ResizeToContents)
        tree.connect("itemChanged(QTreeWidgetItem*, int)", self._on_item_changed)

    def show(self, rows: Sequence[VisitRow]) -> None:
        tree, self._rows = self._tree, rows
        tree.visible = len(rows) > 1
        tree.blockSignals(True)
        if tree.topLevelItemCount != len(rows):
            tree.clear()
            for _row in rows:
                tree.addTopLevelItem(qt.QTreeWidgetItem())
        for index, row in enumerate(rows):
            item = tree.topLevelItem(index)
            item.setText(0, row.scan.GetName())
            item.setCheckState(0, qt.Qt.Checked if row.is_ticked else qt.Qt.Unchecked)
            item.setText(1, row.use)
            item.setToolTip(1, html.escape(row.problem))
            item.setForeground(
                1, qt.QBrush(qt.QColor(_PROBLEM_COLOUR)) if row.problem else qt.QBrush()
            )
        tree.blockSignals(False)
        rows_height = min(len(rows), _MOST_ROWS_IN_VIEW) * tree.sizeHintForRow(0)
        tree.setFixedHeight(tree.header().sizeHint.height() + rows_height + 2 * tree.frameWidth)

    def _on_item_changed(self, item: qt.QTreeWidgetItem, _column: int) -> None:
        row = self._rows[self._tree.indexOfTopLevelItem(item)]
        self._on_ticked(row.scan, item.checkState(0) == qt.Qt.Checked)
