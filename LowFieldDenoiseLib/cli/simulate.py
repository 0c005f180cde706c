"""Make a low-field scan from a high-field one."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping

import LowFieldDenoiseLib as lfd

from .. import batch
from ..volume import Volume
from .options import add_in_and_out, add_preset
from .scans import process_folder, process_scan


def add_arguments(command: ArgumentParser) -> None:
    add_in_and_out(command)
    add_preset(command)
    add = command.add_argument
    add("--snr", type=float, metavar="X", help="the head's mean over the noise's deviation")
    add(
        "--spacing",
        type=float,
        nargs=3,
        metavar=("X", "Y", "Z"),
        help="voxel size in mm: left-right, back-front, foot-head",
    )


def run(options: Namespace) -> int:
    from ..simulation import choose_preset

    preset = choose_preset(options.preset, snr=options.snr, spacing_mm=options.spacing)

    def process(scan: Volume) -> Mapping[str, Volume]:
        return {"result": lfd.simulate(scan, preset=preset, seed=options.seed)}

    outputs = {"result": options.output}
    if batch.is_batch(options.input, options.output, series=options.series):
        return process_folder(options, outputs, process)
    process_scan(options, outputs, process, [])
    return 0
