"""Bringing a session's scans into the first one's frame and units, and weighing them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import LowFieldError
from ...volume import Array, Volume
from ..findings import ScanFindings
from ..least_squares import Measurement
from ..noise import measure


@dataclass(frozen=True, eq=False)
class AlignedScan:
    """`measurement` is None if the scan was left out. Times `gain_field`, it is the scan again."""

    measurement: Measurement | None
    findings: ScanFindings
    gain_field: Array | float = 1.0


def align_session(scans: Sequence[Volume]) -> list[AlignedScan]:
    first, *others = scans
    if others:
        raise LowFieldError("Several scans cannot be aligned yet.")
    name = str(first.metadata.get("name") or "scan 1")
    return [AlignedScan(Measurement(first), ScanFindings(name=name, snr=measure(first).snr))]
