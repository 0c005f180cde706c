"""The models on offer: those shipped, and the folders that the user has trained or chosen."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from LowFieldDenoiseLib.errors import LowFieldError
from LowFieldDenoiseLib.models.description import ModelName, load_model, shipped, shipped_models

from .translation import tr as _

BOTH = "both"
_SHIPPED_TITLES = {shipped("dae"): "DAE", shipped("cyclegan"): "Cycle-GAN"}


@dataclass(frozen=True)
class ModelChoice:
    key: str
    title: str


class ModelList:
    def __init__(self, user_folder: Path) -> None:
        self._user_folder = user_folder
        self._file = user_folder / "models.json"
        self.on_added: Callable[[], None] = lambda: None

    def choices(self) -> list[ModelChoice]:
        own = [ModelChoice(name, title_of(shipped(name))) for name in shipped_models()]
        if len(own) == 2:
            own.append(ModelChoice(BOTH, _("Both")))
        return own + [ModelChoice(folder, title_of(folder)) for folder in self._folders()]

    def add(self, folder: ModelName) -> str:
        """Remembers a model folder between sessions, and returns its key."""
        key = str(load_model(Path(folder)).folder.resolve())
        self._user_folder.mkdir(parents=True, exist_ok=True)
        self._file.write_text(json.dumps(list(dict.fromkeys([*self._folders(), key]))))
        self.on_added()
        return key

    def new_folder(self, kind: str) -> Path:
        return self._user_folder / f"{kind}-{datetime.now():%Y%m%d-%H%M%S}"

    def _folders(self) -> list[str]:
        with contextlib.suppress(OSError, ValueError):
            remembered = json.loads(self._file.read_text())
            return [folder for folder in remembered if Path(folder).is_dir()]
        return []


def expand(model: ModelName | list[ModelName]) -> list[str]:
    """The one or two models that a choice stands for."""
    models = shipped_models() if model == BOTH else model if isinstance(model, list) else [model]
    if not 1 <= len(models) <= 2:
        raise LowFieldError(_("Choose one model, or two to compare."))
    return [shipped(str(each)) if each in shipped_models() else str(each) for each in models]


def title_of(model: str) -> str:
    return _SHIPPED_TITLES.get(model, Path(model).name)


def tags_of(model: str) -> dict[str, str]:
    """What a result records of its model. The checksum tells retrained models apart."""
    loaded = load_model(model)
    return {"Model": title_of(model), "ModelKind": loaded.kind, "ModelSHA256": loaded.sha256}
