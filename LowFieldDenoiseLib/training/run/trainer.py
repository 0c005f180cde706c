"""The training loop that both kinds of model share."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from ...errors import LowFieldError
from ..examples.batches import Batch
from ..examples.dealing import Examples
from ..objectives.paired import Objective
from ..progress import TrainingProgress
from ..validation.faults import Start, find_fault
from ..validation.scores import Scores, Validator, restore
from . import CHECKPOINT_FILE
from .checkpoint import Checkpoint, RunState, save_checkpoint
from .migration import migrate_checkpoint
from .optimiser import Soap
from .pictures import write_curves, write_preview
from .precision import mixed_precision
from .process_group import ProcessGroup

_CHECKPOINT_SECONDS = 10
_VALIDATIONS = 12
_STEPS_BETWEEN_VALIDATIONS = 25
_WARM_UP_STEPS = 20
_DECAYING_SHARE = 0.7

logger = logging.getLogger(__name__)


@dataclass
class Trainer:
    """Runs for `total_steps`, or else for the settings' minutes."""

    objective: Objective
    examples: Examples
    validator: Validator
    start: Start | None
    state: RunState
    total_steps: int | None
    group: ProcessGroup
    folder: Path

    def __post_init__(self) -> None:
        # MPS has no such layout for volumes.
        if self.group.device.type != "mps":
            self.objective.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        self.optimiser = Soap(self.objective.parameter_groups(), lr=0, weight_decay=0)
        self._validated_step: int | None = None

    def resume(self, stored: Checkpoint) -> None:
        checkpoint = migrate_checkpoint(stored, self.objective)
        self.objective.load_state_dict(checkpoint.weights)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": checkpoint.moments})
        self.state = checkpoint.run
        logger.info("Resuming from step %d.", self.state.step)

    def run(self, progress: Callable[[TrainingProgress], None]) -> None:
        state = self.state
        if self.group.is_leader and self.start and not state.step:
            self._record(self.start.scores, "")
        shared_objective = self.group.share(
            self.objective, has_idle_weights=self.objective.has_idle_weights
        )
        saved_at = time.monotonic()
        fraction, first_step = self._fraction(), state.step
        with closing(self.examples.batches(state.step, self.group.device)) as batches:
            while fraction < 1:
                started = time.monotonic()
                batch = next(batches)
                waited = time.monotonic() - started
                self._step(shared_objective, batch, fraction)
                took = time.monotonic() - started
                # Compiling counts as preparation.
                if not (self.objective.settings.compile and state.step == first_step + 1):
                    state.seconds += took
                previous, fraction = fraction, self._fraction()
                if not self.group.is_leader:
                    continue
                psnr = None
                if self._is_time_to_validate(previous, fraction):
                    psnr = self._validate()
                if psnr is not None or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                    self._save()
                    saved_at = time.monotonic()
                seconds_left = state.seconds * (1 - fraction) / (fraction or 1)
                share = waited / (took or 1)
                start_psnr = self.start.scores.psnr if self.start else None
                progress(
                    TrainingProgress(
                        state.step, fraction, state.loss, seconds_left, psnr, share, start_psnr
                    )
                )
        if self.group.is_leader and self._validated_step != state.step:
            self._validate()

    def _fraction(self) -> float:
        if self.total_steps:
            return min(self.state.step / self.total_steps, 1)
        minutes = self.objective.settings.minutes or 0
        return self.group.broadcast(min(self.state.seconds / 60 / minutes, 1))

    def _step(self, objective: torch.nn.Module, batch: Batch, fraction: float) -> None:
        state = self.state
        schedule = min((state.step + 1) / _WARM_UP_STEPS, 1, (1 - fraction) / _DECAYING_SHARE)
        settings = self.objective.settings
        for group in self.optimiser.param_groups:
            group["lr"] = settings.learning_rate * group["relative_rate"] * schedule
            group["weight_decay"] = settings.weight_decay * group.get("decays", True)
        self.optimiser.zero_grad()
        # Every step has the same shapes, so it pays to let cuDNN try its kernels on them.
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            with mixed_precision(self.group.device):
                loss, error = objective(batch)
            loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(self.objective.parameters(), 5)
        self.optimiser.step()
        # Only now, so that a GPU has the whole step queued before anything waits for it.
        if not norm.isfinite():
            raise LowFieldError("Training diverged. Start again with a lower learning_rate.")
        state.step += 1
        state.loss += (float(error) - state.loss) / min(state.step, 50)

    def _is_time_to_validate(self, previous: float, fraction: float) -> bool:
        last_step = self.state.history[-1]["step"] if self.state.history else 0
        is_due = int(fraction * _VALIDATIONS) > int(previous * _VALIDATIONS)
        return fraction >= 1 or (
            is_due and self.state.step - last_step >= _STEPS_BETWEEN_VALIDATIONS
        )

    def _validate(self) -> float:
        state, scores = self.state, self.validator.score(self.objective.restorer)
        fault = find_fault(scores, self.validator.interpolation, self.start)
        if fault:
            logger.warning("The model at step %d is set aside: %s.", state.step, fault)
        elif not state.best or scores.psnr > state.best["psnr"]:
            state.best = {"step": state.step, "psnr": scores.psnr}
            weights = self.objective.state_dict()
            state.best_weights = {name: value.cpu().clone() for name, value in weights.items()}
        self._record(scores, fault or "")
        self._validated_step = state.step
        return scores.psnr

    def _record(self, scores: Scores, fault: str) -> None:
        state = self.state
        row = {
            "step": state.step,
            "seconds": round(state.seconds),
            "loss": state.loss if state.step else None,
            "psnr": scores.psnr,
            "input_psnr": self.validator.interpolation.psnr,
            **({"start_psnr": self.start.scores.psnr} if self.start else {}),
            **{f"psnr_{name}": psnr for name, psnr in scores.psnrs.items()},
            **{
                f"kept_{mm}_mm_{name}".removesuffix("_paper"): share
                for name, kept in scores.kept.items()
                for mm, share in kept.items()
            },
            **(asdict(scores.real) if scores.real else {}),
            "fault": fault,
        }
        state.history = [*(old for old in state.history if old["step"] < state.step), row]
        case = next(iter(self.validator.cases.scored.values()))[0]
        try:
            write_preview(case, restore(self.objective.restorer, [case.given])[0], self.folder)
            write_curves(state.history, self.folder)
        except LowFieldError as error:
            # On Windows, a file that a viewer holds open cannot be replaced.
            logger.warning("Training goes on, but its curves are out of date. %s", error)

    def _save(self) -> None:
        moments = self.optimiser.state_dict()["state"]
        checkpoint = Checkpoint(self.state, self.objective.state_dict(), moments)
        save_checkpoint(checkpoint, self.folder / CHECKPOINT_FILE)
