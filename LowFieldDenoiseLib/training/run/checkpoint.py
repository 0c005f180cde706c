"""A run's state in one safetensors file, so that resuming never unpickles anything."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from ...errors import LowFieldError
from ...io.atomic import atomic_file

FORMAT_VERSION = 2


@dataclass
class RunState:
    """`identity` is what a resumed run is checked against, and `history` the rows of its curves.

    `best` holds the step and PSNR of `best_weights`.
    """

    identity: dict[str, Any]
    step: int = 0
    seconds: float = 0.0
    loss: float = 0.0
    earlier_settings: list[dict[str, Any]] = field(default_factory=list)
    history: list[dict[str, Any]] = field(default_factory=list)
    best: dict[str, Any] | None = None
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Checkpoint:
    """`moments` is the optimiser's state, by the parameters' numbers."""

    run: RunState
    weights: dict[str, torch.Tensor]
    moments: dict[int, dict[str, Any]]
    format_version: int = FORMAT_VERSION


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    state = {
        "run": vars(checkpoint.run),
        "weights": checkpoint.weights,
        "optimiser": {"state": checkpoint.moments},
    }
    tensors: dict[str, torch.Tensor] = {}

    def name_of(tensor: torch.Tensor) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        return {"$tensor": name}

    metadata = {"format_version": str(FORMAT_VERSION), "state": json.dumps(state, default=name_of)}
    with atomic_file(path, overwrite=True) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, metadata))


def load_checkpoint(path: Path) -> Checkpoint:
    try:
        with safetensors.safe_open(path, "pt") as file:
            version = int(file.metadata()["format_version"])
            if version > FORMAT_VERSION:
                raise LowFieldError(f"{path} comes from a newer LowFieldDenoise. Please upgrade.")

            def revive(entry: dict[str, Any]) -> Any:
                if "$tensor" in entry:
                    return file.get_tensor(entry["$tensor"]).clone()
                # JSON turned the optimiser's parameter numbers into text.
                return {int(key) if key.isdigit() else key: value for key, value in entry.items()}

            state = json.loads(file.metadata()["state"], object_hook=revive)
        run = RunState(**state["run"])
        return Checkpoint(run, state["weights"], state["optimiser"]["state"], version)
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise LowFieldError(f"{path} is damaged. Delete it to start the run again.") from error
