"""The library's functions on nodes. Each starts a job, whose result is already in the scene."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from LowFieldDenoiseLib.models.description import ModelName

from . import model_list
from .model_list import ModelList
from .scene import nodes, results
from .scene.nodes import Kind, Link, Node, Scene
from .scene.observers import Observers
from .scene.plots import LossPlot
from .translation import tr as _
from .worker.job import Job, Result, State
from .worker.runner import Host, Runner

Scans = str | os.PathLike[str] | Node | Sequence[str | os.PathLike[str] | Node]


class Operations:
    def __init__(self, scene: Scene, host: Host, models: ModelList) -> None:
        self.scene = scene
        self.models = models
        self.runner = Runner(host)
        self._host = host
        self._trainers: list[Runner] = []

    @property
    def busy(self) -> bool:
        return self.runner.busy or bool(self._trainers)

    def poll(self) -> None:
        for runner in (self.runner, *self._trainers):
            runner.poll()

    def stop(self) -> None:
        for runner in (self.runner, *self._trainers):
            runner.stop()

    def load_sample(self) -> Job[Node]:
        return self._start(
            "sample", {}, lambda reply: results.add_sample(self.scene, reply["image"]), needs=[]
        )

    def simulate(
        self,
        scan: Node,
        *,
        preset: str = "paper",
        snr: float | None = None,
        spacing_mm: float | Sequence[float] | None = None,
        seed: int = 0,
    ) -> Job[Node]:
        settings = {"preset": preset, "snr": snr, "spacing_mm": spacing_mm, "seed": seed}
        tags = {"Preset": preset, "SimulatedSNR": snr, "SpacingMm": spacing_mm, "Seed": seed}
        return self._start(
            "simulate",
            {"scan": nodes.image_of(scan), **settings},
            lambda reply: results.add_simulated(scan, reply["image"], tags),
            needs=[scan],
        )

    def denoise(
        self,
        scan: Node,
        *,
        model: ModelName | list[ModelName] = "dae",
        device: str = "auto",
        backend: str | None = None,
    ) -> Job[list[Node]]:
        models = model_list.expand(model)
        tags = [model_list.tags_of(each) for each in models]
        arguments = {"models": models, "device": device, "backend": backend}
        needs, made = [scan], []

        def preview(outputs: Any) -> None:
            with nodes.all_or_nothing(self.scene):
                made.extend(results.add_denoised(scan, outputs, tags))
            needs.extend(made)

        def take_back_unless_finished(job: Job[list[Node]]) -> None:
            if job.state in (State.FAILED, State.CANCELLED):
                for node in made:
                    nodes.remove(node)

        job = self._start(
            "denoise",
            {"scan": nodes.image_of(scan), **arguments},
            lambda reply: results.add_evidence(scan, made, reply),
            needs=needs,
            preview=preview,
        )
        job.watch(take_back_unless_finished)
        return job

    def compare(self, images: Sequence[Node], reference: Node, *, align: bool = False) -> Job[Node]:
        """Scores `images`, and the scan that they were denoised from. The result is a table."""
        arguments = {
            "reference": nodes.image_of(reference),
            "images": [nodes.image_of(image, in_frame_of=reference) for image in images],
            "align": align,
        }
        denoised = nodes.is_kind(images[0], Kind.DENOISED)
        before = nodes.linked(images[0], Link.SOURCE) if denoised else None
        return self._start(
            "compare",
            {**arguments, "before": before and nodes.image_of(before, in_frame_of=reference)},
            lambda reply: results.add_comparison(images, reference, reply),
            needs=[*images, reference, before],
        )

    def export_dicom(
        self, denoised: Sequence[Node], dicom_files: Sequence[str], folder: Path
    ) -> Job[list[Path]]:
        """Writes each result into a new subfolder, as a series in the study of `dicom_files`."""
        stamp = f"{datetime.now():%Y%m%d-%H%M%S}"
        folders = [folder / f"LowFieldDenoise-{stamp}-{n + 1}" for n in range(len(denoised))]
        series = [
            {"image": nodes.image_of(node), "model": results.label_of(node), "folder": subfolder}
            for node, subfolder in zip(denoised, folders, strict=True)
        ]
        arguments = {"series": series, "dicom_files": dicom_files}
        return self._start("export_dicom", arguments, lambda reply: folders, needs=[])

    def train(
        self,
        kind: str,
        *,
        high_field: Scans,
        low_field: Scans | None = None,
        out: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> tuple[Job[Path], LossPlot]:
        """Runs in a process of its own, so that denoising stays possible for hours to come."""
        loaded: list[Node] = []

        def for_worker(scans: Scans) -> Any:
            if isinstance(scans, str | os.PathLike):
                return scans
            scans = scans if isinstance(scans, Sequence) else [scans]
            files = [scan for scan in scans if isinstance(scan, str | os.PathLike)]
            images = [nodes.image_of(scan) for scan in scans if scan not in files]
            loaded.extend(scan for scan in scans if scan not in files)
            return files + images

        folder = Path(out or self.models.new_folder(kind)).resolve()
        arguments = {
            "kind": kind,
            "high_field": for_worker(high_field),
            "low_field": low_field and for_worker(low_field),
            "out": folder,
            **settings,
        }
        runner = Runner(self._host)
        job = runner.start("train", arguments, lambda reply: Path(self.models.add(reply["folder"])))
        self._trainers.append(runner)
        # A run on files owes nothing to the scene, and outlives it.
        if loaded:
            self._tie_to_scene(job, loaded)
        plot = LossPlot(self.scene, folder.name)

        def on_progress(job: Job[Path]) -> None:
            if job.running:
                plot.add(job.details["step"], job.details["loss"])
            else:
                runner.stop()
                self._trainers.remove(runner)

        job.watch(on_progress)
        return job, plot

    def _start(
        self,
        task: str,
        arguments: dict[str, Any],
        deliver: Callable[[Any], Result],
        *,
        needs: Sequence[Node | None],
        preview: Callable[[Any], None] | None = None,
    ) -> Job[Result]:
        def deliver_whole(reply: Any) -> Result:
            with nodes.all_or_nothing(self.scene):
                return deliver(reply)

        job = self.runner.start(task, arguments, deliver_whole, preview)
        self._tie_to_scene(job, needs)
        return job

    def _tie_to_scene(self, job: Job[Any], needs: Sequence[Node | None]) -> None:
        def on_removed(node: Node) -> None:
            if node in needs:
                job.cancel(_("Cancelled, because a scan in use was deleted."))

        observers = Observers()
        observers.add_for_nodes(self.scene, self.scene.NodeRemovedEvent, on_removed)
        observers.add(
            self.scene,
            self.scene.StartCloseEvent,
            lambda: job.cancel(_("Cancelled, because the scene was closed.")),
        )
        job.watch(lambda job: None if job.running else observers.clear())
