"""What a run tells whoever is watching."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingProgress:
    """`loss` is the recent root-mean-square error, as a fraction of the head's mean brightness.

    `waiting_share` is how much of the latest step went on waiting for its examples.
    `start_psnr` is the validation PSNR of the starting model, which the run must beat.
    """

    step: int
    fraction: float
    loss: float
    seconds_left: float
    validation_psnr: float | None = None
    waiting_share: float = 0.0
    start_psnr: float | None = None
