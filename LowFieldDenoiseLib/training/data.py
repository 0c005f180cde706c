"""From lists of scans to the examples and the validator of a run."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..errors import LowFieldError
from ..inference.screening import NotMriError, check_is_mri
from ..io import read
from ..volume import Volume
from .examples.cohort import Cohort, Subject
from .examples.label_maps import LabelMap
from .examples.low_field import LowFieldScan
from .examples.matching import matching_acquisitions
from .examples.pairs import PATCHES_PER_BLOCK, SIMULATED_SHARE, Pair, simulated_pairs
from .examples.store import stored
from .examples.unpaired import Site, simulated_site, unpaired_examples
from .run.validation import Validator
from .settings import Settings
from .sources import Source, Sources, held_out_subjects, partner

Prepared = TypeVar("Prepared", Subject, LowFieldScan, LabelMap)

_MOST_VALIDATION_SCANS = 4

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    draw: Callable[[np.random.Generator], Any]
    validator: Validator
    voxels_per_epoch: int
    summary: dict[str, Any]


def gather(settings: Settings, sources: Sources, cache: Path) -> TrainingData:
    high = _prepare(Subject, sources.high, cache / "high", lambda _, scan: Subject.from_scan(scan))
    is_paired = settings.kind == "dae" and bool(sources.low)

    def real_scan(source: Source, scan: Volume) -> LowFieldScan:
        return LowFieldScan.from_scan(
            scan, read(partner(source, list(high)).path) if is_paired else None
        )

    low = _prepare(LowFieldScan, sources.low, cache / "low", real_scan)
    labels = _prepare(
        LabelMap, sources.labels, cache / "labels", lambda _, volume: LabelMap.from_volume(volume)
    )
    held_out: set[str] = set()
    if sources.validation:
        unseen = _prepare(
            Subject,
            sources.validation,
            cache / "validation",
            lambda _, scan: Subject.from_scan(scan),
        )
        if {source.path.resolve() for source in unseen} & {
            source.path.resolve() for source in high
        }:
            raise LowFieldError(
                "The validation scans are among the training scans. Keep them apart."
            )
    else:
        candidates = [partner(source, list(high)) for source in low] if is_paired else list(high)
        held_out = held_out_subjects(candidates, settings.seed)
        unseen = {source: high[source] for source in high if source.subject in held_out}
        if not held_out:
            logger.warning("With one subject nobody can be held out, so validation will flatter.")
    training = {source: high[source] for source in high if source.subject not in held_out}
    real = [low[source] for source in low if source.subject not in held_out]
    unseen_pairs = [low[source] for source in low if is_paired and source.subject in held_out]
    if settings.kind == "dae":
        draw: Callable[..., Any] = partial(
            _draw_pair, Cohort(list(training.values()), list(labels.values())), real
        )
    else:
        cohort, site = _sides(training, real or list(low.values()), settings, cache)
        draw = partial(unpaired_examples, Cohort(cohort, list(labels.values())), site)
    validated = _spread(list((unseen or training).values()))
    return TrainingData(
        partial(draw, settings),
        Validator(validated, settings.scanner, _spread(unseen_pairs)),
        sum(subject.voxels.size for subject in training.values()),
        {
            "high_field_scans": len(training),
            "low_field_scans": len(real),
            "validation_scans": len(validated) if unseen else 0,
        },
    )


def _prepare(
    kind: type[Prepared],
    sources: Sequence[Source],
    folder: Path,
    make: Callable[[Source, Volume], Prepared],
) -> dict[Source, Prepared]:
    def read_and_make(source: Source) -> Prepared:
        try:
            scan = read(source.path)
            if kind is not LabelMap:
                check_is_mri(scan)
            return make(source, scan)
        except LowFieldError as error:
            reason = str(error).replace(str(source.path), "It")
            raise type(error)(f"{source.name}: {reason}") from error

    prepared = {}
    for index, source in enumerate(sources):
        if index % 20 == 0 and len(sources) > 5:
            logger.info("Preparing scans: %d of %d.", index, len(sources))
        try:
            prepared[source] = stored(kind, folder / str(index), partial(read_and_make, source))
        except NotMriError as error:
            logger.info("Left out %s", error)
    if sources and not prepared:
        raise LowFieldError(f"None of the images given with {sources[0].name} is an MRI scan.")
    return prepared


def _spread(scans: list[Prepared]) -> list[Prepared]:
    count = min(len(scans), _MOST_VALIDATION_SCANS)
    return [scans[round(index)] for index in np.linspace(0, len(scans) - 1, count)]


def _sides(
    training: Mapping[Source, Subject],
    real: Sequence[LowFieldScan],
    settings: Settings,
    cache: Path,
) -> tuple[list[Subject], Site]:
    """The high-field side, and real scans or else those simulated from other people."""
    if real:
        subjects = list(training.values())
        rng = np.random.default_rng(settings.seed)
        return subjects, Site(real, matching_acquisitions(real, subjects, rng), is_real=True)
    names = sorted({source.subject for source in training})
    if len(names) < 2:
        raise LowFieldError(
            "A Cycle-GAN needs different people on its two sides. Give scans of at least three "
            "subjects, or low-field scans too."
        )
    low_names = set(names[1::4])
    patients = [training[source] for source in training if source.subject in low_names]
    return (
        [training[source] for source in training if source.subject not in low_names],
        simulated_site(patients, settings, cache / "simulated"),
    )


def _draw_pair(
    cohort: Cohort, real: Sequence[LowFieldScan], settings: Settings, rng: np.random.Generator
) -> list[Pair]:
    # Simulated pairs are where a network meets lesions.
    if real and rng.random() > SIMULATED_SHARE:
        chosen = rng.integers(len(real), size=PATCHES_PER_BLOCK)
        return [real[index].random_pair(settings.patch_mm, rng) for index in chosen]
    return simulated_pairs(cohort.draw(rng), settings.patch_mm, settings.scanner, rng)
