"""Whose each scan is, and which were taken together: from BIDS names, DICOM studies or folders.

A subject errs towards joining, since splitting a person leaks them into validation. A session errs
towards splitting, since joining would fuse two people.
"""

from __future__ import annotations

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from .. import io
from ..errors import LowFieldError
from ..io import bids
from ..io.atomic import AnyPath
from ..io.formats import extension_of
from ..io.mirror import mirrored_names
from . import names
from .records import digest

Places = AnyPath | Sequence[AnyPath]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scan:
    """`name` is its path within `root`, as its output would be named, and is safe to show.

    Scans with equal `session` were taken together. `contrast` is None if unknown or ambiguous,
    and `subject_by_name` if the scan's folder holds several DICOM patients.
    """

    source: io.Source
    name: str
    subject: str
    subject_by_name: str | None
    session: Hashable = field(repr=False)
    contrast: str | None
    root: Path

    @property
    def files(self) -> Sequence[Path]:
        return self.source.files

    @property
    def stem(self) -> str:
        return split_extension(self.name)[0]

    @property
    def patient(self) -> str:
        """A hash of the DICOM patient, or else of the study. Empty for other formats."""
        series = self.source.series
        return series.patient or series.study if series else ""

    @cached_property
    def sidecars(self) -> list[Path]:
        return [] if self.source.series else bids.sidecars_of(self.source.path, self.root)

    @cached_property
    def acquisition(self) -> Mapping[str, Any]:
        return bids.acquisition_fields(self.sidecars)


def list_scans(
    places: Places, *, exclude: Sequence[AnyPath] = (), keep_results: bool = False
) -> list[Scan]:
    """The scans in files and folders, less the `exclude` folders and earlier denoised results."""
    given = [Path(each) for each in ([places] if isinstance(places, str | os.PathLike) else places)]
    scans = scans_of(
        [io.source_of(place, takes_choices=False) for place in given if not place.is_dir()]
    )
    for folder in filter(Path.is_dir, given):
        sources = io.find_scans(folder, exclude=exclude)
        if not sources:
            raise LowFieldError(
                f"{folder} holds no scans. Name a folder of images or DICOM series."
            )
        found = [_identified(*each, folder) for each in mirrored_names(folder, sources).items()]
        scans += found if keep_results else without_outputs_of("denoise", found)
    return _with_own_names(_by_patient(list({scan.source: scan for scan in scans}.values())))


def scans_of(sources: Sequence[io.Source]) -> list[Scan]:
    """Scans that were given one by one, named from the nearest folder that holds them all."""
    if not sources:
        return []
    folders = [_absolute(source.path).parent for source in sources]
    root = _common_folder(folders)
    scans = []
    for source, folder in zip(sources, folders, strict=True):
        name = mirrored_names(source.path.parent, [source])[source]
        scans.append(_identified(source, _within(root, folder) + name, root))
    return scans


def without_outputs_of(command: str, scans: Sequence[Scan]) -> list[Scan]:
    """Less what `command` wrote among them earlier, unless the user named nothing else."""
    raw = [scan for scan in scans if _command_that_made(scan) != command]
    if 0 < len(raw) < len(scans):
        logger.info("Earlier outputs of %s passed over: %d.", command, len(scans) - len(raw))
    return raw or list(scans)


def counterpart(scan: Scan, candidates: Sequence[Scan]) -> Scan:
    """The one of `candidates` that shows the same person in the same contrast."""
    stem = bids.without_description(scan.stem)
    # Folders and series numbers may run in any order, so the DICOM patient counts before them.
    own = [each for each in candidates if scan.patient and each.patient == scan.patient]
    fitting = [each for each in own or candidates if _may_match(scan, each)]
    matches = (
        [each for each in fitting if bids.without_description(each.stem) == stem]
        or [each for each in fitting if each.subject_by_name == scan.subject_by_name]
        or (fitting if own else [])
        # Other tools add a word to a name, as in ann_T1w_bm4d.
        or [each for each in fitting if each.contrast and stem.startswith(f"{each.stem}_")]
    )

    def likeness(other: Scan) -> tuple[bool, bool, int]:
        return (
            other.contrast == scan.contrast,
            names.visit_in(other.stem) == names.visit_in(stem),
            len(names.words_in(other.stem) & names.words_in(stem)),
        )

    best = [each for each in matches if likeness(each) == max(map(likeness, matches))]
    if len(best) != 1:
        raise LowFieldError(
            f"{scan.name} has {len(best) or 'no'} counterparts of the same subject and contrast, "
            "and needs exactly one. Name the two scans of a pair alike."
        )
    return best[0]


def scan_seed(seed: int, name: str) -> int:
    """Each scan's own seed, whichever other scans are in the cohort."""
    if seed < 0:
        raise LowFieldError(f"The seed must be zero or more, not {seed}.")
    return int(digest([seed, name])[:8], 16)


def split_extension(name: str) -> tuple[str, str]:
    """The extension of a folder of DICOM slices is its final slash."""
    if name.endswith("/"):
        return name[:-1], "/"
    length = len(name) - len(extension_of(Path(name)))
    return name[:length], name[length:]


def _identified(source: io.Source, name: str, root: Path) -> Scan:
    told = split_extension(name)[0]
    if source.series:
        told = told.removesuffix(f"series-{source.series.label}").rstrip("/")
    # ann/T1.nii is Ann's even when her folder is the one that was named.
    above = list(_absolute(root).parts[1:])
    while above and not names.subject_in(told):
        told = f"{above.pop()}/{told}".rstrip("/")
    subject = bids.subject_in(told) or names.subject_in(told)
    session: Hashable = names.session_in(told)
    contrast = names.contrast_in(told)
    if series := source.series:
        session = series.patient, series.study or session
        contrast = names.contrast_in_description(
            series.description, has_agent=series.has_contrast_agent
        )
    elif entities := bids.entities_of(source.stem):
        session = name.rpartition("/")[0], entities["sub"], entities.get("ses")
        contrast = names.contrast_in(bids.suffix_of(source.stem))
    return Scan(source, name, subject, subject, (root, session), contrast, root)


def _by_patient(scans: Sequence[Scan]) -> list[Scan]:
    """Gives a DICOM patient one subject wherever their scans lie, and two patients never one."""
    subjects: dict[str, str] = {}
    uses: Counter[str] = Counter()
    patients_in: defaultdict[Path, set[str]] = defaultdict(set)
    for scan in scans:
        if scan.source.series and scan.patient:
            patients_in[scan.source.path.parent].add(scan.patient)
            if scan.patient not in subjects:
                # Two studies of unnamed patients may be one person's.
                uses[scan.subject] += bool(scan.source.series.patient)
                count = uses[scan.subject]
                subjects[scan.patient] = scan.subject + (f" ({count})" if count > 1 else "")

    def settled(scan: Scan) -> Scan:
        is_shared = len(patients_in[scan.source.path.parent]) > 1
        by_name = None if is_shared else scan.subject
        return replace(scan, subject=subjects[scan.patient], subject_by_name=by_name)

    return [settled(scan) if scan.patient else scan for scan in scans]


def _with_own_names(scans: Sequence[Scan]) -> list[Scan]:
    """Where two of the folders given hold the same name, each name starts with its folder."""
    if len({scan.name for scan in scans}) == len(scans):
        return list(scans)
    top = _common_folder(_absolute(scan.root) for scan in scans)
    return [replace(scan, name=_within(top, _absolute(scan.root)) + scan.name) for scan in scans]


def _command_that_made(scan: Scan) -> str | None:
    """By its description, which Python's outputs and those of earlier releases have too."""
    description = (io.read_provenance(scan.source.path) or {}).get("Description")
    if not isinstance(description, str):
        return None
    return "simulate" if "simulated" in description.split() else "denoise"


def _may_match(one: Scan, other: Scan) -> bool:
    """Two scanners may give one person two IDs, so only a shared folder needs the same patient."""
    if None in (one.subject_by_name, other.subject_by_name) and one.patient != other.patient:
        return False
    return one.contrast == other.contrast or None in (one.contrast, other.contrast)


def _absolute(path: Path) -> Path:
    """Links are not followed: in DataLad they lead to names that say nothing."""
    return Path(os.path.normpath(path.absolute()))


def _common_folder(folders: Iterable[Path]) -> Path:
    levels = zip(*(folder.parts for folder in folders), strict=False)
    return Path(*(parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, levels)))


def _within(top: Path, folder: Path) -> str:
    return "".join(f"{part}/" for part in folder.parts[len(top.parts) :])
