"""One training run in its folder: start or resume, train, export, tidy up."""

from __future__ import annotations

import logging
import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from ...errors import LowFieldError
from ...io.atomic import explaining_write_errors
from ...io.claim import claim
from ...models.backends.devices import choose_device
from ...models.card import LesionTest, ModelCard, ScanCounts, TrainingRun, Validation
from ...models.description import KINDS, Model
from ...models.export.folder import export_model
from ...models.weights import load_companions, load_network
from ...simulation.presets import PRESETS
from ..data import TrainingData, gather
from ..examples.batches import Examples
from ..examples.scanners import trained_ranges
from ..objectives.paired import Objective, PairedObjective
from ..progress import TrainingProgress
from ..settings import ADJUSTABLE, DURATIONS, Settings
from ..sources import Sources
from .checkpoint import load_checkpoint
from .migration import renamed
from .process_group import Team, join_team
from .trainer import CHECKPOINT_FILE, RunState, Trainer

_WORK_FOLDER = ".work"

logger = logging.getLogger(__name__)


def run_training(
    settings: Settings,
    sources: Sources,
    *,
    start: Model | None,
    folder: Path,
    device: str,
    progress: Callable[[TrainingProgress], None] | None,
) -> None:
    device, note = choose_device(device)
    if note:
        logger.warning(note)
    identity = _identity(settings, sources.fingerprint(), start)
    with join_team(device) as team, _claim(folder) if team.is_leader else nullcontext():
        checkpoint = _checkpoint_to_resume(folder, identity)
        cache = folder / _WORK_FOLDER / f"{settings.kind}-{identity['scans']}"
        with team.leader_first():
            data = gather(settings, sources, cache)
        batch_voxels = settings.batch_size * team.size * settings.patch_mm**3
        epoch_steps = settings.epochs and math.ceil(
            settings.epochs * data.voxels_per_epoch / batch_voxels
        )
        trainer = Trainer(
            objective=_objective(settings, start),
            examples=Examples(data.draw, settings.batch_size, (settings.seed, team.rank)),
            validator=data.validator,
            state=RunState(identity),
            total_steps=settings.steps or epoch_steps or None,
            trusts_psnr=settings.kind == "dae" or not sources.low,
            team=team,
            folder=folder,
        )
        if checkpoint:
            trainer.resume(checkpoint)
        trainer.run(progress or (lambda _: None))
        if team.is_leader:
            _export(trainer.state, settings, data, start, folder, team)
    if team.is_leader:
        (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
        shutil.rmtree(folder / _WORK_FOLDER, ignore_errors=True)


@contextmanager
def _claim(folder: Path) -> Iterator[None]:
    work = folder / _WORK_FOLDER
    with explaining_write_errors(folder):
        if (
            folder.exists()
            and not work.exists()
            and not (folder / CHECKPOINT_FILE).exists()
            and any(folder.iterdir())
        ):
            raise LowFieldError(f"{folder} holds other files. Give a new or empty folder.")
        work.mkdir(parents=True, exist_ok=True)
        with claim(work / "lock") as ours:
            if not ours:
                raise LowFieldError(f"Another run is training in {folder}.")
            yield


def _identity(settings: Settings, scans: str, start: Model | None) -> dict[str, Any]:
    """What a resumed run is checked against."""
    fixed = {name: value for name, value in asdict(settings).items() if name not in DURATIONS}
    init = start.sha256 if start else None
    return {**fixed, "blocks": list(settings.blocks), "scans": scans, "init": init}


def _checkpoint_to_resume(folder: Path, identity: dict[str, Any]) -> dict[str, Any] | None:
    if not (folder / CHECKPOINT_FILE).exists():
        return None
    checkpoint = load_checkpoint(folder / CHECKPOINT_FILE)
    run = checkpoint["run"]
    earlier = {key: value for key, value in run["identity"].items() if identity[key] != value}
    if fixed := [key for key in earlier if key not in ADJUSTABLE]:
        raise LowFieldError(
            f"{folder} holds an unfinished run with other {', '.join(fixed)}. Repeat its command "
            "to resume it, or choose another folder."
        )
    if earlier:
        run["identity"] = identity
        run["earlier_settings"].append({"until_step": run["step"], **earlier})
    return checkpoint


def _objective(settings: Settings, start: Model | None) -> Objective:
    torch.manual_seed(settings.seed)
    if settings.kind == "cyclegan":
        # MONAI takes seconds to import, and only the Cycle-GAN needs it.
        from ..objectives.cycle import CycleObjective

        objective: Objective = CycleObjective(settings)
    else:
        objective = PairedObjective(settings)
    if start:
        objective.restorer.load_state_dict(load_network(start).state_dict())
        objective.load_state_dict(renamed(load_companions(start)), strict=False)
    return objective


def _export(
    state: RunState,
    settings: Settings,
    data: TrainingData,
    start: Model | None,
    folder: Path,
    team: Team,
) -> None:
    if state.best is None:
        raise LowFieldError(
            f"No model was exported, because {state.history[-1]['fault']}. Train for longer, or "
            "with a lower learning_rate or a higher lesion_weight."
        )
    paper = PRESETS["paper"]
    kept = {mm: round(share, 3) for mm, share in state.best["lesion_test"].items()}
    card = ModelCard(
        architecture=settings.architecture,
        objective=KINDS[settings.kind],
        trained_ranges=trained_ranges(settings.scanner, has_sessions=settings.knows_acquisition),
        training=TrainingRun(
            data=ScanCounts(**data.summary),
            recipe={name: value for name, value in asdict(settings).items() if value is not None},
            earlier_settings=tuple(state.earlier_settings),
            steps=state.step,
            seconds=round(state.seconds),
            device=team.device.type,
            processes=team.size,
            started_from=start.description.training if start else None,
        ),
        validation=Validation(
            *(round(state.best[key], 2) for key in ("step", "psnr", "input_psnr"))
        ),
        lesion_tests=(LesionTest(paper.spacing_mm, paper.snr, kept),) if kept else (),
    )
    export_model(state.best_weights, card, folder)
