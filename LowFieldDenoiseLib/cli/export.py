"""Rebuild a model's derived files at today's format."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from ..errors import LowFieldError
from ..models.description import load_model
from .options import add_overwrite


def add_arguments(command: ArgumentParser) -> None:
    command.add_argument("model", metavar="MODEL", help="a shipped model's name, or a model folder")
    command.add_argument("--out", required=True, metavar="FOLDER", help="the model folder to make")
    add_overwrite(command)


def run(options: Namespace) -> None:
    model = load_model(options.model)
    if missing := [name for name in ("torch", "onnx") if not find_spec(name)]:
        raise LowFieldError(f"Export needs {' and '.join(missing)}. Install the extra 'train'.")
    from ..models.export.folder import export_again

    export_again(model, Path(options.out), overwrite=options.overwrite)
    print(options.out)
