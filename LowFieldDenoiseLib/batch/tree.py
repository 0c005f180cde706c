"""A folder tree of scans in, the same tree out."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .. import io
from ..errors import LowFieldError
from ..io import bids
from ..io.atomic import AnyPath, real_path
from ..volume import Volume
from .derivative import derivative_name, describe_derivative, refuse_old_derivative
from .loop import Progress, Reports, Summary, Task, run_tasks
from .outputs import Made, Plan, Writer, noting
from .sessions import Scan, list_scans


class Tree:
    """The scans under `source`, and a folder for each kind of output, the main one first."""

    def __init__(self, source: AnyPath, folders: Mapping[str, AnyPath]) -> None:
        self.root = Path(source)
        self.folders = {kind: Path(folder) for kind, folder in folders.items()}
        if not self.root.is_dir():
            raise LowFieldError(f"{self.root} is not a folder. Check the path.")
        if len({real_path(each) for each in (source, *folders.values())}) <= len(folders):
            raise LowFieldError(
                "The input and each output need a folder of their own, since their files have the "
                "same names. Choose another output folder."
            )
        if files := [each for each in folders.values() if _names_a_file(each)]:
            raise LowFieldError(
                f"{self.root} gives several results, so {files[0]} must be a folder, not an image."
            )
        self.scans = list_scans(self.root, exclude=list(self.folders.values()))
        self._is_bids = bids.is_dataset(self.root)

    def name(self, kind: str, name: str) -> str:
        """Within its folder, the output that would otherwise have a scan's `name`."""
        return derivative_name(name, kind) if self._is_bids else name

    def target(self, kind: str, name: str) -> str:
        # A Path would drop the final slash of a DICOM folder.
        return f"{self.folders[kind]}{os.sep}{self.name(kind, name)}"

    def run(
        self,
        plans: Sequence[Plan],
        writer: Writer,
        *,
        reports: Reports | None = None,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> Summary:
        def work(plan: Plan, due: Sequence[AnyPath]) -> Mapping[str, Any]:
            made = writer.run(plan, overwrite=True, due=due)
            return {**made.account, **made.for_reports}

        first, *_ = folders = list(self.folders.values())
        for folder in folders:
            refuse_old_derivative(folder)
        summary = run_tasks(
            [
                Task(plan.name, plan.files, partial(work, plan), writer.paths_of(plan))
                for plan in plans
            ],
            first,
            settings={"command": writer.command, **writer.settings},
            reports=reports,
            overwrite=overwrite,
            progress=progress,
        )
        for folder in folders if self._is_bids else ():
            describe_derivative(self.root, folder, not_bids=list(reports or ()))
        return summary


def is_batch(source: AnyPath, destination: AnyPath, *, series: str | int | None = None) -> bool:
    """Whether `source` is a tree to mirror, and not one scan that happens to be a folder."""
    folder = Path(source)
    if series is not None or not folder.is_dir():
        return False
    scans = io.find_scans(folder, exclude=[destination])
    dicom = [scan for scan in scans if scan.series]
    # A converted copy beside the slices does not make a series into a cohort.
    beside_dicom = bool(dicom) and all(scan.path.parent == folder for scan in scans)
    if not _names_a_file(destination):
        return not (beside_dicom and len(scans) == 1 and not dicom[0].written_as)
    if len(dicom) < len(scans) and not beside_dicom:
        raise LowFieldError(
            f"{folder} is a folder of images, so the output must be a folder too. "
            "Name a folder, or give one image as the input."
        )
    return False


def process_folder(
    source: AnyPath,
    destination: AnyPath | Mapping[str, AnyPath],
    process: Callable[[Volume], Volume | Mapping[str, Volume]],
    *,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    volume_index: int | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Runs `process` on every scan under `source`. A scan that fails does not stop the rest.

    With a mapping of folders as `destination`, `process` returns volumes under the same keys.
    `settings` describe `process`, for the outputs to record and for a rerun to compare.
    `progress` is told after each scan how many are dealt with, of how many, and the outcome.
    """
    folders = destination if isinstance(destination, Mapping) else {"processed": destination}
    tree = Tree(source, folders)

    def make(scan: Scan) -> Made:
        result = process(noting(scan.source.read(volume_index), name_in_cohort=scan.name))
        return Made(result if isinstance(result, Mapping) else dict.fromkeys(folders, result))

    def plan(scan: Scan) -> Plan:
        outputs = {kind: tree.target(kind, scan.name) for kind in folders}
        return Plan(tree.name(next(iter(folders)), scan.name), [scan], outputs, partial(make, scan))

    plans = [plan(scan) for scan in tree.scans]
    writer = Writer(plans, "process_folder", {"volume": volume_index, **(settings or {})})
    return tree.run(plans, writer, overwrite=overwrite, progress=progress)


def _names_a_file(destination: AnyPath) -> bool:
    try:
        return not io.names_dicom_folder(destination)
    except LowFieldError:
        return False
