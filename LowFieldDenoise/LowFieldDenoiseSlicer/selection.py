"""The chosen scan: its visit, its results, and what can and cannot be done with them."""

from __future__ import annotations

from LowFieldDenoiseLib.errors import LowFieldError

from . import model_list, summaries
from .operations import Operations
from .scene import nodes, provenance
from .scene.figures import Figure
from .scene.mrml import VolumeNode
from .scene.nodes import Link
from .scene.parameters import Parameters
from .scene.visits import Visit, Visits
from .translation import tr as _


class Selection:
    """Every answer is read from the scene, so none can go stale."""

    def __init__(self, operations: Operations) -> None:
        self.operations = operations
        self.parameters = Parameters(operations.scene)
        self._visits = Visits(operations.scene, operations.files)

    @property
    def results(self) -> list[VolumeNode]:
        return provenance.latest_results(self.parameters.scan)

    @property
    def visit(self) -> Visit:
        scan = self.parameters.scan
        return self._visits.of(scan, self.parameters.reference) if scan else Visit()

    @property
    def figures(self) -> list[Figure]:
        if not self.results:
            return []
        needs = {Figure.REFERENCE: self._scored_against, Figure.VISIT: self.visit.to_denoise[1:]}
        return [each for each in Figure if needs.get(each, True)]

    @property
    def figure(self) -> Figure:
        chosen = Figure(self.parameters.figure)
        return chosen if chosen in self.figures else Figure.REMOVED

    @property
    def why_not_denoise(self) -> str:
        return "" if self.parameters.scan else _("Drop a scan onto Slicer, or load the sample.")

    @property
    def why_not_score(self) -> str:
        reference, denoised = self.parameters.reference, self.results
        if not reference:
            return _("To score, choose a high-field scan as Reference.")
        if reference in [self.parameters.scan, *denoised]:
            return _("The reference must be another scan than the one to score.")
        return "" if denoised else _("Click Denoise first. The scores follow by themselves.")

    @property
    def why_not_export(self) -> str:
        if not self.results:
            return _("There is no result to export yet.")
        if not self._is_from_dicom(self.results[0]):
            return _("The scan did not come from DICOM. Use File > Save Data.")
        return ""

    @property
    def model_summary(self) -> str:
        try:
            models = model_list.expand(self.parameters.model)
            return "\n".join(summaries.lesion_summary(m, self.parameters.scan) for m in models)
        except LowFieldError as error:
            return str(error)

    @property
    def _scored_against(self) -> VolumeNode | None:
        return nodes.linked(next(iter(self.results), None), Link.REFERENCE)

    @property
    def _own_reference(self) -> VolumeNode | None:
        return self._scored_against or nodes.linked(self.parameters.scan, Link.REFERENCE)

    def _is_from_dicom(self, result: VolumeNode) -> bool:
        return bool(self.operations.files.dicom(nodes.linked(result, Link.SOURCE)))
