"""Which scans a run uses, and who is held out."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..batch.sessions import Places, Scan, list_scans, without_outputs_of
from ..errors import LowFieldError
from ..io.atomic import real_path

_MOST_HELD_OUT = 5


@dataclass(frozen=True)
class Sources:
    high: Sequence[Scan]
    low: Sequence[Scan] = ()
    validation: Sequence[Scan] = ()
    labels: Sequence[Scan] = ()

    def fingerprint(self) -> str:
        """Tells one set of scans from another without recording their names."""
        groups = self.high, self.low, self.validation, *([self.labels] if self.labels else [])
        listing = [[(s.stem, s.source.path.stat().st_size) for s in group] for group in groups]
        return hashlib.sha256(repr(listing).encode()).hexdigest()[:16]


def find_sources(
    high: Places,
    low: Places | None = None,
    validation: Places | None = None,
    labels: Places | None = None,
) -> Sources:
    def listed(places: Places | None) -> list[Scan]:
        return [] if places is None else list_scans(places)

    sources = Sources(
        without_outputs_of("simulate", listed(high)),
        listed(low),
        without_outputs_of("simulate", listed(validation)),
        listed(labels),
    )
    if not sources.high:
        raise LowFieldError("Training needs high-field scans.")
    trained = {sign for scan in sources.high for sign in _signs_of_person(scan)}
    for scan in sources.validation:
        if trained & _signs_of_person(scan):
            raise LowFieldError(
                f"The subject of the validation scan {scan.name} is among the training scans. "
                "Keep each person on one side, or name different people differently."
            )
    return sources


def held_out_subjects(scans: Iterable[Scan], seed: int) -> set[str]:
    """A tenth of the subjects, at least one and at most five, but never the only one."""
    subjects = sorted({scan.subject for scan in scans})
    count = min(max(len(subjects) // 10, 1), _MOST_HELD_OUT, len(subjects) - 1)
    return set(np.random.default_rng(seed).permutation(subjects)[:count].tolist())


def _signs_of_person(scan: Scan) -> set[object]:
    series = scan.source.series
    return {(series and series.patient) or scan.subject, real_path(scan.files[0])}
