"""What a finished run leaves: its best version, or else the model that it could not beat."""

from __future__ import annotations

import logging

from ...errors import LowFieldError
from ...models.card import ModelCard, ScanCounts, TrainingRun, Validation
from ...models.description import KINDS, Model
from ...models.export.folder import export_again, export_model
from ..examples.scanners import trained_ranges
from .trainer import Trainer

logger = logging.getLogger(__name__)


def export_outcome(trainer: Trainer, counts: ScanCounts, start: Model | None) -> None:
    state = trainer.state
    if state.best:
        _export_best(trainer, state.best["step"], state.best["psnr"], counts, start)
        return
    fault = state.history[-1]["fault"]
    advice = "Train for longer, or with a lower learning_rate or a higher lesion_weight."
    if not start:
        raise LowFieldError(f"No model was exported, because {fault}. {advice}")
    # Whatever goes on to use the folder then gets the better model, under its own checksum.
    export_again(start, trainer.folder, overwrite=True)
    logger.warning(
        "Training did not help, so %s holds %s unchanged. What was trained is set aside, "
        "because %s. %s",
        *(trainer.folder, start.name, fault, advice),
    )


def _export_best(
    trainer: Trainer, step: int, psnr: float, counts: ScanCounts, start: Model | None
) -> None:
    state, objective, settings = trainer.state, trainer.objective, trainer.objective.settings
    objective.load_state_dict(state.best_weights)
    has_sessions = settings.kind == "dae" or settings.knows_acquisition
    card = ModelCard(
        architecture=settings.architecture,
        objective=KINDS[settings.kind],
        trained_ranges=trained_ranges(settings.scanner, has_sessions=has_sessions),
        training=TrainingRun(
            data=counts,
            recipe=settings.as_json(),
            earlier_settings=tuple(state.earlier_settings),
            steps=state.step,
            seconds=round(state.seconds),
            device=trainer.group.device.type,
            processes=trainer.group.size,
            started_from=start.description.training if start else None,
        ),
        validation=Validation(step, round(psnr, 2), round(trainer.validator.interpolation.psnr, 2)),
        lesion_tests=trainer.validator.lesion_tests(objective.restorer),
    )
    export_model(state.best_weights, card, trainer.folder)
    if start and trainer.start:
        gain = psnr - trainer.start.scores.psnr
        logger.info("The model of step %d scores %+.2f dB against %s.", step, gain, start.name)
