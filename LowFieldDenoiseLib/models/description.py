"""Model folders: a JSON description, safetensors weights and an ONNX graph. Nothing is pickled."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import LowFieldError

FORMAT_VERSION = 1
KINDS = ("dae", "cyclegan")
DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
GRAPH_FILE = "network.onnx"
STAGES_FILE = "stages.json"
# The networks halve the grid twice, so sizes and tile corners are multiples of this.
ALIGNMENT = 4

_PRETRAINED = Path(__file__).parents[1] / "pretrained"

ModelName = str | os.PathLike[str]


@dataclass(frozen=True)
class Model:
    name: str
    folder: Path
    description: Mapping[str, Any]

    @property
    def kind(self) -> str:
        return str(self.description["kind"])

    @property
    def reach_voxels(self) -> int:
        """How far an input voxel can affect the output, and so how much tiles overlap."""
        return int(self.description["reach_voxels"])

    @property
    def bytes_per_voxel(self) -> int:
        return int(self.description["bytes_per_voxel"])

    def has(self, file_name: str) -> bool:
        return file_name in self.description["sha256"]

    def content(self, file_name: str) -> bytes:
        """One of the model's files, checked against the description's checksum."""
        try:
            content = (self.folder / file_name).read_bytes()
        except OSError as error:
            raise _damaged(self.folder, f"{file_name} cannot be read") from error
        if checksum(content) != self.description["sha256"].get(file_name):
            raise _damaged(self.folder, f"{file_name} has changed or is cut short")
        return content


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def shipped_models() -> list[str]:
    return [kind for kind in KINDS if (_PRETRAINED / kind / DESCRIPTION_FILE).is_file()]


def load_model(model: ModelName) -> Model:
    """A shipped model by name, or the model in a folder."""
    folder = _PRETRAINED / model if model in shipped_models() else Path(model)
    if not (folder / DESCRIPTION_FILE).is_file():
        raise LowFieldError(
            f"{model} is not a model. Give {', '.join(shipped_models())}, or the folder of a "
            f"finished training run, which holds a {DESCRIPTION_FILE}."
        )
    try:
        description = json.loads((folder / DESCRIPTION_FILE).read_bytes())
        if description["format_version"] > FORMAT_VERSION:
            raise LowFieldError(
                f"The model in {folder} comes from a newer LowFieldDenoise (format "
                f"{description['format_version']}; this one reads {FORMAT_VERSION}). Upgrade."
            )
        loaded = Model(folder.resolve().name, folder, description)
        is_whole = (
            loaded.kind in KINDS
            and min(loaded.reach_voxels, loaded.bytes_per_voxel) > 0
            and all(isinstance(description[key], dict) for key in ("architecture", "sha256"))
        )
    except (OSError, ValueError, KeyError, TypeError):
        is_whole = False
    if not is_whole:
        raise _damaged(folder, f"{DESCRIPTION_FILE} is not a valid description")
    return loaded


def _damaged(folder: Path, cause: str) -> LowFieldError:
    return LowFieldError(f"The model in {folder} is damaged: {cause}. Copy or train it again.")
