"""Training a model. PyTorch loads only when a run starts."""

from __future__ import annotations

import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..batch.sessions import Places
from ..errors import LowFieldError
from ..io.atomic import AnyPath
from ..models.description import DESCRIPTION_FILE, ModelName, load_model
from .progress import TrainingProgress
from .run import CHECKPOINT_FILE
from .settings import choose_settings
from .sources import find_sources

__all__ = ["TrainingProgress", "train"]


def train(
    kind: str,
    *,
    high_field: Places,
    out: AnyPath,
    low_field: Places | None = None,
    validation: Places | None = None,
    labels: Places | None = None,
    init: ModelName | None = None,
    recipe: AnyPath | None = None,
    device: str = "auto",
    progress: Callable[[TrainingProgress], None] | None = None,
    **settings: Any,
) -> Path:
    """Trains a "dae" or a "cyclegan" and returns its model folder, `out`.

    Scans come as a folder, or a list of folders and files. `settings` (`epochs`, `minutes` and the
    others in docs/training.md) win over the `recipe`. The same call resumes an interrupted run.
    If training does not beat `init`, `out` gets that model unchanged, and a warning is logged.
    """
    missing = [name for name in ("torch", "monai", "onnx") if not find_spec(name)]
    if missing:
        raise LowFieldError(f"Training needs {', '.join(missing)}. Install the extra 'train'.")
    start = None if init is None else load_model(init)
    if start and start.kind != kind:
        raise LowFieldError(f"A {kind} cannot start from {init}, which is a {start.kind}.")
    chosen = choose_settings(kind, recipe, settings, start.description if start else None)
    folder = Path(out)
    if (folder / DESCRIPTION_FILE).exists() and not (folder / CHECKPOINT_FILE).exists():
        raise LowFieldError(
            f"{folder} already holds a model. Choose another folder; --init {folder} trains it on."
        )
    sources = find_sources(high_field, low_field, validation, labels)

    # Threads that spin while they wait make a step many times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from .run.folder import run_training

    run_training(chosen, sources, start=start, folder=folder, device=device, progress=progress)
    return folder
