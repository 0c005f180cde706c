"""Bringing a session's scans into the first one's frame and units, and weighing them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import LowFieldError
from ...registration import centre_of_mass_ras, transformed, turn_radians
from ...volume import Array, AxisOrder, Triple, Volume
from ..findings import ScanFindings
from ..least_squares import Measurement
from ..screening import check_is_mri
from .fitting import FittedSession
from .weights import precisions, taper, unmasked

# Two scans' own noise keeps their correlation below this, even at an SNR of 300.
_COPY_CORRELATION = 1 - 2e-5
_COPY = "It is a copy of an earlier scan."


@dataclass(frozen=True, eq=False)
class AlignedScan:
    """`measurement` is None if the scan was left out. Times `gain_field`, it is the scan again."""

    measurement: Measurement | None
    findings: ScanFindings
    gain_field: Array | float = 1.0


def align_session(scans: Sequence[Volume]) -> list[AlignedScan]:
    """Finds each scan's movement, gain, shading and weight. The first scan is never left out."""
    names = _names(scans)
    upright = [AxisOrder.to_ras(scan.grid).of_volume(scan) for scan in scans]
    causes = {n: cause for n in range(1, len(scans)) if (cause := _unusable(upright, n))}
    alone = [Measurement(scan) for scan in scans]
    found = [
        ScanFindings(name=name, snr=0.0 if n in causes else alone[n].levels.snr)
        for n, name in enumerate(names)
    ]
    aligned = {0: AlignedScan(alone[0], found[0])}
    if len(causes) < len(scans) - 1:
        session = FittedSession({n: scan for n, scan in enumerate(upright) if n not in causes})
        causes |= session.left_out
        if len(session.fits) > 1:
            aligned = _aligned(session, scans, found)
    problems = {n: f"{names[n]} was left out. {causes[n]}" for n in sorted(causes)}
    if len(aligned) == 1 and set(causes.values()) - {_COPY}:
        raise LowFieldError(f"No other scan fits {names[0]}: {' '.join(problems.values())}")
    for n, problem in problems.items():
        aligned[n] = AlignedScan(None, replace(found[n], weight=0.0, problem=problem))
    return [aligned[n] for n in range(len(scans))]


def _names(scans: Sequence[Volume]) -> list[str]:
    """A scan goes by its place in the session unless its own name sets it apart."""
    given = [str(scan.metadata.get("name") or "") for scan in scans]
    return [
        name if name and given.count(name) == 1 else f"scan {n + 1}" for n, name in enumerate(given)
    ]


def _unusable(scans: Sequence[Volume], n: int) -> str | None:
    """Why a scan cannot be fused, if that shows before it is aligned."""
    scan, patients = scans[n], [each.metadata.get("patient") for each in scans]
    if patients[n] and patients[n] != next(filter(None, patients)):
        return "Its DICOM header names another patient."
    try:
        check_is_mri(scan)
    except LowFieldError as error:
        return str(error)
    return _COPY if any(_is_copy(scan.voxels, earlier.voxels) for earlier in scans[:n]) else None


def _is_copy(voxels: Array, other: Array) -> bool:
    """The same noise twice is no second measurement, in whatever format or units it was saved."""
    if voxels.shape != other.shape:
        return False
    with np.errstate(all="ignore"):
        return bool(np.corrcoef(voxels.flat[::7], other.flat[::7])[0, 1] > _COPY_CORRELATION)


def _aligned(
    session: FittedSession, scans: Sequence[Volume], found: Sequence[ScanFindings]
) -> dict[int, AlignedScan]:
    lattice, first, fits = session.lattice, session.placed[0], session.fits
    views = {n: fit.view for n, fit in fits.items()}
    densities = {
        n: np.float32(precision) * (fit.agreement.weight if fit.agreement else 1)
        for (n, fit), precision in zip(
            fits.items(), precisions(list(views.values()), lattice), strict=True
        )
    }
    shares = {n: float(np.mean((densities[n] * views[n].reach)[lattice.head])) for n in fits}
    aligned, middle = {}, centre_of_mass_ras(first)
    for n, fit in fits.items():
        grid, registration = session.placed[n].grid, session.registrations[n]
        own_order = AxisOrder.to_ras(scans[n].grid).inverse()
        weight = unmasked(session.placed[n], [views[m] for m in views if m != n], lattice)
        gain = fit.view.gain / session.views[0].gain
        gain_field: Array | float = 1.0
        if n or fit.agreement:
            density = lattice.on_scan(np.broadcast_to(densities[n], gain.shape), grid)
            voxel_ratio = float(grid.spacing_mm.prod() / first.spacing_mm.prod())
            weight = weight * density * taper(grid, first.grid) * voxel_ratio
            gain_field = own_order.of_voxels(lattice.on_scan(gain, grid))
        volume = registration.applied_to(scans[n].with_voxels(scans[n].voxels / gain_field))
        movement = np.linalg.inv(registration.moving_to_fixed)
        fault = fit.agreement and fit.agreement.fault
        findings = replace(
            found[n],
            rotation_degrees=_triple(np.degrees(turn_radians(movement))),
            shift_mm=_triple(transformed(movement, middle) - middle),
            gain=float(gain[lattice.shared(fit.view, views[0])].mean()) if n else 1.0,
            weight=shares[n] / sum(shares.values()),
            problem=f"{found[n].name} was weighted down. {fault}" if fault else None,
        )
        if isinstance(weight, np.ndarray):
            weight = own_order.of_voxels(weight)
        aligned[n] = AlignedScan(Measurement(volume, weight), findings, gain_field)
    return aligned


def _triple(values: Array) -> Triple:
    return float(values[0]), float(values[1]), float(values[2])
