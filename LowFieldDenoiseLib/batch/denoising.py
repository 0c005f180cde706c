"""Denoising from files to files: some scans of one contrast, or a whole tree."""

from __future__ import annotations

import base64
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .. import io
from ..errors import LowFieldError
from ..inference.denoiser import Denoiser
from ..inference.findings import Findings
from ..inference.preparation import output_grid
from ..inference.screening import check_is_mri
from ..inference.spikes import split_spikes
from ..io.atomic import AnyPath, real_path
from ..registration import centre_of_mass_ras, rigidly_aligned, transformed, turn_radians
from ..resampling import coverage
from ..volume import Array, Grid, Volume
from .loop import Progress, Summary
from .outputs import Made, Plan, Writer, marked, noting
from .records import digest
from .sessions import Scan, scans_of
from .stacks import Stack, stacks_by_session
from .tree import Tree

RESULT, REMOVED, UNCERTAINTY = "denoised", "removed", "uncertainty"

# A head that moved loses a few percent at the neck, which is not worth a remark.
_LEAST_SHARE_KEPT = 0.8

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Denoising:
    """`outputs` gives a file or folder for RESULT, and any for REMOVED and UNCERTAINTY."""

    denoiser: Denoiser
    outputs: Mapping[str, str]
    like: AnyPath | None = None
    resolution_mm: Sequence[float] | None = None
    volume_index: int | None = None
    by_session: bool = False
    overwrite: bool = False

    def scans(self, sources: Sequence[io.Source]) -> Findings | None:
        """One result from scans of one contrast. Further scans' removed maps are numbered."""
        if len({real_path(source.files[0]) for source in sources}) < len(sources):
            raise LowFieldError("A scan is given twice, which adds nothing. Give each once.")
        scans, outputs = scans_of(sources), dict(self.outputs)
        for index in range(1, len(scans)) if REMOVED in outputs else ():
            outputs[_removed(index)] = marked(outputs[REMOVED], f"-{index + 1}")

        def make() -> Made:
            return self._restore([self._read(scan) for scan in scans], self._like)

        plan = Plan(outputs[RESULT], scans, outputs, make)
        return self._writer([plan]).run(plan, overwrite=self.overwrite).findings

    def tree(self, source: AnyPath, progress: Progress | None = None) -> Summary:
        """A result for each scan, or for each contrast of each session, and the quality reports."""
        from .quality import REPORTS

        tree = Tree(source, self.outputs)
        sessions = [[Stack(scan.name, (scan,))] for scan in tree.scans]
        if self.by_session:
            sessions = stacks_by_session(tree.scans)
            if len(sessions) == len(tree.scans) > 1:
                logger.warning(
                    "No two scans are of one session, so nothing is fused. Outside BIDS and DICOM, "
                    "name them as in ann_T2w_axial and ann_T2w_coronal."
                )
        plans = [self._plan(tree, stack, session) for session in sessions for stack in session]
        return tree.run(
            plans, self._writer(plans), reports=REPORTS, overwrite=self.overwrite, progress=progress
        )

    @cached_property
    def _like(self) -> Grid | None:
        return None if self.like is None else io.read_grid(self.like)

    def _writer(self, plans: Sequence[Plan]) -> Writer:
        grid = self._like
        settings = {
            "model": self.denoiser.model.name,
            "model_sha256": self.denoiser.model.sha256,
            "like": digest([grid.shape, grid.ijk_to_ras.tolist()]) if grid else None,
            "resolution_mm": self.resolution_mm,
            "volume": self.volume_index,
            "sessions": self.by_session,
        }
        return Writer(plans, "denoise", settings, [] if self.like is None else [self.like])

    def _plan(self, tree: Tree, stack: Stack, session: Sequence[Stack]) -> Plan:
        outputs = {kind: tree.target(kind, stack.name) for kind in self.outputs}
        for index, scan in enumerate(stack.scans) if REMOVED in outputs else ():
            outputs[_removed(index)] = tree.target(REMOVED, scan.name)
        references = [other.scans[0] for other in session[: session.index(stack)]]
        make = partial(self._make, stack.scans, references, stack.remark)
        return Plan(tree.name(RESULT, stack.name), stack.scans, outputs, make, references)

    def _make(self, scans: Sequence[Scan], references: Sequence[Scan], remark: str) -> Made:
        """A result of a tree, moved onto the first of `references` that is a sound scan."""
        from .slices import three_planes

        volumes = [self._read(scan) for scan in scans]
        first = _screened(volumes[0]) if references or volumes[1:] else volumes[0]
        reference, grid, movement = self._first_sound(references), self._like, np.eye(4)
        if reference:
            grid = grid or output_grid(reference.grid)
            movement = _movement(first, reference)
        like = grid and Grid(grid.shape, np.linalg.solve(movement, grid.ijk_to_ras))
        made = self._restore(volumes, like)
        result = made.volumes[RESULT]
        assert result
        remarks = [remark] if remark else []
        if like and (share := _share_on(like, volumes[0])) < _LEAST_SHARE_KEPT:
            remarks.append(f"Only {share:.0%} of the scan's tissue lies on the result's grid.")
        for each in remarks:
            logger.warning(each)
        for_reports = {
            "contrast": scans[0].contrast,
            "remarks": remarks,
            "picture": base64.b64encode(three_planes(volumes[0], result)).decode(),
            "objective": self.denoiser.model.description.objective,
            "spacing_mm": result.spacing_mm.tolist(),
        }
        if reference and grid:
            made = _moved_onto(reference, grid, made, _alignment(volumes[0], reference, movement))
        return replace(made, for_reports=for_reports)

    def _restore(self, volumes: Sequence[Volume], like: Grid | None) -> Made:
        first, *others = volumes
        done = self.denoiser.restore(
            first, others=others, like=like, resolution_mm=self.resolution_mm
        )
        fused = zip(others, done.findings.scans[1:], strict=True)
        files = [
            file
            for volume, findings in fused
            if not findings.is_left_out
            for file in volume.metadata.get("dicom_files", ())
        ]
        made: dict[str, Volume | None] = {RESULT: noting(done.result, other_dicom_files=files)}
        if UNCERTAINTY in self.outputs:
            made[UNCERTAINTY] = noting(done.uncertainty, other_dicom_files=files)
        if REMOVED in self.outputs:
            made |= {_removed(index): each for index, each in enumerate(done.removed_maps)}
        return Made(made, findings=done.findings)

    def _read(self, scan: Scan) -> Volume:
        volume = scan.source.read(self.volume_index)
        return volume if scan.source.series else noting(volume, name=scan.name)

    def _first_sound(self, scans: Sequence[Scan]) -> Volume | None:
        """A bad scan fails its own result, and must not fail the rest of its session."""
        for scan in scans:
            with suppress(LowFieldError):
                return _screened(self._read(scan))
        return None


def _removed(index: int) -> str:
    return f"{REMOVED} {index + 1}" if index else REMOVED


def _screened(scan: Volume) -> Volume:
    """Fit to align, as the denoiser would make it. An error says which of a session it is."""
    calm, _ = split_spikes(scan)
    try:
        check_is_mri(calm)
    except LowFieldError as error:
        raise LowFieldError(f"{scan.metadata['name']}: {error}") from error
    return calm


def _share_on(grid: Grid, scan: Volume) -> float:
    return float(coverage(grid, scan.grid)[scan.voxels > scan.voxels.mean()].mean())


def _movement(scan: Volume, reference: Volume) -> Array:
    try:
        aligned = rigidly_aligned(scan, reference)
    except LowFieldError as error:
        raise LowFieldError(
            f"It could not be aligned with {reference.metadata['name']}, of the same session. "
            "Check that they show the same head, or leave out --sessions."
        ) from error
    return np.asarray(aligned.ijk_to_ras @ np.linalg.inv(scan.ijk_to_ras))


def _alignment(scan: Volume, reference: Volume, movement: Array) -> dict[str, Any]:
    centre = centre_of_mass_ras(scan)
    return {
        "reference": reference.metadata["name"],
        "scan_to_reference_ras": movement.tolist(),
        "rotation_degrees": np.degrees(turn_radians(movement)).tolist(),
        "shift_mm": (transformed(movement, centre) - centre).tolist(),
    }


def _moved_onto(reference: Volume, grid: Grid, made: Made, alignment: Mapping[str, Any]) -> Made:
    """Only the headers change. The removed maps stay on their own scans."""
    notes = {
        "frame_dicom_files": reference.metadata.get("dicom_files"),
        "provenance": {"scan_to_reference_ras": alignment["scan_to_reference_ras"]},
    }
    moved = {
        kind: Volume(volume.voxels, grid.ijk_to_ras, {**volume.metadata, **notes})
        for kind in (RESULT, UNCERTAINTY)
        if (volume := made.volumes.get(kind))
    }
    return replace(made, volumes={**made.volumes, **moved}, details={"alignment": alignment})
