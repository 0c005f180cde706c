"""Why a version of a network must not be exported."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import fmean

from .scores import Scores

_COLLAPSE_DB = 3
# Keeping less than this share of the lesion contrast that interpolation keeps counts as fading.
_LEAST_SHARE_KEPT = 0.75
# Beside the starting model. The best of a dozen validations gains less than this by luck.
_LEAST_GAIN_DB = 0.05
_MOST_LOSS_FOR_FEWER_SPOTS_DB = 0.2
# In thick slices blur sets the PSNR, so this much less noise in real scans is a gain too.
_CLEARLY_LESS_NOISE = 0.97
# PSNR can be bought by fading lesions. The test wanders by a few percent between validations.
_LEAST_SHARE_OF_START_S = 0.9
# A stronger correction brings more aliasing with it, while painted stripes bring several times as
# much. Below the floor, a share of the head's mean, no pattern can be seen.
_MOST_PATTERN_GROWTH = 1.5
_PATTERN_FLOOR = 0.01


@dataclass(frozen=True)
class Start:
    """The model to beat. Asking for a lower lesion weight than its own is asking to keep less,
    and a higher spot weight is asking to pay for fewer spots in PSNR."""

    scores: Scores
    has_higher_lesion_weight: bool = False
    has_lower_spot_weight: bool = False


def find_fault(scores: Scores, interpolation: Scores, start: Start | None) -> str | None:
    """A clause about the network."""
    if scores.is_inverted:
        return "its contrast is inverted"
    if not scores.psnr > interpolation.psnr - _COLLAPSE_DB:
        return "it has collapsed: its output is far worse than its input"
    if any(
        share < _LEAST_SHARE_KEPT * interpolation.kept["paper"][mm]
        for mm, share in scores.kept.get("paper", {}).items()
    ):
        return "it fades lesions"
    return _shortfall(scores, start) if start else None


def _shortfall(scores: Scores, model: Start) -> str | None:
    start = model.scores
    real, before = scores.real, start.real
    is_quieter = real and before and real.noise_left < _CLEARLY_LESS_NOISE * before.noise_left
    least_gain = 0 if is_quieter else _LEAST_GAIN_DB
    if model.has_lower_spot_weight:
        least_gain = -_MOST_LOSS_FOR_FEWER_SPOTS_DB
    if scores.psnr < start.psnr + least_gain:
        return f"it does not beat the starting model: {scores.psnr:.2f} against {start.psnr:.2f} dB"
    if not model.has_higher_lesion_weight and any(
        fmean(kept.values()) < _LEAST_SHARE_OF_START_S * fmean(start.kept[name].values())
        for name, kept in scores.kept.items()
    ):
        return "it fades lesions more than the starting model"
    if real and before:
        if real.pattern > max(_MOST_PATTERN_GROWTH * before.pattern, _PATTERN_FLOOR):
            return "it paints a pattern on the low-field scans"
        if real.noise_left > before.noise_left:
            return "it leaves more noise in the low-field scans than the starting model"
    return None
