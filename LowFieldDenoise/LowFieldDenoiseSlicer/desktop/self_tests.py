"""Presses the panel's real buttons, offline, on the embedded sample."""

from __future__ import annotations

import sys
import tempfile
import time
import unittest
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from .. import dependencies
from ..scene import display, images, layouts, nodes, provenance
from ..scene.mrml import VolumeNode
from ..scene.nodes import Link
from . import installer

_TIMEOUT_S = 600
# One side of the head, with its air: enough to judge, and a tenth of the work.
_CROP_KJI = (slice(60, 120), slice(54, 162), slice(0, 96))


class SelfTests(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        """For "Reload and Test". Slicer's own loop would show a skipped test as a failure."""
        tests = unittest.defaultTestLoader.loadTestsFromTestCase(type(self))
        outcome = unittest.TextTestRunner(sys.stdout, verbosity=2).run(tests)
        self.assertTrue(outcome.wasSuccessful(), "See the Python console for details.")

    def setUp(self) -> None:
        slicer.mrmlScene.Clear()
        slicer.util.selectModule("LowFieldDenoise")
        widget = slicer.util.getModuleWidget("LowFieldDenoise")
        self.ui, self.logic, self.flow = widget.ui, widget.logic, widget.panel.workflow
        self.folder = tempfile.TemporaryDirectory()
        self.layout_manager = slicer.app.layoutManager()
        self.layout_manager.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)

    def tearDown(self) -> None:
        self.flow.cancel()
        self.folder.cleanup()

    def test_simulate_then_denoise_improves_the_sample_in_place(self) -> None:
        self._press(self.ui.sampleButton)
        sample = self.ui.scanSelector.currentNode()
        self._press(self.ui.simulateButton)
        low_field = self.ui.scanSelector.currentNode()
        self.assertIs(self.ui.referenceSelector.currentNode(), sample)
        self._press(self.ui.denoiseButton)

        (result,) = self.flow.results
        before, after = (float(self.ui.scoreTable.item(row, 0).text()) for row in (0, 1))
        self.assertGreater(after, before + 2)
        np.testing.assert_allclose(result.GetSpacing(), 1, atol=0.02)
        np.testing.assert_allclose(_bounds(result), _bounds(sample), atol=0.01)
        difference = nodes.linked(result, Link.DIFFERENCE)
        self.assertEqual(self._shown(), [low_field, sample, result, difference])
        self.assertIn(str(nodes.tag(result, "Device")).upper(), self.ui.statusLabel.text)

    def test_views_stay_linked_fade_and_give_the_layout_back(self) -> None:
        scan = self._load_low_field()
        self._press(self.ui.denoiseButton)
        self.ui.planeComboBox.currentIndex = self.ui.planeComboBox.count - 1
        self._settle()
        for row in range(3):
            index = self._index_at_centre(self._view(2, row), scan)
            np.testing.assert_allclose(index, np.rint(index), atol=0.01)
            np.testing.assert_allclose(
                index, np.divide(scan.GetImageData().GetDimensions(), 2), atol=1.01
            )
        removed = nodes.linked(self.flow.results[0], Link.REMOVED)
        self.assertTrue(self._has_legend(self._view(2, row=2), removed))
        logics = [self._view(column, row=1).sliceLogic() for column in range(3)]
        offset = logics[0].GetSliceOffset() + 6
        self._view(0, row=1).sliceController().setSliceOffsetValue(offset)
        np.testing.assert_allclose([each.GetSliceOffset() for each in logics], offset)
        views = [self._view(column, row).mrmlSliceNode() for column in range(3) for row in range(3)]
        scales = [view.GetFieldOfView()[0] / view.GetDimensions()[0] for view in views]
        np.testing.assert_allclose(scales, scales[0], rtol=1e-3)

        self._press(self.ui.fadeButton)
        layers = self._view(0).mrmlSliceCompositeNode()
        self._until(lambda: layers.GetForegroundOpacity() == 1)
        self.assertEqual(layers.GetForegroundVolumeID(), self.flow.results[0].GetID())
        self._press(self.ui.fadeButton)
        self._until(lambda: layers.GetForegroundOpacity() == 0)
        layers.SetForegroundOpacity(0.4)
        self._settle()
        self.assertEqual(self.ui.fadeSlider.value, 40)
        self._press(self.ui.restoreButton)
        red = self.layout_manager.sliceWidget("Red").mrmlSliceCompositeNode()
        self.assertEqual(red.GetBackgroundVolumeID(), self.flow.results[0].GetID())
        self.assertEqual(
            self.layout_manager.layout, slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
        )

    def test_one_click_restores_a_visit_less_what_is_unticked(self) -> None:
        presets = {
            "T2_axial": "thick",
            "T2_coronal": "thick-coronal",
            "T1": "thick",
            "FLAIR": "thick",
        }
        axial, coronal, t1, flair = self._load_simulated(presets)
        self.assertEqual(self.ui.denoiseButton.text, "Denoise 4 scans")
        self.ui.visitList.topLevelItem(3).setCheckState(0, qt.Qt.Unchecked)
        self._press(self.ui.denoiseButton)

        (fused,), (single,) = map(provenance.latest_results, (coronal, t1))
        self.assertEqual(self._shown(), [axial, t1, fused, single])
        self.assertEqual(provenance.latest_results(flair), [])
        first = self._index_at_centre(self._view(0), axial)[2]
        self._view(3).sliceView().interactor().MouseWheelForwardEvent()
        self._settle()
        self.assertAlmostEqual(abs(self._index_at_centre(self._view(0), axial)[2] - first), 1, 2)

    def test_denoise_progress_and_status_stay_in_view_on_a_small_screen(self) -> None:
        window = slicer.util.mainWindow()
        size = window.size
        window.resize(1366, 700)
        self.addCleanup(window.resize, size)
        self._press(self.ui.sampleButton)
        self._press(self.ui.simulateButton)
        self.ui.denoiseButton.click()
        self._settle()
        for widget in (self.ui.denoiseButton, self.ui.progressBar, self.ui.cancelButton):
            self.assertEqual(widget.visibleRegion().boundingRect().height(), widget.height)
        self._press(self.ui.cancelButton)
        status = self.ui.statusLabel
        self.assertEqual(status.visibleRegion().boundingRect().height(), status.height)

    def test_cancel_ends_the_work_within_a_second_and_leaves_nothing(self) -> None:
        self._press(self.ui.sampleButton)
        volumes = nodes.volumes(slicer.mrmlScene)
        self.ui.denoiseButton.click()
        process = self.flow.operations.runner.process
        self._until(lambda: self.ui.progressBar.value > 0 and self.ui.cancelButton.visible)
        started = time.monotonic()
        self.ui.cancelButton.click()
        self.assertLess(time.monotonic() - started, 1)
        self._settle()
        self.assertFalse(process.alive or process.scratch.exists())
        self.assertEqual(nodes.volumes(slicer.mrmlScene), volumes)
        self.assertTrue(self.ui.denoiseButton.enabled)

    def test_deleting_the_scan_mid_run_cancels_and_says_so(self) -> None:
        scan = self._load_low_field()
        self.ui.denoiseButton.click()
        slicer.mrmlScene.RemoveNode(scan)
        self._settle()
        self.assertIn("deleted", self.ui.statusLabel.text)
        self.assertEqual(nodes.volumes(slicer.mrmlScene), [])
        self.assertFalse(self.ui.denoiseButton.enabled)

    def test_results_survive_saving_and_reopening(self) -> None:
        self._cropped_sample()
        self._press(self.ui.simulateButton)
        self._press(self.ui.denoiseButton)
        scores = provenance.scores(self.flow.results)
        voxels = slicer.util.arrayFromVolume(self.flow.results[0]).copy()
        names = [node.GetName() for node in self._shown()]
        file = str(Path(self.folder.name) / "scene.mrb")
        self.assertTrue(slicer.util.saveScene(file))
        slicer.mrmlScene.Clear()
        slicer.util.loadScene(file)
        self._settle()
        self.assertEqual(provenance.scores(self.flow.results), scores)
        self.assertEqual([node.GetName() for node in self._shown()], names)
        np.testing.assert_array_equal(slicer.util.arrayFromVolume(self.flow.results[0]), voxels)
        low_field, *_, difference = self._shown()
        self.flow.results[0].GetDisplayNode().SetWindowLevelMinMax(10, 90)
        self.assertEqual(display.window_of(low_field), (10, 90))
        self.assertTrue(self._has_legend(self._view(3), difference))

    def test_the_console_simulates_denoises_and_compares(self) -> None:
        high_field = self._cropped_sample()
        low_field = self.logic.simulate(high_field, preset="noisy")
        clean = self.logic.denoise(low_field)
        before, after = (self.logic.compare(each, high_field) for each in (low_field, clean))
        self.assertGreater(after.psnr, before.psnr + 2)

    def test_the_console_trains_and_the_panel_lists_the_model(self) -> None:
        if not installer.is_complete(dependencies.GPU, dependencies.TRAINING):
            self.skipTest("PyTorch and MONAI are not installed")
        out = Path(self.folder.name) / "tiny"
        tiny = {"channels": 8, "blocks": [1, 1, 1], "patch_mm": 16, "steps": 20}
        job = self.logic.train("dae", high_field=self._cropped_sample(), out=out, **tiny)
        job.wait(_TIMEOUT_S)
        self._settle()
        chart = self.layout_manager.plotWidget(0).mrmlPlotViewNode().GetPlotChartNode()
        self.assertGreater(chart.GetNthPlotSeriesNode(0).GetTableNode().GetNumberOfRows(), 0)
        self.assertGreater(self.ui.modelComboBox.findText("tiny"), 0)

    def _cropped_sample(self) -> VolumeNode:
        sample = self.logic.load_sample()
        slicer.util.updateVolumeFromArray(
            sample, slicer.util.arrayFromVolume(sample)[_CROP_KJI].copy()
        )
        return sample

    def _load_low_field(self) -> VolumeNode:
        return self._load_simulated({"low field": "paper"})[0]

    def _load_simulated(self, presets: Mapping[str, str]) -> list[VolumeNode]:
        """A scan of each name, through files as a user would, so that they have no reference."""
        sample = self._cropped_sample()
        files = [str(Path(self.folder.name) / f"{name}.nrrd") for name in presets]
        for seed, (file, preset) in enumerate(zip(files, presets.values(), strict=True)):
            slicer.util.saveNode(self.logic.simulate(sample, preset=preset, seed=seed), file)
        slicer.mrmlScene.Clear()
        scans = [slicer.util.loadVolume(file) for file in files]
        self._settle()
        self.assertIs(self.ui.scanSelector.currentNode(), scans[0])
        return scans

    def _index_at_centre(self, view: slicer.qMRMLSliceWidget, scan: VolumeNode) -> np.ndarray:
        centre = view.mrmlSliceNode().GetSliceToRAS().MultiplyPoint((0, 0, 0, 1))
        return np.linalg.solve(images.ijk_to_ras_of(scan), centre)[:3]

    def _has_legend(self, widget: slicer.qMRMLSliceWidget, volume: VolumeNode) -> bool:
        view, legend = (
            widget.sliceView(),
            slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(volume),
        )
        legends = view.displayableManagerByClassName("vtkMRMLColorLegendDisplayableManager")
        actor = legends.GetColorLegendActor(legend)
        return bool(actor and actor.GetVisibility())

    def _press(self, button: qt.QPushButton) -> None:
        self._settle()
        self.assertTrue(button.enabled, f"{button.text} is disabled")
        button.click()
        self._until(lambda: not self.flow.busy)
        self._settle()
        self.assertFalse(self.flow.status.is_error, self.flow.status.text)

    def _until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _TIMEOUT_S
        while not condition():
            self.assertLess(time.monotonic(), deadline, "timed out")
            slicer.app.processEvents()
            time.sleep(0.01)

    def _settle(self) -> None:
        for _turn in range(5):
            slicer.app.processEvents()
            time.sleep(0.01)

    def _view(self, column: int, row: int = 0) -> slicer.qMRMLSliceWidget:
        return self.layout_manager.sliceWidget(layouts.view_name(row, column))

    def _shown(self) -> list[VolumeNode]:
        views = [self._view(column) for column in range(layouts.MAX_COLUMNS)]
        visible = [view for view in views if view and view.visible]
        return [view.sliceLogic().GetBackgroundLayer().GetVolumeNode() for view in visible]


def _bounds(node: VolumeNode) -> np.ndarray:
    bounds = np.zeros(6)
    node.GetRASBounds(bounds)
    return bounds
