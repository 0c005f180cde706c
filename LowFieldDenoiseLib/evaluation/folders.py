"""Scoring folders of images, from any tool, against a folder of references."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from .. import io
from ..batch.denoising import REMOVED, UNCERTAINTY
from ..batch.loop import Skipped
from ..batch.names import visit_in
from ..batch.records import Records, checksum, digest
from ..batch.sessions import Scan, counterpart, list_scans, scans_of
from ..errors import LowFieldError
from ..io.atomic import AnyPath, real_path
from ..io.formats import extension_of
from ..io.walking import walk
from ..volume import Volume
from .comparison import compare_all, distinct, sheet_of
from .protocol import comparison_protocol
from .scoring import Case, Measured, Progress, run_study
from .study import Score, Study


def compare_folders(
    images: AnyPath | Sequence[AnyPath],
    references: AnyPath,
    *,
    out: AnyPath,
    align: bool = False,
    mask: AnyPath | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Study:
    """Writes scores.csv and report.html to `out`. Each folder of `images` is one method.

    `mask` is one image for every reference, or a folder that is matched as the references are.
    """
    folders = [Path(f) for f in ([images] if isinstance(images, str | os.PathLike) else images)]
    if not folders:
        raise LowFieldError("There is no folder of images to compare with the references.")
    places = [*folders, Path(references), *([Path(mask)] if mask else [])]

    def scans_in(place: AnyPath) -> list[Scan]:
        inner = [other for other in places if real_path(Path(place)) in real_path(other).parents]
        scans = list_scans(place, exclude=inner, keep_results=True)
        return [scan for scan in scans if not _is_aside(scan)] or scans

    names = distinct([Path(os.path.abspath(folder)).name for folder in folders])  # noqa: PTH100
    pairing = _Pairing(
        methods={name: scans_in(folder) for name, folder in zip(names, folders, strict=True)},
        references=scans_in(references),
        masks=_masks_in(Path(mask)) if mask else [],
        has_one_mask=bool(mask and Path(mask).is_file()),
        align=align,
    )
    settings = {
        "folders": digest([Records(Path(out)).relative(place) for place in places]),
        "methods": names,
        "align": align,
    }
    return run_study(
        pairing.cases(),
        Path(out),
        comparison_protocol(names, align=align, has_mask=bool(mask)),
        settings=settings,
        overwrite=overwrite,
        progress=progress,
    )


@dataclass(frozen=True)
class _Pairing:
    """Each scan of the first method is a case. No other image or reference goes unmentioned."""

    methods: dict[str, list[Scan]]
    references: list[Scan]
    masks: list[Scan]
    has_one_mask: bool
    align: bool

    @property
    def leader(self) -> str:
        return next(iter(self.methods))

    def cases(self) -> list[Case]:
        cases, named = [], set()
        for scan in self.methods[self.leader]:
            try:
                reference = self._reference_of(scan)
                named.add(reference)
                images = {method: self._version(scan, method) for method in self.methods}
                masks = self._masks_of(reference)
            except LowFieldError as error:
                cases.append(_refused(scan.name, error))
                continue
            named.update(images.values())
            measure = partial(self._measure, images, reference, masks)
            cases.append(Case(scan.name, [*images.values(), reference, *masks], measure))
        spare = Skipped(f"It is part of no complete match with an image in {self.leader}.")
        others = [*list(self.methods.items())[1:], ("the references", self.references)]
        return cases + [
            _refused(f"{scan.name} in {place}", spare)
            for place, scans in others
            for scan in scans
            if scan not in named
        ]

    def _reference_of(self, scan: Scan) -> Scan:
        """A session of its own, at another scanner, serves all; one of the images' only itself."""
        reference = _matched(scan, self.references, "the references")
        scans, visit = self.methods[self.leader], visit_in(reference.stem)
        visits = {visit_in(each.stem) for each in scans if each.subject == scan.subject}
        if visit and visit in visits - {visit_in(scan.stem)}:
            raise LowFieldError(f"In the references: {reference.name} is of another session.")
        return reference

    def _version(self, scan: Scan, method: str) -> Scan:
        """The match must hold both ways, or two scans would share one image and its alignment."""
        if method == self.leader:
            return scan
        version = _matched(scan, self.methods[method], method)
        if (own := checksum(scan.files)) in (sources := _sources_of(version)):
            if own == sources[0]:
                return version
            raise Skipped(f"It was fused into {version.name}, which is scored with its first scan.")
        original = _matched(version, self.methods[self.leader], self.leader)
        if original != scan:
            raise LowFieldError(f"In {method}: {version.name} belongs to {original.name} instead.")
        return version

    def _masks_of(self, reference: Scan) -> list[Scan]:
        if self.has_one_mask or not self.masks:
            return self.masks
        return [_matched(reference, self.masks, "the masks")]

    def _measure(self, images: dict[str, Scan], reference: Scan, masks: list[Scan]) -> Measured:
        first = images[self.leader]
        comparisons = compare_all(
            [_as_placed_by(first, image) for image in images.values()],
            reference.source,
            align=self.align,
            mask=masks[0].source if masks else None,
        )
        named = dict(zip(images, comparisons, strict=True))
        scores = {
            method: Score(
                each.psnr,
                each.ssim,
                each.coverage,
                fallback=_provenance(images[method]).get("fallback") or "",
                warning=each.mismatch or _other_patient(images[method], reference),
                image=images[method].name,
                reference=reference.name,
            )
            for method, each in named.items()
        }
        return scores, sheet_of(named)


def _masks_in(place: Path) -> list[Scan]:
    """The images that are named as masks, which a search for scans passes over, or else all."""
    found = [file for _, files in walk(place) for file in files or ()]
    images = [file for file in found if extension_of(file)[:4] not in ("", ".img")]
    named = [io.source_of(file) for file in images if "mask" in file.name.lower()]
    return scans_of(named) or list_scans(place)


def _is_aside(scan: Scan) -> bool:
    """Whether it is a result's map, or lies in a subfolder that `denoise` or `simulate` filled."""
    is_map = _provenance(scan).get("output", "").startswith((REMOVED, UNCERTAINTY))
    folders = Path(scan.name).parents[:-1]
    return is_map or any(Records(scan.root / folder).place.exists() for folder in folders)


def _provenance(scan: Scan) -> dict[str, Any]:
    return io.read_provenance(scan.source.path) or {}


def _sources_of(result: Scan) -> list[str]:
    return [source["sha256"] for source in _provenance(result).get("sources", ())]


def _as_placed_by(scan: Scan, result: Scan) -> Volume:
    """Puts back on its scan a result that `--sessions` moved onto another contrast."""
    volume, movement = io.as_volume(result.source), _provenance(result).get("scan_to_reference_ras")
    if movement and checksum(scan.files) in _sources_of(result):
        return replace(volume, ijk_to_ras=np.linalg.solve(movement, volume.ijk_to_ras))
    return volume


def _other_patient(image: Scan, reference: Scan) -> str:
    patients = {each.source.series.patient for each in (image, reference) if each.source.series}
    return "The reference's DICOM header names another patient." * (len(patients - {""}) > 1)


def _matched(scan: Scan, candidates: Sequence[Scan], place: str) -> Scan:
    try:
        return counterpart(scan, candidates)
    except LowFieldError as error:
        raise LowFieldError(f"In {place}: {error}") from error


def _refused(name: str, error: LowFieldError) -> Case:
    def refuse() -> NoReturn:
        raise error

    return Case(name, [], refuse)
