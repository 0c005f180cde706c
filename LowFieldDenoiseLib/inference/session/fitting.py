"""Placing each scan on the first, and judging whether it belongs there."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ...registration import Registration, register
from ...resampling import overlap
from ...volume import Volume
from .agreement import Agreement
from .shading import gain_matched, shading_matched
from .views import Lattice, View

# Less head than this in common cannot vouch for a movement or a gain.
_LEAST_SHARED_MM3 = 10_000
# Blocks that match this well, each with its own gain of either sign, show the same anatomy.
_SAME_ANATOMY = 0.6
# The others can be judged by a scan that reaches this share of the head.
_MOST_OF_HEAD = 0.7
_NO_OVERLAP = "It has too little of the head in common with the first scan."


@dataclass(frozen=True, eq=False)
class Fit:
    """A view with the lead's shading, and how they agree. The lead itself has no `agreement`."""

    view: View
    agreement: Agreement | None = None


class FittedSession:
    """Each scan is compared with a lead: the first, unless that is the one at fault.

    Everything is keyed by the scan's place in the session. Each is in `fits` or in `left_out`.
    """

    def __init__(self, scans: Mapping[int, Volume]) -> None:
        self.registrations = {
            n: register(scan, scans[0]) if n else Registration(np.eye(4), 1.0)
            for n, scan in scans.items()
        }
        self.placed = {n: self.registrations[n].applied_to(scan) for n, scan in scans.items()}
        self.lattice = Lattice(list(self.placed.values()))
        self.views = {n: self.lattice.view(scan) for n, scan in self.placed.items()}
        matches = self._matched(self.views[0], [n for n in scans if n])
        self.left_out = {
            n: self._cause(n, matches[n][1], overlap(scans[n].grid, scans[0].grid))
            if n in matches
            else _NO_OVERLAP
            for n in scans
            if n and (n not in matches or matches[n][1].is_unrelated)
        }
        self.fits = self._with_a_sound_lead(
            {n: match for n, match in matches.items() if n not in self.left_out}
        )

    def _matched(self, lead: View, numbers: Iterable[int]) -> dict[int, tuple[View, Agreement]]:
        matches = {}
        for n in numbers:
            shared = self.lattice.shared(self.views[n], lead)
            if shared.sum() * self.lattice.grid.spacing_mm.prod() >= _LEAST_SHARED_MM3:
                view = shading_matched(self.views[n], lead, self.lattice)
                matches[n] = view, Agreement.between(view, lead, self.lattice)
        return matches

    def _cause(self, n: int, agreement: Agreement, headers_overlap: bool) -> str:
        if self.registrations[n].similarity > _SAME_ANATOMY > agreement.correlation:
            return "It has another contrast."
        if not headers_overlap:
            return _NO_OVERLAP
        return "It shows another person or another contrast, or could not be aligned."

    def _with_a_sound_lead(self, matches: dict[int, tuple[View, Agreement]]) -> dict[int, Fit]:
        """The first scan is at fault if the ghosts are its own, or if the rest agree but for it."""
        is_alone = all(agreement.differs for _, agreement in matches.values())
        for n, (view, agreement) in sorted(matches.items(), key=lambda item: item[1][1].ghost):
            has_ghosts = agreement.ghost < 0
            if (has_ghosts or is_alone) and view.reach[self.lattice.head].mean() > _MOST_OF_HEAD:
                # Shading that was fitted to a ghost would copy it.
                lead = gain_matched(self.views[n], self.views[0], self.lattice)
                again = self._matched(lead, [0, *(other for other in matches if other != n)])
                is_seconded = any(not each.differs for m, (_, each) in again.items() if m)
                if len(again) == len(matches) and (has_ghosts or is_seconded):
                    return _fits(n, lead, again)
        return _fits(0, self.views[0], matches)


def _fits(number: int, lead: View, matches: Mapping[int, tuple[View, Agreement]]) -> dict[int, Fit]:
    return {n: Fit(*matches[n]) if n != number else Fit(lead) for n in sorted({number, *matches})}
