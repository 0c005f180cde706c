"""One training run in its folder: start or resume, train, tidy up, export."""

from __future__ import annotations

import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from ... import __version__
from ...batch.records import digest
from ...errors import LowFieldError
from ...io.atomic import explaining_write_errors, remove_leftovers
from ...io.claim import claim
from ...models.backends.torch_backend import as_memory_error
from ...models.description import Model
from ...models.weights import load_companions, load_network
from ...threads import serial_products
from ..data import TrainingData, gather
from ..examples.dealing import Examples
from ..objectives.paired import Objective, PairedObjective
from ..progress import TrainingProgress
from ..settings import ADJUSTABLE, DURATIONS, Settings
from ..sources import Sources
from ..validation.faults import Start
from . import CHECKPOINT_FILE
from .calibration import copy_into_quantised
from .checkpoint import FORMAT_VERSION, Checkpoint, RunState, load_checkpoint
from .migration import IMPLIED_BY_FORMAT_1, as_it_was_built, renamed
from .outcome import export_outcome
from .pictures import PREVIEW_FILE
from .process_group import ProcessGroup, join_process_group
from .trainer import Trainer

_WORK_FOLDER = ".work"
_CALIBRATION_BATCHES = 24


def run_training(
    settings: Settings,
    sources: Sources,
    *,
    start: Model | None,
    folder: Path,
    device: str,
    progress: Callable[[TrainingProgress], None] | None,
) -> None:
    with join_process_group(device) as group, _claim(folder) if group.is_leader else nullcontext():
        path = folder / CHECKPOINT_FILE
        checkpoint = load_checkpoint(path) if path.exists() else None
        if checkpoint:
            settings = as_it_was_built(settings, checkpoint)
        identity = _identity(settings, sources, start)
        if checkpoint:
            _adjust(checkpoint, identity, folder)
        preparation = [__version__, *map(identity.get, ("kind", "scans", "scanner", "seed"))]
        prepared = folder / _WORK_FOLDER / digest(preparation)[:12]
        with group.leader_first():
            data = gather(settings, sources, prepared, is_adapting=start is not None)
        with _explaining_full_memory(group.device), serial_products():
            trainer = _trainer(settings, data, start, RunState(identity), group, folder)
            if checkpoint:
                trainer.resume(checkpoint)
            elif start:
                _start_from(start, trainer)
            trainer.run(progress or (lambda _: None))
            if group.is_leader:
                # First, so that no kill can leave a model beside somebody's scans.
                _remove_anatomy(folder)
                export_outcome(trainer, data.counts, start)
    if group.is_leader:
        # A run that has not beaten its start may yet be given more time.
        if trainer.state.best:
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


@contextmanager
def _explaining_full_memory(device: torch.device) -> Iterator[None]:
    try:
        with as_memory_error():
            yield
    except MemoryError as error:
        raise LowFieldError(
            f"Training ran out of memory on {device.type}. Repeat the command with a smaller "
            "batch_size or patch_mm, and it resumes."
        ) from error


def _identity(settings: Settings, sources: Sources, start: Model | None) -> dict[str, Any]:
    fixed = {name: value for name, value in settings.as_json().items() if name not in DURATIONS}
    return {**fixed, "scans": sources.fingerprint(), "init": start.sha256 if start else None}


def _adjust(checkpoint: Checkpoint, identity: dict[str, Any], folder: Path) -> None:
    run = checkpoint.run
    stored = IMPLIED_BY_FORMAT_1 | run.identity
    earlier = {key: value for key, value in stored.items() if identity[key] != value}
    # Since format 1, the shipped models and the names of some scans have changed.
    upgraded = ("init", "scans") if checkpoint.format_version < FORMAT_VERSION else ()
    if fixed := [key for key in earlier if key not in (*ADJUSTABLE, *upgraded)]:
        raise LowFieldError(
            f"{folder} holds an unfinished run with other {', '.join(fixed)}. Repeat its command "
            "to resume it, or choose another folder."
        )
    if earlier:
        run.identity = identity
        run.earlier_settings.append({"until_step": run.step, **earlier})


def _trainer(
    settings: Settings,
    data: TrainingData,
    start: Model | None,
    state: RunState,
    group: ProcessGroup,
    folder: Path,
) -> Trainer:
    objective = build_objective(settings).to(group.device)
    batch_voxels = settings.batch_size * group.size * settings.patch_mm**3
    epoch_steps = math.ceil((settings.epochs or 0) * data.voxels_per_epoch / batch_voxels)
    to_beat = None
    if start and group.is_leader:
        recipe = start.description.training.recipe
        to_beat = Start(
            data.validator.score(load_network(start).to(group.device)),
            has_higher_lesion_weight=recipe.get("lesion_weight", 0) > settings.lesion_weight,
            has_lower_spot_weight=recipe.get("spot_weight", 0) < settings.spot_weight,
        )
    return Trainer(
        objective=objective,
        examples=Examples(
            data.draw,
            data.draw_lows,
            settings.batch_size,
            (settings.seed, group.rank),
            settings.replays,
            settings.workers,
        ),
        validator=data.validator,
        start=to_beat,
        state=state,
        total_steps=settings.steps or epoch_steps or None,
        group=group,
        folder=folder,
    )


def build_objective(settings: Settings) -> Objective:
    torch.manual_seed(settings.seed)
    if settings.kind == "cyclegan":
        # MONAI takes seconds to import, and only the Cycle-GAN needs it.
        from ..objectives.cycle import CycleObjective

        return CycleObjective(settings)
    return PairedObjective(settings)


def _start_from(start: Model, trainer: Trainer) -> None:
    objective, device = trainer.objective, trainer.group.device
    network = load_network(start).to(device)
    objective.load_state_dict(renamed(load_companions(start)), strict=False)
    if start.description.architecture == objective.settings.architecture:
        objective.restorer.load_state_dict(network.state_dict())
        return
    with closing(trainer.examples.batches(0, device)) as batches:
        inputs = (batch.given for batch in islice(batches, _CALIBRATION_BATCHES))
        copy_into_quantised(network, objective.restorer, inputs)


def _remove_anatomy(folder: Path) -> None:
    """The prepared scans and the preview, with whatever a killed run left of them."""
    for prepared in filter(Path.is_dir, (folder / _WORK_FOLDER).iterdir()):
        shutil.rmtree(prepared)
    (folder / PREVIEW_FILE).unlink(missing_ok=True)
    for name in (PREVIEW_FILE, CHECKPOINT_FILE):
        remove_leftovers(folder / name)
