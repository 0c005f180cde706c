"""Train a model, or resume an interrupted run."""

from __future__ import annotations

import argparse
import math
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from typing import TYPE_CHECKING

import LowFieldDenoiseLib as lfd

from .options import add_device
from .progress import progress_bar

if TYPE_CHECKING:
    from ..training import TrainingProgress


def add_arguments(command: ArgumentParser) -> None:
    add = command.add_argument
    add("kind", choices=("dae", "cyclegan"))
    folders = {"nargs": "+", "action": "extend", "metavar": "FOLDER"}
    add("--high-field", required=True, help="clean scans", **folders)  # type: ignore[arg-type]
    add("--low-field", help="real scans: pairs for dae, any for cyclegan", **folders)  # type: ignore[arg-type]
    add("--validation", help="clean scans of other subjects; default: hold some out", **folders)  # type: ignore[arg-type]
    add("--labels", help="label maps to paint heads of any contrast from", **folders)  # type: ignore[arg-type]
    add("--out", required=True, metavar="FOLDER", help="the model folder to make")
    add("--init", metavar="MODEL", help="start from this model, which the run must beat")
    add("--recipe", metavar="FILE", help="settings in a TOML file, or 'paper'")
    add_device(command)
    length = command.add_mutually_exclusive_group().add_argument
    length("--epochs", type=float, metavar="N", help="an epoch is a volume's worth from each scan")
    length("--minutes", type=float, metavar="N")
    length("--steps", type=int, metavar="N")
    add("--channels", type=int, metavar="N", help="the network's width")
    add("--blocks", type=int, nargs="+", metavar="N", help="residual blocks in each stage")
    add("--bottleneck-mm", type=int, metavar="N", help="the Cycle-GAN's coarsest grid: 2 or 4")
    switch = argparse.BooleanOptionalAction
    add("--quantised", action=switch, help="train for 8-bit arithmetic, which is quicker on a CPU")
    add("--patch-mm", type=int, metavar="N")
    add("--batch-size", type=int, metavar="N")
    add("--learning-rate", type=float, metavar="X")
    add("--weight-decay", type=float, metavar="X")
    add("--lesion-weight", type=float, metavar="X", help="how much a faded lesion costs")
    add("--spot-weight", type=float, metavar="X", help="how much a false spot costs")
    add("--scanner", metavar="PRESET", help="simulate this preset alone; default: any scanner")
    add(
        "--knows-acquisition",
        action=switch,
        help="whether the Cycle-GAN is given the resampling and the noise",
    )
    add("--replays", type=int, metavar="N", help="for a GPU: how often each patch is used")
    add("--workers", type=int, metavar="N", help="for a GPU: processes that simulate scans")
    add("--compile", action=switch, help="for a GPU: use torch.compile")
    add("--seed", type=int, metavar="N")
    add("--credit", metavar="TEXT", help="the data's source, recorded in the model")


def run(options: Namespace) -> None:
    from ..training.settings import Settings

    names = ["high_field", "low_field", "validation", "labels", "out", "init", "recipe", "device"]
    arguments = {
        name: getattr(options, name) for name in names + [f.name for f in fields(Settings)]
    }
    with progress_bar("Training") as show:
        psnr = math.nan

        def report(progress: TrainingProgress) -> None:
            nonlocal psnr
            psnr = progress.validation_psnr or psnr
            minutes, seconds = divmod(round(progress.seconds_left), 60)
            text = f"step {progress.step}, {minutes}:{seconds:02d} left, loss {progress.loss:.4f}"
            if not math.isnan(psnr):
                text += f", validation {psnr:.2f} dB"
                text += f" from {progress.start_psnr:.2f}" if progress.start_psnr else ""
            show(progress.fraction, text)

        folder = lfd.train(**arguments, progress=report)
    print(folder)
