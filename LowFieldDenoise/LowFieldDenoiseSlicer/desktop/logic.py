"""The extension for Slicer's Python console. It needs no widget."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from LowFieldDenoiseLib.models.description import ModelName

from ..operations import Operations
from ..scene import plots, provenance
from ..scene.mrml import ChartNode, VolumeNode
from ..training_scans import Scans
from ..worker.job import Job
from . import application, installer


class Logic(ScriptedLoadableModuleLogic):
    """Calls return when the work is done, and Slicer stays usable meanwhile.

    `operations` has the same calls, each returning a job at once.
    """

    @property
    def operations(self) -> Operations:
        installer.prepare()
        return application.operations()

    def load_sample(self) -> VolumeNode:
        return self.operations.load_sample().wait()

    def simulate(self, scan: VolumeNode, **settings: Any) -> VolumeNode:
        """A low-field version of `scan`. Settings: `preset`, `snr`, `spacing_mm` and `seed`."""
        return self.operations.simulate(scan, **settings).wait()

    def denoise(
        self,
        scan: VolumeNode,
        *,
        others: Sequence[VolumeNode] = (),
        model: ModelName | list[ModelName] = "dae",
        device: str = "auto",
        backend: str | None = None,
    ) -> VolumeNode | list[VolumeNode]:
        """The denoised node, or a list of two for `model="both"` or a list of two models.

        `others` are further scans of the same contrast and visit. The result lies on `scan`.
        """
        installer.prepare(device)
        made = self.operations.denoise(
            scan, others=others, model=model, device=device, backend=backend
        ).wait()
        return made[0] if len(made) == 1 else made

    def compare(
        self, image: VolumeNode, reference: VolumeNode, *, align: bool = False
    ) -> provenance.Score:
        """The `psnr` and `ssim` of `image`. Adds its difference map and a table to the scene."""
        self.operations.compare([image], reference, align=align).wait()
        return provenance.scores([image])[-1]

    def train(self, kind: str, *, high_field: Scans, **settings: Any) -> Job[Path]:
        """Starts training on a folder, files or nodes, and plots the loss. Returns at once.

        Takes the settings of `LowFieldDenoiseLib.train`; `out` is optional.
        """
        installer.prepare(training=True)
        job, plot = self.operations.train(kind, high_field=high_field, **settings)
        if slicer.app.layoutManager():
            slicer.modules.plots.logic().ShowChartInLayout(plot.chart)
        return job

    def show_histograms(self, evaluation_folder: str | Path) -> list[ChartNode]:
        """Plots the PSNR and SSIM of the cohort that `evaluate` wrote into a folder."""
        return plots.show_histograms(slicer.mrmlScene, Path(evaluation_folder) / "scores.csv")
