"""What was found while restoring a session: the one record that every interface prints."""

from __future__ import annotations

from dataclasses import dataclass

from ..volume import Triple


@dataclass(frozen=True, kw_only=True)
class ScanFindings:
    """One scan of a session, against the first.

    The head turned by `rotation_degrees` and its middle moved by `shift_mm`, about and along the
    patient's left-right, back-front and foot-head axes. `gain` is the scan's brightness over the
    first's, and `weight` its share of the result. `problem` says why it was weighted down or, at
    a weight of zero, left out.
    """

    name: str
    snr: float
    rotation_degrees: Triple = (0.0, 0.0, 0.0)
    shift_mm: Triple = (0.0, 0.0, 0.0)
    gain: float = 1.0
    weight: float = 1.0
    problem: str | None = None

    @property
    def is_left_out(self) -> bool:
        return not self.weight


@dataclass(frozen=True, kw_only=True)
class Findings:
    """`misfit` is the worst region's disagreement with its scan, where 1 is the most allowed.

    `fallback` says why the network's result was discarded for plain interpolation, if it was.
    `notes` are whole sentences for the user, and include that reason and each scan's problem.
    """

    version: str
    model: str
    model_sha256: str
    device: str
    resolution_mm: Triple
    snr_before: float
    snr_after: float
    misfit: float
    fallback: str | None
    scans: tuple[ScanFindings, ...]
    notes: tuple[str, ...]

    @property
    def processing(self) -> str:
        """What an output's header calls it."""
        how = "interpolated only" if self.fallback else f"{self.model} {self.model_sha256[:12]}"
        return f"LowFieldDenoise {self.version} {how}"

    def __str__(self) -> str:
        done = "Only interpolated" if self.fallback else f"Denoised with {self.model}"
        sizes = " x ".join(f"{size:.1f}" for size in self.resolution_mm)
        lines = [
            f"{done} on {self.device}, from {sizes} mm. "
            f"SNR {self.snr_before:.0f} before and {self.snr_after:.0f} after."
        ]
        lines += [
            f"{scan.name}: turned {_listed(scan.rotation_degrees)} degrees, moved "
            f"{_listed(scan.shift_mm)} mm, gain {scan.gain:.2f}, weight {scan.weight:.0%}."
            for scan in self.scans[1:]
            if not scan.is_left_out
        ]
        return "\n".join(lines)


def _listed(values: Triple) -> str:
    return " / ".join(f"{value:z.1f}" for value in values)
