"""Everything that decides a training run, from defaults, a recipe file and keyword arguments."""

from __future__ import annotations

import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from ..errors import LowFieldError
from ..models.card import Architecture, ModelCard
from ..models.description import ALIGNMENT, KINDS
from ..simulation.presets import PRESETS, Preset

DURATIONS = ("epochs", "minutes", "steps")
# What a run may be resumed with another value of, beside its duration.
ADJUSTABLE = (
    *("patch_mm", "batch_size", "learning_rate", "weight_decay", "lesion_weight", "spot_weight"),
    *("replays", "workers", "compile"),
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The fields are described in docs/training.md."""

    kind: str
    channels: int
    blocks: tuple[int, ...]
    quantised: bool = False
    bottleneck_mm: int = 4
    patch_mm: int = 48
    batch_size: int = 3
    learning_rate: float = 0.004
    weight_decay: float = 0.15
    lesion_weight: float = 0.17
    spot_weight: float = 3
    scanner: str | Preset = "any"
    knows_acquisition: bool = True
    epochs: float | None = None
    minutes: float | None = None
    steps: int | None = None
    replays: int = 1
    workers: int = 0
    compile: bool = False
    seed: int = 0
    credit: str = ""

    @property
    def architecture(self) -> Architecture:
        network: Literal["unet", "resnet"] = "unet" if self.kind == "dae" else "resnet"
        return Architecture(network, self.channels, self.blocks, self.quantised, self.bottleneck_mm)

    @property
    def preset(self) -> Preset | None:
        """None for any scanner."""
        return PRESETS.get(self.scanner) if isinstance(self.scanner, str) else self.scanner

    def as_json(self) -> dict[str, Any]:
        """Those that are set. A user's preset may hold numpy's numbers."""
        values = {name: value for name, value in asdict(self).items() if value is not None}
        return dict(json.loads(json.dumps(values, default=lambda array: array.tolist())))


_DEFAULTS: dict[str, dict[str, Any]] = {
    "dae": {"channels": 40, "blocks": (1, 3, 2), "epochs": 5},
    "cyclegan": {
        "channels": 24,
        "blocks": (9,),
        "bottleneck_mm": 2,
        "epochs": 2,
        "lesion_weight": 0.35,
    },
}
# Steps as large as a new network needs would undo a trained one faster than it could recover.
_FINE_TUNING = {"learning_rate": 0.0004, "weight_decay": 0.06}
# With less, the quickest way to gain on one scanner is to smooth its faint lesions away.
_PRESET_LESION_WEIGHT = 1.0
_PAPER_RECIPES: dict[str, dict[str, Any]] = {
    "dae": {"channels": 128, "blocks": (2, 3, 2)},
    "cyclegan": {"channels": 256, "bottleneck_mm": 4},
}
_PAPER_SCHEDULE = {"epochs": 500, "scanner": "paper", "patch_mm": 64, "learning_rate": 0.001}
_TYPES: dict[str, Any] = {"int": int, "float": int | float, "str": str, "bool": bool}
_MAY_BE_ZERO = ("seed", "weight_decay", "lesion_weight", "spot_weight", "workers")


def choose_settings(
    kind: str,
    recipe: str | os.PathLike[str] | None,
    given: Mapping[str, Any],
    start: ModelCard | None = None,
) -> Settings:
    """`given` wins over the recipe, and that over the defaults, some of which `start` sets."""
    if kind not in KINDS:
        raise LowFieldError(f"Cannot train {kind!r}. Choose {' or '.join(KINDS)}.")
    from_recipe = _read_recipe(kind, recipe)
    scanner = given.get("scanner") or from_recipe.get("scanner", "any")
    values = _DEFAULTS[kind] | (_inherited(start, scanner) if start else {})
    for layer in (from_recipe, given):
        chosen = {name: value for name, value in layer.items() if value is not None}
        durations = chosen.keys() & DURATIONS
        if len(durations) > 1:
            raise LowFieldError(f"Give only one of {', '.join(DURATIONS)}.")
        if durations:
            values |= dict.fromkeys(DURATIONS)
        for name, value in chosen.items():
            _check(kind, name, value)
        values |= chosen
    settings = Settings(kind=kind, **{**values, "blocks": tuple(values["blocks"])})
    if start and settings.architecture not in (
        start.architecture,
        replace(start.architecture, is_quantised=True),
    ):
        raise LowFieldError(
            f"The model to start from is built as {start.architecture}; it can only be quantised."
        )
    return settings


def _inherited(start: ModelCard, scanner: str | Preset) -> dict[str, Any]:
    """With another lesion weight, a run would gain or lose PSNR merely by trading lesions.

    On a preset, the spot weight would add to the pull towards smoothing them.
    """
    lesion_weight = start.training.recipe.get("lesion_weight", Settings.lesion_weight)
    return _FINE_TUNING | {
        "channels": start.architecture.channels,
        "blocks": start.architecture.blocks,
        "quantised": start.architecture.is_quantised,
        "bottleneck_mm": start.architecture.bottleneck_mm,
        "spot_weight": start.training.recipe.get("spot_weight", 0) if scanner == "any" else 0,
        "lesion_weight": max(lesion_weight, 0 if scanner == "any" else _PRESET_LESION_WEIGHT),
    }


def _read_recipe(kind: str, recipe: str | os.PathLike[str] | None) -> Mapping[str, Any]:
    if recipe is None:
        return {}
    if recipe == "paper":
        return _PAPER_RECIPES[kind] | _PAPER_SCHEDULE
    try:
        return tomllib.loads(Path(recipe).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise LowFieldError(f"Cannot read the recipe {recipe} as UTF-8 TOML: {error}") from error


def _check(kind: str, name: str, value: Any) -> None:
    types = {field.name: str(field.type).split(" ")[0] for field in fields(Settings)[1:]}
    if name not in types:
        raise LowFieldError(f"There is no setting {name!r}. Choose from {', '.join(types)}.")
    if name == "blocks":
        count = len(_DEFAULTS[kind]["blocks"])
        wanted = f"a list of {count} positive whole numbers"
        is_valid = isinstance(value, list | tuple) and len(value) == count
        is_valid = is_valid and all(isinstance(item, int) and item > 0 for item in value)
    elif name == "scanner":
        wanted = f"one of any, {', '.join(PRESETS)}, or in Python a Preset"
        is_valid = isinstance(value, Preset) or value in ("any", *PRESETS)
    elif name == "bottleneck_mm":
        wanted = "4, or for a Cycle-GAN 2"
        is_valid = isinstance(value, int) and value in ((4,) if kind == "dae" else (2, 4))
    elif name == "patch_mm":
        wanted = f"a multiple of {ALIGNMENT}, at least 16"
        is_valid = isinstance(value, int) and value >= 16 and value % ALIGNMENT == 0
    elif types[name] in ("int", "float"):
        wanted = "a positive whole number" if types[name] == "int" else "a positive number"
        is_valid = isinstance(value, _TYPES[types[name]]) and not isinstance(value, bool)
        is_valid = is_valid and (0 < value < float("inf") or (value == 0 and name in _MAY_BE_ZERO))
    else:
        wanted = "text" if types[name] == "str" else "true or false"
        is_valid = isinstance(value, _TYPES[types[name]])
    if not is_valid:
        raise LowFieldError(f"The setting {name} must be {wanted}, not {value!r}.")
