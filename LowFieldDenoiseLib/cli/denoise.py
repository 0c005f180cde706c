"""Turn a low-field scan into a clean 1 mm volume."""

from __future__ import annotations

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import LowFieldDenoiseLib as lfd

from ..models.description import DEFAULT_MODEL
from .options import add_device, add_in_and_out, add_sizes
from .progress import task_progress

if TYPE_CHECKING:
    from ..batch.denoising import Denoising

logger = logging.getLogger(__name__)


def add_arguments(command: ArgumentParser) -> None:
    add_in_and_out(command)
    fusion = command.add_mutually_exclusive_group()
    fusion.add_argument(
        "--with",
        dest="others",
        nargs="+",
        action="extend",
        default=[],
        metavar="SCAN",
        help="further scans of the same head and contrast to fuse; the result lies on IN",
    )
    fusion.add_argument(
        "--sessions",
        action="store_true",
        help="one volume for each contrast of each session in the folder IN",
    )
    add = command.add_argument
    add("--model", default=DEFAULT_MODEL, help="dae (the default), cyclegan, or a model folder")
    add_device(command)
    add("--like", metavar="IMAGE", help="give the result this image's grid")
    add_sizes(command, "--resolution", "the true voxel size, where the header's is not")
    add("--removed", metavar="FILE", help="also write what was removed, on each scan's grid")
    add("--uncertainty", metavar="FILE", help="also write each voxel's expected error")
    add("--memory-mb", type=float, metavar="N", help="the network's working memory")


def run(options: Namespace) -> int:
    from .. import batch, io
    from ..batch.denoising import REMOVED, RESULT, UNCERTAINTY, Denoising

    if options.sessions and options.series is not None:
        raise lfd.LowFieldError("--sessions takes every series. Leave out --series.")
    paths = {RESULT: options.output, REMOVED: options.removed, UNCERTAINTY: options.uncertainty}
    budget = {} if options.memory_mb is None else {"memory_mb": options.memory_mb}
    denoising = Denoising(
        lfd.Denoiser(options.model, options.device, **budget),
        {kind: path for kind, path in paths.items() if path is not None},
        like=options.like,
        resolution_mm=options.resolution,
        volume_index=options.volume,
        by_session=options.sessions,
        overwrite=options.overwrite,
    )
    if options.sessions or (
        not options.others and batch.is_batch(options.input, options.output, series=options.series)
    ):
        return _run_tree(denoising, options)
    first = io.source_of(options.input, series=options.series)
    others = [io.source_of(path, takes_choices=False) for path in options.others]
    logger.info("%s", denoising.scans([first, *others]))
    return 0


def _run_tree(denoising: Denoising, options: Namespace) -> int:
    from ..batch.quality import PAGE, closing_message

    with task_progress("Denoising") as progress:
        summary = denoising.tree(options.input, progress)
    print(closing_message(summary, "volume" if options.sessions else "scan"))
    logger.info("Check the results in %s.", Path(options.output, PAGE))
    return int(bool(summary.failed))
