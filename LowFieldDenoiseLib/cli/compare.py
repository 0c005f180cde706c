"""Score images against a reference, or folders of them against a folder of references."""

from __future__ import annotations

import json
import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

import LowFieldDenoiseLib as lfd

from ..errors import LowFieldError
from .options import add_overwrite
from .progress import progress_bar

logger = logging.getLogger(__name__)


def add_arguments(command: ArgumentParser) -> None:
    add = command.add_argument
    add("images", nargs="+", metavar="IMAGE", help="an image or a folder, for each method")
    add("reference", metavar="REFERENCE", help="an image, or a folder matched by subject")
    add("--out", metavar="FOLDER", help="compare folders, and write scores.csv and report.html")
    add("--mask", metavar="MASK", help="score here, not in the head; an image or a folder")
    add("--align", action="store_true", help="first align rigidly and match brightness")
    add("--json", action="store_true", help="print a JSON object for each image")
    add("--difference", metavar="FILE", help="write the image minus the reference")
    add("--figure", metavar="FILE", help="write a picture of three planes")
    add_overwrite(command)


def run(options: Namespace) -> int:
    return _compare_folders(options) if options.out else _compare_images(options)


def _compare_folders(options: Namespace) -> int:
    for name in ("json", "difference", "figure"):
        if getattr(options, name):
            raise LowFieldError(f"--{name} is for single images, not --out. Leave one of them out.")
    with progress_bar("Comparing") as show:
        study = lfd.compare_folders(
            options.images,
            options.reference,
            out=options.out,
            align=options.align,
            mask=options.mask,
            overwrite=options.overwrite,
            progress=show,
        )
    print(study)
    return int(bool(study.failures))


def _compare_images(options: Namespace) -> int:
    from .. import io
    from ..evaluation.comparison import distinct, save_comparisons

    inputs = [*options.images, options.reference, *filter(None, [options.mask])]
    for folder in filter(Path.is_dir, map(Path, inputs)):
        if [scan.series is not None for scan in io.find_scans(folder)] not in ([], [True]):
            raise LowFieldError(f"{folder} is a folder of scans. Add --out FOLDER to score them.")
    if options.difference:
        if len(options.images) > 1:
            raise LowFieldError("--difference is for one image. Give one, or use --figure.")
        io.check_destination(options.difference, overwrite=options.overwrite, inputs=inputs)
    if options.figure:
        io.check_place(options.figure, overwrite=options.overwrite, inputs=inputs)
    comparisons = lfd.compare_all(
        options.images, options.reference, align=options.align, mask=options.mask
    )
    names = distinct([each.image.metadata["name"] for each in comparisons])
    named = dict(zip(names, comparisons, strict=True))
    with io.atomic.together():
        if options.figure:
            save_comparisons(named, options.figure, overwrite=options.overwrite)
        if options.difference:
            io.write(comparisons[0].difference, options.difference, overwrite=options.overwrite)
    if (coverage := comparisons[0].coverage) < 0.99:
        region = "mask" if options.mask else "head"
        logger.info("Only %.0f%% of the %s is covered, and scored.", 100 * coverage, region)
    for name, each in named.items():
        label = f"{name}: " if len(named) > 1 else ""
        if each.mismatch:
            advice = "" if options.align else " Try --align."
            logger.warning("%s%s%s", label, each.mismatch, advice)
        values = {"psnr": each.psnr, "ssim": each.ssim, "coverage": each.coverage}
        print(json.dumps(values) if options.json else label + each.summary)
    return 0
