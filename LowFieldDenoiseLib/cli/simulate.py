"""Make a low-field scan from a high-field one."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from .options import add_in_and_out, add_preset, add_sizes
from .progress import task_progress


def add_arguments(command: ArgumentParser) -> None:
    add_in_and_out(command)
    add_preset(command)
    command.add_argument(
        "--snr", type=float, metavar="X", help="the head's mean over the noise's deviation"
    )
    add_sizes(command, "--spacing", "the voxel size")


def run(options: Namespace) -> int:
    from .. import batch, io
    from ..batch.simulating import Simulating
    from ..simulation import choose_preset

    simulating = Simulating(
        choose_preset(options.preset, snr=options.snr, spacing_mm=options.spacing),
        seed=options.seed,
        planes=options.planes,
        volume_index=options.volume,
        overwrite=options.overwrite,
    )
    if not batch.is_batch(options.input, options.output, series=options.series):
        simulating.scan(io.source_of(options.input, series=options.series), options.output)
        return 0
    with task_progress("Simulating") as progress:
        summary = simulating.tree(options.input, options.output, progress)
    print(summary)
    return int(bool(summary.failed))
