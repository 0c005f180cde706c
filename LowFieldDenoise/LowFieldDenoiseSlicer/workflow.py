"""What the panel's buttons do, with no widget in sight."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from LowFieldDenoiseLib.errors import LowFieldError
from LowFieldDenoiseLib.models.backends.devices import offered_devices

from . import summaries
from .activity import Activity, Status, Step, Tone
from .operations import Operations
from .scene import figures, nodes, provenance, visits
from .scene.figures import Figure
from .scene.mrml import TableNode, VolumeNode
from .scene.nodes import Link
from .scene.observers import Observers
from .scene.views import ComparisonViews
from .selection import Selection
from .translation import tr as _
from .worker.job import Job
from .worker.messages import Exported


class Workflow(Selection):
    """Calls `on_change` whenever something may have changed. Its owner answers with `sync`."""

    def __init__(
        self, operations: Operations, *, prepare: Callable[[str], None] = lambda device: None
    ) -> None:
        """`prepare(device)` installs what a job on that device needs, or raises."""
        super().__init__(operations)
        self.views = ComparisonViews(operations.scene, self._changed)
        self.activity = Activity(self._changed, self._on_cancelled)
        self.on_change: Callable[[], None] = lambda: None
        self._prepare = prepare
        self._scene = scene = operations.scene
        self._message: tuple[Status, VolumeNode | None] | None = None
        self._failures: dict[VolumeNode, str] = {}
        self._known = nodes.volumes(scene)
        self._stranger: VolumeNode | None = None
        self._views_are_stale = True
        self._observers = Observers()
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            self._observers.add(scene, event, self._changed)
        self._observers.add(scene, scene.StartCloseEvent, self._on_closing)
        self._observers.add(scene, scene.StartImportEvent, self.views.release)
        self._observers.add(scene, scene.EndImportEvent, self._on_imported)
        self._observers.add(self.parameters.node, "ModifiedEvent", self._changed)
        operations.models.on_added = self._changed

    def close(self) -> None:
        self.cancel()
        self._observers.clear()
        self.views.release()
        self.on_change = lambda: None

    @property
    def busy(self) -> bool:
        return self.activity.busy

    @property
    def job(self) -> Job[Any] | None:
        return self.activity.job

    @property
    def status(self) -> Status:
        """The last message, unless it was about another scan; or else what the results say."""
        # Slicer handles events while loading, when a scan of this visit may not have its file yet.
        if self._stranger and self._stranger in self.visit.unrelated:
            hint = _("{scan} is not of this visit. Choose it as Scan or Reference.")
            return Status(hint.format(scan=self._stranger.GetName()))
        if self._message and self._message[1] in (None, self.parameters.scan):
            return self._message[0]
        return summaries.of_results(self.results)

    @property
    def visit_rows(self) -> list[summaries.VisitRow]:
        return summaries.visit_rows(self.visit, self._failures)

    @property
    def why_not_start(self) -> str:
        return _("Wait for the work in progress, or cancel it.") if self.busy else ""

    def sync(self) -> None:
        """Catches up with the scene. A scan that is loaded never takes the place of the chosen."""
        if self._scene.IsBatchProcessing():
            return
        chosen = self.parameters
        if chosen.model not in [each.key for each in self.operations.models.choices()]:
            chosen.model = "dae"
        if chosen.device not in offered_devices():
            chosen.device = "auto"
        volumes = nodes.volumes(self._scene)
        loaded = [node for node in volumes if not nodes.tag(node, "Processed")]
        if not (chosen.scan and visits.is_scan(chosen.scan)):
            # Release 0.2.0 let a result be the scan.
            self._select(nodes.linked(chosen.scan, Link.SOURCE) or next(iter(loaded), None))
        arrivals = [
            node for node in self.visit.unrelated if node in loaded and node not in self._known
        ]
        self._known = [node for node in volumes if node.GetImageData()]
        if arrivals and arrivals[-1].GetImageData() and not self.busy:
            self._stranger = arrivals[-1]
        if self._views_are_stale or self.views.lost_a_volume:
            self._refresh_views()
        self.views.settle()

    def select_scan(self, scan: VolumeNode | None) -> None:
        if scan is not self.parameters.scan:
            self._message = self._stranger = None
            self._select(scan)

    def select_reference(self, reference: VolumeNode | None) -> None:
        self.parameters.reference, self._message = reference, None

    def set_ticked(self, scan: VolumeNode, is_ticked: bool) -> None:
        if is_ticked and scan in self.visit.unrelated:
            visits.join(scan, self.parameters.scan)
        else:
            visits.set_ticked(scan, is_ticked)
        self._message = None
        self._refresh_views()
        self._changed()

    def select_preset(self, preset: str) -> None:
        self.parameters.preset = preset
        self.parameters.snr = self.parameters.spacing_mm = None

    def add_model(self, folder: Path) -> None:
        try:
            self.parameters.model = self.operations.models.add(folder)
        except LowFieldError as error:
            self._fail(str(error))

    def load_sample(self, display: Callable[[VolumeNode], None]) -> None:
        def loaded(sample: VolumeNode) -> None:
            self.views.restore_layout()
            self.select_scan(sample)
            display(sample)
            self._report(_("The sample is a clean scan. Click Simulate, then Denoise."))

        self._run(Step(self.operations.load_sample, loaded, self._fail))

    def simulate(self) -> None:
        chosen = self.parameters
        # Another click tries other settings, rather than adding noise to noise.
        start = partial(
            self.operations.simulate,
            nodes.linked(chosen.scan, Link.SOURCE) or chosen.scan,
            preset=chosen.preset,
            snr=chosen.snr,
            spacing_mm=chosen.spacing_mm,
            seed=chosen.seed,
        )

        def simulated(low_field: VolumeNode) -> None:
            chosen.scan, chosen.reference = low_field, nodes.linked(low_field, Link.REFERENCE)
            chosen.align = False
            self.show()
            self._report(_("Simulated. Click Denoise to restore it and see the scores."))

        self._run(Step(start, simulated, self._fail))

    def denoise(self) -> None:
        """Restores the chosen scan's contrast and scores it, and then the rest of its visit."""
        chosen = self.parameters
        stacks = sorted(self.visit.to_denoise, key=lambda scans: scans[0] is not chosen.scan)
        self._failures = {}
        problems: list[str] = []

        def report(problem: str = "") -> None:
            problems.extend(filter(None, [problem]))
            if failure := self._failures.get(chosen.scan):
                self._fail(" ".join([failure, *problems]))
            elif problems:
                own = summaries.of_results(self.results).text
                self._report(" ".join([own, *problems]), Tone.WARNING)
            else:
                self._message = None
            self._refresh_views()

        def denoising(scans: Sequence[VolumeNode]) -> Step[list[VolumeNode]]:
            first, *others = scans

            def pictured(made: Sequence[VolumeNode]) -> None:
                if first is chosen.scan:
                    self._show_first_picture(made)
                report()

            def finished(made: list[VolumeNode]) -> None:
                is_news = first is not chosen.scan and any(map(provenance.has_problem, made))
                report(summaries.of_results(made).text if is_news else "")

            def failed(reason: str) -> None:
                self._failures[first] = reason
                report("" if first is chosen.scan else f"{first.GetName()}: {reason}")

            start = partial(
                self.operations.denoise,
                first,
                others=others,
                model=chosen.model,
                device=chosen.device,
                on_picture=pictured,
            )
            return Step(start, finished, failed, first.GetName() if len(stacks) > 1 else "")

        def start_scoring() -> Job[TableNode] | None:
            return None if self.why_not_score or self._failures else self._start_scoring()

        def not_scored(reason: str) -> None:
            self._forget_unscored_reference()
            report(_("Not scored: {reason}").format(reason=reason))

        steps: list[Step[Any]] = [*map(denoising, stacks)]
        if chosen.reference:
            steps.insert(1, Step(start_scoring, lambda table: report(), not_scored))
        self._run(*steps, device=chosen.device)

    def score(self) -> None:
        def scored(table: TableNode) -> None:
            self._message = None
            self.show(Figure.REFERENCE)

        self._run(Step(self._start_scoring, scored, self._fail))

    def export_dicom(self, folder: Path) -> None:
        def written(exported: Exported) -> None:
            saved = _("Saved {count} DICOM series in {folder}.")
            saved = saved.format(count=len(exported.folders), folder=folder)
            moved = _("What no longer lies on its source has a frame of reference of its own.")
            if exported.keeps_frame_of_reference:
                self._report(saved)
            else:
                self._report(f"{saved} {moved}", Tone.WARNING)

        made = (r for scans in self.visit.to_denoise for r in provenance.latest_results(scans[0]))
        from_dicom = [result for result in dict.fromkeys(made) if self._is_from_dicom(result)]
        start = partial(self.operations.export_dicom, from_dicom, folder)
        self._run(Step(start, written, self._fail))

    def cancel(self) -> None:
        if self.job:
            self.job.cancel(_("Cancelled."))

    def show(self, figure: Figure | None = None) -> None:
        if figure:
            self.parameters.figure = figure.value
        scan, denoised = self.parameters.scan, self.results
        if not scan:
            self.views.restore_layout()
            return
        if not denoised:
            columns = figures.without_results(scan, self.parameters.reference)
        elif self.figure is Figure.VISIT:
            columns = figures.of_visit([scans[0] for scans in self.visit.to_denoise])
            scan = nodes.linked(denoised[0], Link.SOURCE)
        else:
            columns = figures.of_results(self.figure, denoised)
            scan = columns[0].volume
        self.views.show(columns, self.parameters.planes, scan)
        self._changed()

    def restore_layout(self) -> None:
        self.views.restore_layout(next(iter(self.results), self.parameters.scan))
        self._changed()

    def _select(self, scan: VolumeNode | None) -> None:
        """A reference stays with the scan that it has served. One that is only chosen stays put."""
        chosen = self.parameters
        if scan is chosen.scan:
            return
        unused = None if chosen.reference is self._own_reference else chosen.reference
        chosen.scan = scan
        chosen.reference = self._own_reference or unused
        self._refresh_views()

    def _show_first_picture(self, made: Sequence[VolumeNode]) -> None:
        """It does not wait for the maps and scores, which fill in later."""
        if not self.why_not_score:
            for node in made:
                nodes.set_link(node, Link.REFERENCE, self.parameters.reference)
        fullest_first = (Figure.REFERENCE, Figure.VISIT, Figure.REMOVED)
        offered = [figure for figure in fullest_first if figure in self.figures]
        self.show(offered[0] if self.figure in fullest_first else None)

    def _forget_unscored_reference(self) -> None:
        if self.results and not nodes.linked(self.results[0], Link.SCORES):
            for node in self.results:
                nodes.set_link(node, Link.REFERENCE, None)

    def _refresh_views(self) -> None:
        self._views_are_stale = False
        if self.views.showing:
            self.show()

    def _start_scoring(self) -> Job[TableNode]:
        chosen = self.parameters
        return self.operations.compare(self.results, chosen.reference, align=chosen.align)

    def _run(self, *steps: Step[Any], device: str = "cpu") -> None:
        try:
            self._prepare(device)
        except LowFieldError as error:
            self._fail(str(error))
            return
        self._report("")
        self.activity.run(*steps)

    def _report(self, text: str, tone: Tone = Tone.PLAIN) -> None:
        self._message, self._stranger = (Status(text, tone), self.parameters.scan), None
        self._changed()

    def _fail(self, reason: str) -> None:
        self._report(reason, Tone.ERROR)

    def _changed(self) -> None:
        self.on_change()

    def _on_cancelled(self, reason: str) -> None:
        self._forget_unscored_reference()
        if not self.results:
            self.views.restore_layout()
        self._message, self._views_are_stale = (Status(reason), None), True

    def _on_imported(self) -> None:
        self._known = nodes.volumes(self._scene)
        self._message, self._views_are_stale = None, True
        self._changed()

    def _on_closing(self) -> None:
        self.views.restore_layout()
        self._message = self._stranger = None
        self._known, self._failures = [], {}
