"""Score an image against a reference with PSNR and SSIM."""

from __future__ import annotations

import json
import logging
from argparse import ArgumentParser, Namespace

import LowFieldDenoiseLib as lfd

from .. import io
from .options import add_overwrite

logger = logging.getLogger(__name__)


def add_arguments(command: ArgumentParser) -> None:
    add = command.add_argument
    add("image", metavar="IMAGE")
    add("reference", metavar="REFERENCE")
    add("--json", action="store_true", help="print one JSON object")
    add("--align", action="store_true", help="first align rigidly and match brightness")
    add("--difference", metavar="FILE", help="write the image minus the reference")
    add("--figure", metavar="FILE", help="write a picture of three planes")
    add_overwrite(command)


def run(options: Namespace) -> None:
    inputs = [options.reference, options.image]
    if options.difference:
        io.check_destination(options.difference, overwrite=options.overwrite, inputs=inputs)
    if options.figure:
        io.check_place(options.figure, overwrite=options.overwrite, inputs=inputs)
    scores = lfd.compare(io.read(options.image), io.read(options.reference), align=options.align)
    with io.atomic.together():
        if options.figure:
            scores.save_figure(options.figure, overwrite=options.overwrite)
        if options.difference:
            io.write(scores.difference, options.difference, overwrite=options.overwrite)
    if scores.coverage < 0.99:
        logger.info(
            "The image covers %.0f%% of the head; only that is scored.", 100 * scores.coverage
        )
    values = {"psnr": scores.psnr, "ssim": scores.ssim, "coverage": scores.coverage}
    print(json.dumps(values) if options.json else scores.summary)
