"""Simulate, denoise and score the embedded brain."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from itertools import count
from pathlib import Path

from .options import add_overwrite


def add_arguments(command: ArgumentParser) -> None:
    command.add_argument("folder", nargs="?", metavar="FOLDER", help="default: a new lowfield-demo")
    add_overwrite(command)


def run(options: Namespace) -> None:
    from ..demo import FIGURE_FILE, SESSION_FIGURE_FILE, run_demo

    names = (Path("lowfield-demo" + (f"-{number}" if number > 1 else "")) for number in count(1))
    folder = Path(options.folder or next(n for n in names if options.overwrite or not n.exists()))
    scores = run_demo(folder, overwrite=options.overwrite)
    print(f"Low field: {scores.low_field.summary}\nDenoised:  {scores.denoised.summary}")
    print(f"Picture:   {folder / FIGURE_FILE}")
    print(
        f"Session:   {scores.axial.psnr:.2f} dB from 5 mm axial slices, "
        f"{scores.fused.psnr:.2f} dB fused with coronal and sagittal ones"
    )
    print(f"           {folder / SESSION_FIGURE_FILE}")
