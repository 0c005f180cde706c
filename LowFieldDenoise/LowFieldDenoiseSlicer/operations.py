"""The library's functions on nodes. Each starts a job, whose result is already in the scene."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.errors import LowFieldError
from LowFieldDenoiseLib.models.description import ModelName

from . import model_list, training_scans
from .model_list import ModelList
from .scene import images, nodes, provenance, results, visits
from .scene.mrml import Node, Scene, TableNode, VolumeNode
from .scene.nodes import Kind, Link
from .scene.observers import Observers
from .scene.plots import LossPlot
from .scene.source_files import SourceFiles
from .training_scans import Scans
from .translation import tr as _
from .worker import messages
from .worker.job import Job, Result, State
from .worker.messages import Picture, Reply
from .worker.runner import Host, Runner


class Operations:
    def __init__(self, scene: Scene, host: Host, models: ModelList) -> None:
        self.scene = scene
        self.models = models
        self.files = SourceFiles(host.file_in_database)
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

    def load_sample(self) -> Job[VolumeNode]:
        return self._start(messages.LoadSample(), partial(results.add_sample, self.scene), needs=[])

    def simulate(
        self,
        scan: VolumeNode,
        *,
        preset: str = "paper",
        snr: float | None = None,
        spacing_mm: float | Sequence[float] | None = None,
        seed: int = 0,
    ) -> Job[VolumeNode]:
        tags = {"Preset": preset, "SimulatedSNR": snr, "SpacingMm": spacing_mm, "Seed": seed}
        request = messages.Simulate(images.image_of(scan), preset, snr, spacing_mm, seed)
        return self._start(
            request, partial(results.add_simulated, scan, settings=tags), needs=[scan]
        )

    def denoise(
        self,
        scan: VolumeNode,
        *,
        others: Sequence[VolumeNode] = (),
        model: ModelName | list[ModelName] = "dae",
        device: str = "auto",
        backend: str | None = None,
        on_picture: Callable[[Sequence[VolumeNode]], None] = lambda made: None,
    ) -> Job[list[VolumeNode]]:
        """Fuses `others` into `scan`. Once done, replaces what the same call made before."""
        scans = list(dict.fromkeys([scan, *others]))
        given = [images.image_of(each, in_frame_of=scan) for each in scans]
        for each in scans:
            if not visits.is_scan(each):
                problem = _("{name} is already a result. Denoise the scan that it came from.")
                raise LowFieldError(problem.format(name=each.GetName()))
        models = model_list.expand(model)
        tags = [{**model_list.tags_of(each), "Backend": backend} for each in models]
        needs, made = list(scans), []

        def preview(pictures: Sequence[Picture]) -> None:
            with nodes.all_or_nothing(self.scene):
                made.extend(results.add_denoised(scans, pictures, tags))
            needs.extend(made)
            on_picture(made)

        def deliver(reply: messages.Denoised) -> list[VolumeNode]:
            results.replace_earlier(made)
            results.add_evidence(scans, made, reply)
            return made

        def take_back_unless_finished(job: Job[list[VolumeNode]]) -> None:
            if job.state in (State.FAILED, State.CANCELLED):
                for node in made:
                    nodes.remove(node)

        request = messages.Denoise(given, models, device, backend, self.files.first(scan))
        job = self._start(request, deliver, needs=needs, preview=preview)
        job.watch(take_back_unless_finished)
        return job

    def compare(
        self, scored: Sequence[VolumeNode], reference: VolumeNode, *, align: bool = False
    ) -> Job[TableNode]:
        """Scores volumes and the scan that they were denoised from, aligning them if need be."""
        truth = images.image_of(reference)
        after = [images.image_of(node, in_frame_of=reference) for node in scored]
        is_denoised = nodes.is_kind(scored[0], Kind.DENOISED)
        source = nodes.linked(scored[0], Link.SOURCE) if is_denoised else None
        before = images.image_of(source, in_frame_of=reference) if source else None
        return self._start(
            messages.Compare(before, after, truth, align),
            partial(results.add_comparison, scored, reference),
            needs=[*scored, reference, source],
        )

    def export_dicom(self, denoised: Sequence[VolumeNode], folder: Path) -> Job[messages.Exported]:
        """Writes each result into a new subfolder, as a series in the study of its source."""
        stamp = f"{datetime.now():%Y%m%d-%H%M%S}"

        def series(result: VolumeNode, number: int) -> messages.Series:
            done = (
                "interpolated only"
                if provenance.fallback_of(result)
                else provenance.label_of(result)
            )
            source, *others = map(self.files.dicom, provenance.sources_used(result))
            return messages.Series(
                images.world_image_of(result),
                f"LowFieldDenoise {lfd.__version__} {done}",
                folder / f"LowFieldDenoise-{stamp}-{number}",
                source,
                [file for files in others for file in files],
            )

        request = messages.ExportDicom([series(each, n) for n, each in enumerate(denoised, 1)])
        return self._start(request, lambda exported: exported, needs=[])

    def train(
        self,
        kind: str,
        *,
        high_field: Scans,
        low_field: Scans | None = None,
        validation: Scans | None = None,
        out: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> tuple[Job[Path], LossPlot]:
        """Runs in a process of its own, so that denoising stays possible for hours to come."""
        given = {"high_field": high_field, "low_field": low_field, "validation": validation}
        scans = {
            role: training_scans.listed(each) for role, each in given.items() if each is not None
        }
        loaded = [scan for each in scans.values() for scan in each if not isinstance(scan, Path)]
        folder = Path(out or self.models.new_folder(kind)).absolute()
        for_worker = training_scans.for_worker(scans, paired=kind == "dae")
        request = messages.Train(kind, folder, for_worker, settings)
        runner = Runner(self._host)
        job = runner.start(request, lambda trained: Path(self.models.add(trained)))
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
        request: messages.Request[Reply],
        deliver: Callable[[Reply], Result],
        *,
        needs: Sequence[Node | None],
        preview: Callable[[Sequence[Picture]], None] = lambda pictures: None,
    ) -> Job[Result]:
        def deliver_whole(reply: Reply) -> Result:
            with nodes.all_or_nothing(self.scene):
                return deliver(reply)

        job = self.runner.start(request, deliver_whole, preview)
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
