"""The training loop that both kinds of model share."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...errors import LowFieldError
from ..examples.batches import Examples
from ..objectives.paired import Objective
from ..progress import TrainingProgress
from .checkpoint import save_checkpoint
from .optimiser import Soap
from .pictures import write_curves, write_preview
from .process_group import Team
from .validation import Validator, run_network

CHECKPOINT_FILE = "checkpoint.safetensors"

_CHECKPOINT_SECONDS = 10
_VALIDATIONS = 12
_STEPS_BETWEEN_VALIDATIONS = 25
_WARM_UP_STEPS = 20
_DECAYING_SHARE = 0.7

logger = logging.getLogger(__name__)


@dataclass
class RunState:
    """All that a checkpoint holds beside the weights and the optimiser."""

    identity: dict[str, Any]
    step: int = 0
    seconds: float = 0.0
    loss: float = 0.0
    earlier_settings: list[dict[str, Any]] = field(default_factory=list)
    history: list[dict[str, Any]] = field(default_factory=list)
    best: dict[str, Any] | None = None
    best_weights: dict[str, Tensor] = field(default_factory=dict)


@dataclass
class Trainer:
    """Runs for `total_steps`, or else for the settings' minutes.

    Unless `trusts_psnr`, the best model is the latest one with no fault.
    """

    objective: Objective
    examples: Examples[Any]
    validator: Validator
    state: RunState
    total_steps: int | None
    trusts_psnr: bool
    team: Team
    folder: Path

    def __post_init__(self) -> None:
        self.objective.to(self.team.device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        self.optimiser = Soap(self.objective.parameter_groups(), lr=0, weight_decay=0)

    def resume(self, checkpoint: dict[str, Any]) -> None:
        self.objective.load_state_dict(checkpoint["weights"])
        self.optimiser.load_state_dict(checkpoint["optimiser"])
        self.state = RunState(**checkpoint["run"])
        logger.info("Resuming from step %d.", self.state.step)

    def run(self, progress: Callable[[TrainingProgress], None]) -> None:
        state = self.state
        shared_objective = self.team.share(self.objective)
        saved_at = time.monotonic()
        fraction = self._fraction()
        with closing(self.examples.batches(state.step)) as batches:
            while fraction < 1:
                started = time.monotonic()
                batch = next(batches)
                waited = time.monotonic() - started
                self._step(shared_objective, batch, fraction)
                took = time.monotonic() - started
                state.seconds += took
                previous, fraction = fraction, self._fraction()
                if not self.team.is_leader:
                    continue
                psnr = None
                if self._is_time_to_validate(previous, fraction):
                    psnr = self._validate()
                if psnr is not None or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                    self._save()
                    saved_at = time.monotonic()
                seconds_left = state.seconds * (1 - fraction) / fraction
                share = waited / (took or 1)
                progress(
                    TrainingProgress(state.step, fraction, state.loss, seconds_left, psnr, share)
                )
        if self.team.is_leader and not (state.history and state.history[-1]["step"] == state.step):
            self._validate()

    def _fraction(self) -> float:
        if self.total_steps:
            return min(self.state.step / self.total_steps, 1)
        minutes = self.objective.settings.minutes or 0
        return self.team.agree(min(self.state.seconds / 60 / minutes, 1))

    def _step(self, objective: torch.nn.Module, batch: list[Any], fraction: float) -> None:
        state = self.state
        schedule = min((state.step + 1) / _WARM_UP_STEPS, 1, (1 - fraction) / _DECAYING_SHARE)
        settings = self.objective.settings
        for group in self.optimiser.param_groups:
            group["lr"] = settings.learning_rate * group["relative_rate"] * schedule
            group["weight_decay"] = settings.weight_decay * group.get("decays", True)
        with self.team.precision():
            loss, error = objective(batch)
        self.optimiser.zero_grad()
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(self.objective.parameters(), 5).isfinite():
            raise LowFieldError("Training diverged. Start again with a lower learning_rate.")
        self.optimiser.step()
        state.step += 1
        state.loss += (float(error) - state.loss) / min(state.step, 50)

    def _is_time_to_validate(self, previous: float, fraction: float) -> bool:
        last_step = self.state.history[-1]["step"] if self.state.history else 0
        is_due = int(fraction * _VALIDATIONS) > int(previous * _VALIDATIONS)
        return fraction >= 1 or (
            is_due and self.state.step - last_step >= _STEPS_BETWEEN_VALIDATIONS
        )

    def _validate(self) -> float:
        state, network = self.state, self.objective.restorer
        verdict = self.validator.judge(network)
        state.history.append(
            {
                "step": state.step,
                "seconds": round(state.seconds),
                "loss": state.loss,
                "psnr": verdict.psnr,
                "input_psnr": verdict.input_psnr,
                **{f"kept_{mm}_mm": kept for mm, kept in verdict.lesion_test.items()},
                "fault": verdict.fault or "",
            }
        )
        if verdict.fault:
            logger.warning("The model at step %d is set aside: %s.", state.step, verdict.fault)
        elif not (self.trusts_psnr and state.best and state.best["psnr"] > verdict.psnr):
            state.best = {"step": state.step, **asdict(verdict)}
            weights = self.objective.state_dict()
            state.best_weights = {name: value.cpu().clone() for name, value in weights.items()}
        write_curves(state.history, self.folder)
        case = self.validator.cases[0]
        write_preview(case, run_network(network, case.given), self.folder)
        return verdict.psnr

    def _save(self) -> None:
        checkpoint = {
            "run": vars(self.state),
            "weights": self.objective.state_dict(),
            "optimiser": self.optimiser.state_dict(),
        }
        save_checkpoint(checkpoint, self.folder / CHECKPOINT_FILE)
