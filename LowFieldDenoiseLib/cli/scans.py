"""Processing one scan, or a folder of them."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Mapping

from .. import batch, io
from ..volume import Volume
from .progress import progress_bar


def process_scan(
    options: Namespace,
    outputs: Mapping[str, str],
    process: Callable[[Volume], Mapping[str, Volume]],
    other_inputs: list[str],
) -> None:
    for path in outputs.values():
        io.check_destination(
            path, overwrite=options.overwrite, inputs=[options.input, *other_inputs]
        )
    volumes = process(io.read(options.input, series=options.series, volume_index=options.volume))
    with io.atomic.together():
        for name, path in outputs.items():
            io.write(volumes[name], path, overwrite=options.overwrite)


def process_folder(
    options: Namespace,
    outputs: Mapping[str, str],
    process: Callable[[Volume], Mapping[str, Volume]],
) -> int:
    with progress_bar("Scans") as show:

        def report(done: int, total: int, outcome: batch.Outcome) -> None:
            show(done / total, f"{done} of {total}")

        summary = batch.process_folder(
            options.input,
            outputs,
            process,
            overwrite=options.overwrite,
            volume_index=options.volume,
            progress=report,
        )
    print(summary)
    return int(bool(summary.failed))
