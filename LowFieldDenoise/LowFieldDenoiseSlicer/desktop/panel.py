"""Connects the widgets of the .ui file to the workflow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import qt
import slicer

from LowFieldDenoiseLib.models.backends.devices import offered_devices
from LowFieldDenoiseLib.simulation.presets import PRESETS

from .. import dependencies
from ..activity import Tone
from ..locations import RESOURCES
from ..scene import figures, layouts, nodes, provenance, visits
from ..scene.figures import Figure
from ..scene.mrml import VolumeNode
from ..scene.observers import Observers
from ..scene.planes import PLANES
from ..translation import tr as _
from ..workflow import Workflow
from . import application, installer
from .visit_list import VisitList

_FADE_MS = 700
_LAYOUT_MS = 100
_STATUS_STYLES = {
    Tone.PLAIN: "",
    Tone.WARNING: "color: black; background: #ffd866; padding: 3px;",
    Tone.ERROR: "color: #d9453b; font-weight: bold;",
}


class Panel:
    def __init__(self) -> None:
        self.widget = slicer.util.loadUI(str(RESOURCES / "UI" / "LowFieldDenoise.ui"))
        self.widget.setMRMLScene(slicer.mrmlScene)
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.workflow = Workflow(application.operations(), prepare=installer.prepare)
        self._visit_list = VisitList(self.ui.visitList, self.workflow.set_ticked)
        self._updating = False
        self._fade = qt.QPropertyAnimation(self.ui.fadeSlider, qt.QByteArray(b"value"), self.widget)
        self._fade.duration = _FADE_MS
        # One job adds dozens of nodes, so their events are gathered into one update.
        self._update_soon = qt.QTimer(self.widget)
        self._update_soon.setSingleShot(True)
        self._update_soon.connect("timeout()", self.update)
        self.workflow.on_change = self._update_soon.start
        self._observers = Observers()
        if layout := layouts.layout_node(slicer.mrmlScene):
            self._observers.add(layout, "ModifiedEvent", self._update_soon.start)
        self._observers.add(slicer.mrmlScene, slicer.mrmlScene.StartCloseEvent, self._fade.stop)
        self._tool_tips = {
            each.objectName: each.toolTip
            for each in slicer.util.findChildren(self.widget, className="QPushButton")
        }
        self.ui.denoiseButton.icon = qt.QIcon(str(RESOURCES / "Icons" / "LowFieldDenoise.png"))
        self.ui.scoreTable.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        self._connect()
        self.update()

    def enter(self) -> None:
        if installer.is_complete(dependencies.INFERENCE):
            self.workflow.operations.runner.warm_up()

    def close(self) -> None:
        self._update_soon.stop()
        self._fade.stop()
        self._observers.clear()
        self.workflow.close()
        # Slicer would otherwise try to start in a layout that it does not know yet.
        settings = qt.QSettings()
        if layouts.is_comparison(int(settings.value("MainWindow/layout", 0))):
            settings.setValue("MainWindow/layout", self.workflow.views.own_layout)

    def update(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        self.workflow.sync()
        self._updating = True
        try:
            self._update_choices()
            self._visit_list.show(self.workflow.visit_rows)
            self._update_progress()
            self._update_comparison()
            self._update_simulation()
        finally:
            self._updating = False

    def _connect(self) -> None:
        ui, flow = self.ui, self.workflow

        def on(widget: qt.QWidget, signal: str, action: Callable[..., object]) -> None:
            widget.connect(signal, lambda *values: None if self._updating else action(*values))

        def store(name: str) -> Callable[[Any], None]:
            return lambda value: setattr(flow.parameters, name, value)

        def on_choice(box: qt.QComboBox, action: Callable[[str], object]) -> None:
            on(box, "currentIndexChanged(int)", lambda index: action(box.itemData(index)))

        for button, action in [
            (ui.sampleButton, lambda: flow.load_sample(self._display_sample)),
            (ui.denoiseButton, self._denoise),
            (ui.cancelButton, flow.cancel),
            (ui.modelFolderButton, self._choose_model_folder),
            (ui.showButton, flow.show),
            (ui.fadeButton, self._start_fade),
            (ui.restoreButton, self._restore_layout),
            (ui.scoreButton, flow.score),
            (ui.exportButton, self._export_dicom),
            (ui.simulateButton, flow.simulate),
        ]:
            on(button, "clicked()", action)
        on(ui.scanSelector, "currentNodeChanged(vtkMRMLNode*)", self._on_scan_chosen)
        on(ui.referenceSelector, "currentNodeChanged(vtkMRMLNode*)", self._on_reference_chosen)
        on(ui.alignCheckBox, "toggled(bool)", store("align"))
        on(ui.fadeSlider, "valueChanged(int)", self._on_faded)
        on(ui.snrSpinBox, "valueChanged(double)", store("snr"))
        on(ui.seedSpinBox, "valueChanged(int)", store("seed"))
        for box in self._spacing_boxes:
            on(box, "valueChanged(double)", lambda _value: store("spacing_mm")(self._spacing_mm))
        on_choice(ui.modelComboBox, store("model"))
        on_choice(ui.deviceComboBox, store("device"))
        on_choice(ui.figureComboBox, self._on_figure_chosen)
        on_choice(ui.planeComboBox, self._on_planes_chosen)
        on_choice(ui.presetComboBox, flow.select_preset)

    def _update_choices(self) -> None:
        ui, flow, chosen = self.ui, self.workflow, self.workflow.parameters
        volumes = nodes.volumes(slicer.mrmlScene)
        not_scans = [node.GetID() for node in volumes if not visits.is_scan(node)]
        maps = [node.GetID() for node in volumes if nodes.is_kind(node, *nodes.MAPS)]
        for box, node, hidden in (
            (ui.scanSelector, chosen.scan, not_scans),
            (ui.referenceSelector, chosen.reference, maps),
        ):
            box.sortFilterProxyModel().hiddenNodeIDs = hidden
            box.setCurrentNode(node)
        models = [(each.key, each.title) for each in flow.operations.models.choices()]
        _fill(ui.modelComboBox, models, chosen.model)
        titles = {
            "auto": _("Automatic"),
            "cpu": _("CPU"),
            "cuda": _("GPU (CUDA)"),
            "mps": _("Apple GPU (MPS)"),
        }
        _fill(ui.deviceComboBox, [(key, titles[key]) for key in offered_devices()], chosen.device)
        ui.modelLabel.text = flow.model_summary

    def _update_progress(self) -> None:
        ui, flow = self.ui, self.workflow
        for widget in (ui.scanSelector, ui.visitList, ui.referenceSelector, ui.alignCheckBox):
            widget.enabled = not flow.busy
        self._offer(ui.sampleButton, flow.why_not_start)
        for button in (ui.denoiseButton, ui.simulateButton):
            self._offer(button, flow.why_not_start or flow.why_not_denoise)
        count = sum(map(len, flow.visit.to_denoise))
        several = _("Denoise {count} scans").format(count=count)
        ui.denoiseButton.text = several if count > 1 else _("Denoise")
        ui.progressRow.visible = flow.busy
        if flow.busy:
            ui.progressBar.value = round(100 * flow.activity.fraction)
            ui.progressBar.format = f"%p%  {flow.activity.message}"
        status = flow.status
        ui.statusLabel.text = status.text or ("" if flow.busy else flow.why_not_denoise)
        ui.statusLabel.visible = bool(ui.statusLabel.text)
        ui.statusLabel.styleSheet = _STATUS_STYLES[status.tone]

    def _update_comparison(self) -> None:
        ui, flow, denoised = self.ui, self.workflow, self.workflow.results
        choices = [(each.value, figures.title(each)) for each in flow.figures or [flow.figure]]
        _fill(ui.figureComboBox, choices, flow.figure.value)
        keys = ["", *PLANES, " ".join(PLANES)]
        names = [_("As acquired"), _("Axial"), _("Coronal"), _("Sagittal"), _("All")]
        _fill(
            ui.planeComboBox, list(zip(keys, names, strict=True)), " ".join(flow.parameters.planes)
        )
        ui.figureComboBox.enabled = ui.fadeSlider.enabled = bool(denoised)
        for button in (ui.fadeButton, ui.showButton):
            self._offer(button, "" if denoised else _("Click Denoise first."))
        ui.fadeSlider.value = round(flow.views.fade * ui.fadeSlider.maximum)
        ui.showButton.visible = not flow.views.showing
        ui.restoreButton.visible = flow.views.showing
        ui.alignCheckBox.checked = flow.parameters.align
        for button, hint, why_not in (
            (ui.scoreButton, ui.scoreHint, flow.why_not_score),
            (ui.exportButton, ui.exportHint, flow.why_not_export),
        ):
            self._offer(button, flow.why_not_start or why_not)
            hint.text, hint.visible = why_not, bool(why_not)
        self._update_scores(provenance.scores(denoised))

    def _offer(self, button: qt.QPushButton, why_not: str) -> None:
        if why_not:
            # Otherwise Qt passes the focus on, and scrolls to whatever gets it.
            button.clearFocus()
        button.enabled = not why_not
        button.toolTip = why_not or self._tool_tips[button.objectName]

    def _update_scores(self, rows: Sequence[provenance.Score]) -> None:
        table = self.ui.scoreTable
        table.visible = bool(rows)
        table.rowCount = len(rows)
        table.setVerticalHeaderLabels([row.label for row in rows])
        for index, row in enumerate(rows):
            for column, (value, digits) in enumerate([(row.psnr, 2), (row.ssim, 3), (row.snr, 1)]):
                cell = qt.QTableWidgetItem("" if value is None else f"{value:.{digits}f}")
                cell.setTextAlignment(qt.Qt.AlignCenter)
                table.setItem(index, column, cell)
        for column in (0, 1):
            table.setColumnHidden(column, all(row.psnr is None for row in rows))
        header_height = table.horizontalHeader().sizeHint.height()
        table.setFixedHeight(header_height + table.verticalHeader().length() + 2 * table.frameWidth)
        # The section does not notice by itself that a hidden child has come back taller.
        self.ui.compareSection.layout().invalidate()
        self.ui.compareSection.updateGeometry()

    def _update_simulation(self) -> None:
        ui, chosen = self.ui, self.workflow.parameters
        preset = PRESETS.get(chosen.preset, PRESETS["paper"])
        _fill(ui.presetComboBox, [(name, name) for name in PRESETS], chosen.preset)
        ui.presetLabel.text = preset.description
        values = [*(chosen.spacing_mm or preset.spacing_mm), chosen.snr or preset.snr, chosen.seed]
        for box, value in zip(
            [*self._spacing_boxes, ui.snrSpinBox, ui.seedSpinBox], values, strict=True
        ):
            if box.value != value:
                box.value = value

    @property
    def _spacing_boxes(self) -> list[qt.QDoubleSpinBox]:
        return [self.ui.spacingRSpinBox, self.ui.spacingASpinBox, self.ui.spacingSSpinBox]

    @property
    def _spacing_mm(self) -> list[float]:
        return [box.value for box in self._spacing_boxes]

    def _on_scan_chosen(self, node: VolumeNode) -> None:
        # A selector also changes by itself as nodes come and go, which is not the user's choice.
        if not slicer.mrmlScene.IsBatchProcessing() and self.workflow.parameters.scan:
            self.workflow.select_scan(node)

    def _on_reference_chosen(self, node: VolumeNode) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self.workflow.select_reference(node)

    def _on_figure_chosen(self, key: str) -> None:
        self._fade.stop()
        self.workflow.show(Figure(key))

    def _on_planes_chosen(self, planes: str) -> None:
        self.workflow.parameters.planes = planes.split()
        if self.workflow.views.showing:
            self.workflow.show()

    def _denoise(self) -> None:
        # Makes room for the scores.
        self.ui.simulateSection.collapsed = True
        self.ui.sections.verticalScrollBar().value = 0
        self.workflow.denoise()

    def _display_sample(self, sample: VolumeNode) -> None:
        slicer.util.setSliceViewerLayers(background=sample, fit=True)
        self.ui.simulateSection.collapsed = False
        # The section has its size only after the next layout.
        qt.QTimer.singleShot(
            _LAYOUT_MS, lambda: self.ui.sections.ensureWidgetVisible(self.ui.simulateButton)
        )

    def _restore_layout(self) -> None:
        self._fade.stop()
        self.workflow.restore_layout()

    def _start_fade(self) -> None:
        slider = self.ui.fadeSlider
        self._on_faded(slider.value)
        self._fade.stop()
        self._fade.startValue = slider.value
        self._fade.endValue = 0 if slider.value > slider.maximum / 2 else slider.maximum
        self._fade.start()

    def _on_faded(self, position: int) -> None:
        flow = self.workflow
        if flow.figure is not Figure.FADE or not flow.views.showing:
            flow.show(Figure.FADE)
        flow.views.fade = position / self.ui.fadeSlider.maximum

    def _choose_model_folder(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Choose a model folder")):
            self.workflow.add_model(Path(folder))

    def _export_dicom(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Save the series in")):
            self.workflow.export_dicom(Path(folder))


def _fill(box: qt.QComboBox, items: Sequence[tuple[str, str]], current: str) -> None:
    """Gives a combo box (key, title) items, leaving it alone if it has them, as it may be open."""
    if [box.itemData(index) for index in range(box.count)] != [key for key, _title in items]:
        box.clear()
        for key, title in items:
            box.addItem(title, key)
    box.currentIndex = max(box.findData(current), 0)
