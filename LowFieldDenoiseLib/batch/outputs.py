"""Writing volumes together with the record of how they were made.

A header holds the record but no names, since files get renamed to hide them. A sidecar adds names.
"""

from __future__ import annotations

import json
import os
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from .. import __version__, io
from ..inference.findings import Findings
from ..io import bids
from ..io.atomic import AnyPath
from ..io.formats import DICOM_OUTPUTS, output_extension, stem
from ..io.protocol import PRODUCT
from ..volume import Volume
from .records import checksum, write_text
from .sessions import Scan, split_extension

_MADE_HERE = f"Processed by {PRODUCT}"
# More would not fit every format's header.
_MOST_SOURCES_IN_HEADER = 50


@dataclass(frozen=True)
class Made:
    """`volumes` by role, where None is one that does not exist for these scans.

    `findings` and `details` go into the sidecars, and with `for_reports` into the loop's record.
    """

    volumes: Mapping[str, Volume | None]
    details: Mapping[str, Any] = field(default_factory=dict)
    findings: Findings | None = None
    for_reports: Mapping[str, Any] = field(default_factory=dict)

    @property
    def fallback(self) -> str | None:
        return self.findings.fallback if self.findings else None

    @property
    def account(self) -> dict[str, Any]:
        return {**self.details, **({"findings": asdict(self.findings)} if self.findings else {})}


@dataclass(frozen=True)
class Plan:
    """Makes a volume from `scans` for each role in `outputs`. It may read `also_reads` too."""

    name: str
    scans: Sequence[Scan]
    outputs: Mapping[str, str]
    make: Callable[[], Made]
    also_reads: Sequence[Scan] = ()

    @property
    def files(self) -> list[Path]:
        scans = (*self.scans, *self.also_reads)
        return [file for scan in scans for file in (*scan.files, *scan.sidecars)]


class Writer:
    """Writes the outputs of `plans`, and never over anything that they or `other_inputs` read."""

    def __init__(
        self,
        plans: Sequence[Plan],
        command: str,
        settings: Mapping[str, Any],
        other_inputs: Sequence[AnyPath] = (),
    ) -> None:
        scans = [scan for plan in plans for scan in plan.scans]
        self._inputs = io.Inputs([*(scan.source for scan in scans), *other_inputs])
        self._input_sidecars = {_real(file) for scan in scans for file in scan.sidecars}
        images = [Path(path) for plan in plans for path in plan.outputs.values()]
        images += [*(scan.source.path for scan in scans), *map(Path, other_inputs)]
        self._namesakes = Counter(_real(_short_sidecar(image)) for image in set(images))
        self.command, self.settings = command, settings

    def paths_of(self, plan: Plan) -> list[AnyPath]:
        sidecars = filter(None, map(self._sidecar_of, plan.outputs.values()))
        return [*plan.outputs.values(), *sidecars]

    def run(self, plan: Plan, *, overwrite: bool, due: Collection[AnyPath] | None = None) -> Made:
        """Checks, makes and writes all of the plan's outputs, or those that are `due`."""
        self._check(plan, overwrite)
        made = plan.make()
        self._write(plan, made, self.paths_of(plan) if due is None else due, overwrite)
        return made

    def _check(self, plan: Plan, overwrite: bool) -> None:
        for path in plan.outputs.values():
            io.check_destination(path, overwrite=overwrite, inputs=self._inputs)
            if sidecar := self._sidecar_of(path):
                io.check_place(sidecar, overwrite=overwrite or _describes(sidecar, Path(path)))

    def _write(self, plan: Plan, made: Made, due: Collection[AnyPath], overwrite: bool) -> None:
        sources = [{"name": _named(scan), "sha256": checksum(scan.files)} for scan in plan.scans]
        made_by = {"version": __version__, "command": self.command, "settings": self.settings}
        checksums = [{"sha256": each["sha256"]} for each in sources[:_MOST_SOURCES_IN_HEADER]]
        with io.atomic.together():
            for role, path in plan.outputs.items():
                if (volume := made.volumes[role]) is None:
                    continue
                record = {**made_by, "output": role, "fallback": made.fallback}
                if path in due:
                    short = {"sources": checksums, "Description": volume.metadata.get("processing")}
                    provenance = volume.metadata.get("provenance", {}) | record | short
                    io.write(noting(volume, provenance=provenance), path, overwrite=overwrite)
                if (sidecar := self._sidecar_of(path)) and sidecar in due:
                    whole = {"file": Path(path).name, **record, "sources": sources, **made.account}
                    fields = _sidecar_fields(plan.scans, made.fallback) | {PRODUCT: whole}
                    write_json(sidecar, fields)
        for role, path in plan.outputs.items():
            if made.volumes[role] is None and overwrite:
                _remove(each for each in (path, self._sidecar_of(path)) if each and each in due)

    def _sidecar_of(self, path: str) -> Path | None:
        """scan.json, or scan.nrrd.json if that is another image's. DICOM lists its own sources."""
        if output_extension(path) in DICOM_OUTPUTS:
            return None
        image = Path(path)
        short = _short_sidecar(image)
        is_shared = self._namesakes[_real(short)] > 1 or _real(short) in self._input_sidecars
        if is_shared or (os.path.lexists(short) and not _describes(short, image)):
            return image.with_name(f"{image.name}.json")
        return short


def noting(volume: Volume, **metadata: Any) -> Volume:
    return replace(volume, metadata={**volume.metadata, **metadata})


def marked(path: str, mark: str) -> str:
    """The name of a further output that goes with `path`."""
    name, extension = split_extension(path)
    return name + mark + extension


def write_json(file: Path, fields: Mapping[str, Any]) -> None:
    """JSON has no NaN or infinity, so those become null."""
    strict = json.loads(json.dumps(fields, default=float), parse_constant=lambda name: None)
    write_text(file, json.dumps(strict, indent=2) + "\n")


def _named(scan: Scan) -> str:
    """The folder of a DICOM export is often named after its patient."""
    return scan.source.name if scan.source.series else scan.name


def _sidecar_fields(scans: Sequence[Scan], fallback: str | None) -> dict[str, Any]:
    first, *others = (scan.acquisition for scan in scans)
    fields = {
        key: first[key] for key in first if all(each.get(key) == first[key] for each in others)
    }
    fields["Description"] = f"{_MADE_HERE} {__version__}" + (
        ": only interpolated, not denoised" if fallback else ""
    )
    if bids.is_dataset(scans[0].root):
        fields.setdefault("SkullStripped", False)
        fields["Sources"] = [f"bids:source:{scan.name}" for scan in scans]
    return fields


def _describes(sidecar: Path, image: Path) -> bool:
    """Whether it is the sidecar of an earlier output of that name. Those of 0.2.0 name none."""
    fields = bids.read_json(sidecar) or {}
    record = fields.get(PRODUCT, {"file": image.name})
    is_ours = str(fields.get("Description")).startswith(_MADE_HERE)
    return is_ours and isinstance(record, dict) and record.get("file") == image.name


def _short_sidecar(image: Path) -> Path:
    return image.parent / f"{stem(image)}.json"


def _real(path: Path) -> Path:
    return io.atomic.real_path(path.parent) / path.name.casefold()


def _remove(earlier_outputs: Iterable[AnyPath]) -> None:
    for path in map(Path, earlier_outputs):
        with io.atomic.explaining_write_errors(path):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
