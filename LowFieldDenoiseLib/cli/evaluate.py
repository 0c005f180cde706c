"""Score models over a folder of high-field scans."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import LowFieldDenoiseLib as lfd

from .options import add_device, add_overwrite, add_preset
from .progress import progress_bar


def add_arguments(command: ArgumentParser) -> None:
    add = command.add_argument
    add("folder", metavar="FOLDER", help="high-field scans to simulate from and score against")
    add("--out", required=True, metavar="FOLDER", help="for scores.csv and report.html")
    add("--model", action="append", metavar="NAME", help="may be repeated; default: all shipped")
    add_preset(command)
    add_device(command)
    add_overwrite(command)


def run(options: Namespace) -> int:
    with progress_bar("Evaluating") as show:
        study = lfd.evaluate(
            options.folder,
            out=options.out,
            models=options.model,
            preset=options.preset,
            planes=options.planes,
            seed=options.seed,
            device=options.device,
            overwrite=options.overwrite,
            progress=show,
        )
    print(study)
    return int(bool(study.failures))
