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
    from ..demo import FIGURE_FILE, run_demo

    names = (Path("lowfield-demo" + (f"-{number}" if number > 1 else "")) for number in count(1))
    folder = Path(options.folder or next(n for n in names if options.overwrite or not n.exists()))
    before, after = run_demo(folder, overwrite=options.overwrite)
    print(f"Low field: {before.summary}\nDenoised:  {after.summary}")
    print(f"Picture:   {folder / FIGURE_FILE}")
