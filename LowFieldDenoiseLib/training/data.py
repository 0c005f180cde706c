"""From lists of scans to the examples and the validator of a run."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..batch.sessions import Scan, counterpart
from ..errors import LowFieldError
from ..models.card import ScanCounts
from .examples.cohort import Cohort, Subject
from .examples.low_field import LowFieldScan, paired_examples
from .examples.matching import matching_acquisitions
from .examples.pairs import Pair
from .examples.unpaired import LowPatch, Site, high_field_side, low_field_side, simulated_site
from .preparing import prepare_label_maps, prepare_low_field, prepare_subjects
from .settings import Settings
from .sources import Sources, held_out_subjects
from .validation.cases import choose_cases
from .validation.scores import Validator

# Adapted to one preset alone, a model fades lesions in any other scan within fifty steps.
_OTHER_SCANNERS_SHARE = 0.5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    """`draw` gives the patches of one block, and `draw_lows` one step's low-field patches."""

    draw: Callable[[np.random.Generator], Sequence[Pair]]
    draw_lows: Callable[[np.random.Generator], Sequence[LowPatch]] | None
    validator: Validator
    voxels_per_epoch: int
    counts: ScanCounts


def gather(
    settings: Settings, sources: Sources, folder: Path, *, is_adapting: bool = False
) -> TrainingData:
    """`folder` keeps the prepared scans."""
    contrast = settings.preset.contrast if settings.preset else None
    high = prepare_subjects(sources.high, contrast, folder / "high-field")
    is_paired = settings.kind == "dae"
    partners = {scan: counterpart(scan, list(high)) for scan in sources.low if is_paired}
    low = prepare_low_field(sources.low, partners, folder / "low-field")
    label_maps = prepare_label_maps(sources.labels, folder / "label")
    unseen = list(prepare_subjects(sources.validation, contrast, folder / "validation").values())

    held_out: set[str] = set()
    # Only held-out pairs can show whether a model has learnt from pairs.
    if partners or not unseen:
        held_out = held_out_subjects(partners.values() or high, settings.seed)
        unseen = unseen or [high[scan] for scan in high if scan.subject in held_out]
        if not held_out:
            logger.warning("With one subject nobody can be held out, so validation will flatter.")
    training = {scan: high[scan] for scan in high if scan.subject not in held_out}
    is_unseen = {scan: partners.get(scan, scan).subject in held_out for scan in low}
    real = [low[scan] for scan in low if not is_unseen[scan]] or list(low.values())

    subjects, validated = list(training.values()), unseen or list(training.values())
    draw: Callable[..., Sequence[Pair]]
    draw_lows = None
    if is_paired:
        draw = partial(paired_examples, Cohort(subjects, label_maps), real)
        pairs = [low[scan] for scan in low if is_unseen[scan]] or real
        cases = choose_cases(validated, settings, pairs=pairs)
    else:
        subjects, site = _sides(training, real, settings, folder / "simulated")
        draw = partial(high_field_side, Cohort(subjects, label_maps), site)
        draw_lows = partial(low_field_side, site, settings)
        cases = choose_cases(validated, settings, site=site if real else None)
    if is_adapting and settings.preset:
        draw = partial(_with_other_scanners, draw)
    return TrainingData(
        partial(draw, settings),
        draw_lows,
        Validator(cases),
        sum(subject.voxels.size for subject in training.values()),
        ScanCounts(len(training), len(real), len(cases.crops) if unseen else 0),
    )


def _with_other_scanners(
    draw: Callable[..., Sequence[Pair]], settings: Settings, rng: np.random.Generator
) -> Sequence[Pair]:
    is_other = rng.random() < _OTHER_SCANNERS_SHARE
    return draw(replace(settings, scanner="any") if is_other else settings, rng)


def _sides(
    training: Mapping[Scan, Subject],
    real: Sequence[LowFieldScan],
    settings: Settings,
    folder: Path,
) -> tuple[list[Subject], Site]:
    """A Cycle-GAN's high-field side, and real scans or else those simulated from other people."""
    if real:
        subjects = list(training.values())
        rng = np.random.default_rng(settings.seed)
        return subjects, Site(real, matching_acquisitions(real, subjects, rng), is_real=True)
    names = sorted({scan.subject for scan in training})
    if len(names) < 2:
        raise LowFieldError(
            "A Cycle-GAN needs different people on its two sides. Give scans of at least three "
            "subjects, or low-field scans too."
        )
    low_names = set(names[1::4])
    patients = [training[scan] for scan in training if scan.subject in low_names]
    return (
        [training[scan] for scan in training if scan.subject not in low_names],
        simulated_site(patients, settings, folder),
    )
