"""Model folders, and the description that says what is in one. See docs/model-format.md."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..errors import LowFieldError
from .card import ModelCard, ObjectiveName
from .migration import migrate_description
from .typed_json import decode

FORMAT_VERSION = 2
DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
COMPANIONS_FILE = "companions.safetensors"
GRAPH_FILE = "network.onnx"
STAGES_FILE = "stages.json"
EXAMPLE_FILE = "example.safetensors"
# The networks halve the grid twice, so the sizes that they take are multiples of this.
ALIGNMENT = 4
# What users call a model that was trained with each objective.
KINDS: dict[str, ObjectiveName] = {"dae": "paired", "cyclegan": "cycle"}

_SHIPPED_NAMES = ("dae", "cyclegan")
_PRETRAINED = Path(__file__).parents[1] / "pretrained"

ModelName = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Description(ModelCard):
    """A card, and what export found out about running the network.

    `reach_voxels` is how far an input voxel can affect the output, and so how much tiles overlap.
    It is None for a network that cannot be tiled.
    """

    format_version: int
    made_by: str
    inputs: tuple[str, ...]
    precision: Literal["float32", "int8"]
    alignment_voxels: int
    reach_voxels: int | None
    bytes_per_voxel: int
    sha256: dict[str, str]

    def __post_init__(self) -> None:
        if min(self.alignment_voxels, self.bytes_per_voxel) < 1 or WEIGHTS_FILE not in self.sha256:
            raise ValueError("a size is not positive, or the weights are not listed")
        if self.reach_voxels and (
            self.reach_voxels < 0 or self.reach_voxels % self.alignment_voxels
        ):
            raise ValueError("tiles would not be aligned")


@dataclass(frozen=True)
class Model:
    name: str
    folder: Path
    description: Description

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if KINDS[kind] == self.description.objective)

    @property
    def sha256(self) -> str:
        """Of the weights, which tells apart models of one name."""
        return self.description.sha256[WEIGHTS_FILE]

    def has(self, file_name: str) -> bool:
        return file_name in self.description.sha256

    def content(self, file_name: str) -> bytes:
        """One of the model's files, checked against the description's checksum."""
        try:
            content = (self.folder / file_name).read_bytes()
        except OSError as error:
            raise damaged(self.folder, f"{file_name} cannot be read") from error
        if checksum(content) != self.description.sha256.get(file_name):
            raise damaged(self.folder, f"{file_name} has changed or is cut short")
        return content


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def shipped_models() -> list[str]:
    return [name for name in _SHIPPED_NAMES if _holds_model(_PRETRAINED / name)]


def shipped(name: str) -> str:
    """A shipped model's name in the form that no folder can be mistaken for."""
    return f"shipped:{name}"


DEFAULT_MODEL = shipped("dae")


def load_model(model: ModelName) -> Model:
    """A shipped model by name, or the model in a folder."""
    folder = _folder_of(model)
    try:
        stored = json.loads((folder / DESCRIPTION_FILE).read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise LowFieldError(
                f"The model in {folder} comes from a newer LowFieldDenoise (format "
                f"{stored['format_version']}; this one reads {FORMAT_VERSION}). Upgrade."
            )
        description = decode(Description, migrate_description(stored))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(folder, f"{DESCRIPTION_FILE} is not a valid description") from error
    return Model(folder.name, folder, description)


def damaged(folder: Path, cause: str) -> LowFieldError:
    return LowFieldError(f"The model in {folder} is damaged: {cause}. Copy or train it again.")


def _folder_of(model: ModelName) -> Path:
    for name in shipped_models():
        if model == name and _holds_model(Path(name)):
            raise LowFieldError(
                f"{name} is both a shipped model and a model folder here. Give ./{name} for the "
                f"folder, or {shipped(name)} for the shipped model."
            )
        if model in (name, shipped(name)):
            return _PRETRAINED / name
    if not _holds_model(Path(model)):
        raise LowFieldError(
            f"{model} is not a model. Give {', '.join(shipped_models())}, or the folder of a "
            f"finished training run, which holds a {DESCRIPTION_FILE}."
        )
    return Path(model).resolve()


def _holds_model(folder: Path) -> bool:
    # Unlike Path.is_file, this also says no to a folder that may not be read.
    return os.path.isfile(folder / DESCRIPTION_FILE)  # noqa: PTH113
