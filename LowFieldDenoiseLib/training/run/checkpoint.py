"""A run's state in one safetensors file, so that resuming never unpickles anything."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from ...errors import LowFieldError
from ...io.atomic import atomic_file

FORMAT_VERSION = 1


def save_checkpoint(state: dict[str, Any], path: Path) -> None:
    tensors: dict[str, torch.Tensor] = {}

    def name_of(tensor: torch.Tensor) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        return {"$tensor": name}

    metadata = {"format_version": str(FORMAT_VERSION), "state": json.dumps(state, default=name_of)}
    with atomic_file(path, overwrite=True) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, metadata))


def load_checkpoint(path: Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            if int(file.metadata()["format_version"]) > FORMAT_VERSION:
                raise LowFieldError(f"{path} comes from a newer LowFieldDenoise. Please upgrade.")

            def revive(entry: dict[str, Any]) -> Any:
                if "$tensor" in entry:
                    return file.get_tensor(entry["$tensor"]).clone()
                # JSON turned the optimiser's parameter numbers into text.
                return {int(key) if key.isdigit() else key: value for key, value in entry.items()}

            return dict(json.loads(file.metadata()["state"], object_hook=revive))
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise LowFieldError(f"{path} is damaged. Delete it to start the run again.") from error
