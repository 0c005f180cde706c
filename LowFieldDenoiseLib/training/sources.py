"""Which scans a run uses, whose they are, and who is held out."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import LowFieldError
from ..io import find_scans, source_of
from ..io.atomic import AnyPath
from ..io.mirror import mirror

Places = AnyPath | Sequence[AnyPath]

_MOST_HELD_OUT = 5
_EXTENSION = re.compile(r"\.(nii|nrrd|nhdr|mh[ad]|mg[hz]|mnc|hdr|img|dcm)(\.gz)?$", re.IGNORECASE)
_CONTRAST = re.compile(r"[_/-](T1w?|T2w?|T1Gd|FLAIR|PDw?)$", re.IGNORECASE)
_BIDS_SUBJECT = re.compile(r"sub-[0-9a-z]+", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """A scan, and its path within the folder that was given, less its extension."""

    path: Path
    name: str

    @property
    def subject(self) -> str:
        bids = _BIDS_SUBJECT.search(self.name)
        return bids[0] if bids else _CONTRAST.sub("", self.name)


@dataclass(frozen=True)
class Sources:
    high: Sequence[Source]
    low: Sequence[Source]
    validation: Sequence[Source]
    labels: Sequence[Source] = ()

    def fingerprint(self) -> str:
        """Tells one set of scans from another without recording their names."""
        groups = self.high, self.low, self.validation, *([self.labels] if self.labels else [])
        listing = [[(item.name, item.path.stat().st_size) for item in group] for group in groups]
        return hashlib.sha256(repr(listing).encode()).hexdigest()[:16]


def list_sources(places: Places | None) -> list[Source]:
    if places is None:
        return []
    sources = []
    for place in map(Path, [places] if isinstance(places, str | os.PathLike) else places):
        if not place.exists():
            raise LowFieldError(f"{place} does not exist. Check the path.")
        paths = find_scans(place) if place.is_dir() else [source_of(place)]
        if not paths:
            raise LowFieldError(f"There are no scans in {place}.")
        # A DICOM series goes by its folder, since scanners name its slices after the patient.
        for scan in mirror(place if place.is_dir() else place.parent, paths):
            sources.append(Source(scan.source.path, _EXTENSION.sub("", scan.name.rstrip("/"))))
    return sources


def held_out_subjects(sources: Sequence[Source], seed: int) -> set[str]:
    """A tenth of the subjects, at least one and at most five, but never the only one."""
    subjects = sorted({source.subject for source in sources})
    count = min(max(len(subjects) // 10, 1), _MOST_HELD_OUT, len(subjects) - 1)
    return set(np.random.default_rng(seed).permutation(subjects)[:count].tolist())


def partner(low: Source, high_sources: Sequence[Source]) -> Source:
    """The high-field scan with the same name, or else the only one of the same subject."""
    matches = [high for high in high_sources if high.name == low.name]
    matches = matches or [high for high in high_sources if high.subject == low.subject]
    if len(matches) != 1:
        raise LowFieldError(
            f"{low.name} has {len(matches)} high-field scans of the same name or subject. The DAE "
            "needs exactly one: name the pairs alike, or train a Cycle-GAN, which needs no pairs."
        )
    return matches[0]
