"""Turn a low-field scan into a clean 1 mm volume."""

from __future__ import annotations

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping

import LowFieldDenoiseLib as lfd

from .. import batch, io
from ..volume import Volume
from .options import add_device, add_in_and_out
from .scans import process_folder, process_scan

logger = logging.getLogger(__name__)


def add_arguments(command: ArgumentParser) -> None:
    add_in_and_out(command)
    add = command.add_argument
    add("--model", default="dae", help="dae (the default), cyclegan, or a model folder")
    add_device(command)
    add("--like", metavar="IMAGE", help="give the result this image's grid")
    add("--removed", metavar="FILE", help="also write what was removed, on the input's grid")
    add("--uncertainty", metavar="FILE", help="also write each voxel's expected error")
    add("--memory-mb", type=float, metavar="N", help="the network's working memory")


def run(options: Namespace) -> int:
    paths = {
        "result": options.output,
        "removed": options.removed,
        "uncertainty": options.uncertainty,
    }
    outputs = {name: path for name, path in paths.items() if path is not None}
    like = None if options.like is None else io.read_grid(options.like)
    budget = {} if options.memory_mb is None else {"memory_mb": options.memory_mb}
    denoiser = lfd.Denoiser(options.model, options.device, **budget)
    restorations: list[lfd.Restoration] = []

    def process(scan: Volume) -> Mapping[str, Volume]:
        restorations[:] = [denoiser.restore(scan, like=like)]
        return {name: getattr(restorations[0], name) for name in outputs}

    other_inputs = [] if options.like is None else [options.like]
    if batch.is_batch(options.input, options.output, series=options.series):
        return process_folder(options, outputs, process)
    process_scan(options, outputs, process, other_inputs)
    done = restorations[0]
    logger.info(
        "Denoised on %s. Estimated resolution %s mm; estimated SNR %.0f before and %.0f after.",
        done.device,
        " x ".join(f"{size:.1f}" for size in done.resolution_mm),
        done.snr_before,
        done.snr_after,
    )
    return 0
