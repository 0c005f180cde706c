"""Whole processes, .nii.gz to .nii.gz, side by side on an otherwise idle Linux machine.

    python benchmarks/speed.py HIGH_FIELD_HEAD [--peer bm4d dipy] [--plot FILE]

The head is first put through the `paper` condition. The plot takes its PSNR from quality.py.
"""

from __future__ import annotations

import argparse
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from corpus import BRAINS, HEADS, print_table
from matplotlib.figure import Figure
from peers import PEERS
from quality import load_results
from timing import COMMAND_LINE, timed_process

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.head import as_reference
from LowFieldDenoiseLib.models.description import shipped_models

STOCK = "stock"
NAMES = {
    "dae": "DAE",
    "cyclegan": "Cycle-GAN",
    STOCK: "Cycle-GAN, stock pipeline",
    "sinc": "Sinc interpolation",
    "diffusion": "Anisotropic diffusion",
    "dipy": "DIPY non-local means",
    "ants": "ANTs DenoiseImage",
    "bm4d": "BM4D",
}


def quality_against_time(seconds: Mapping[str, float]) -> Figure:
    results = load_results()
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for method, time in seconds.items():
        scored = "cyclegan" if method == STOCK else method
        psnr = np.mean([results[scan, "paper", scored]["psnr"] for scan in HEADS + BRAINS])
        colour = "#c4451c" if method in shipped_models() else "#4d5668"
        axes.plot(time, psnr, "o", color=colour)
        axes.annotate(
            NAMES[method],
            (time, psnr),
            (0, 7),
            textcoords="offset points",
            ha="center",
            color=colour,
        )
    axes.set(xscale="log", xlabel="Seconds for a head, file to file", ylabel="PSNR on paper, dB")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.14)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("head", type=Path)
    parser.add_argument("--peer", nargs="*", choices=[*PEERS, STOCK], default=[*PEERS, STOCK])
    parser.add_argument("--plot", type=Path, help="where to draw quality against time")
    options = parser.parse_args()
    high = as_reference(lfd.read(options.head))
    low, here = lfd.simulate(high), Path(__file__).parent
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "scan.nii.gz"), Path(folder, "result.nii.gz")
        lfd.write(low, files[0])
        denoise = [*COMMAND_LINE, "denoise", *files, "--device", "cpu", "--overwrite"]
        commands = {model: [*denoise, "--model", model] for model in shipped_models()}
        for peer in options.peer:
            commands[peer] = (
                [here / "stock_cyclegan.py", *files]
                if peer == STOCK
                else [here / "peers.py", peer, *files, low.metadata["noise_sigma"]]
            )
        times = {name: timed_process(arguments, 5) for name, arguments in commands.items()}
    print_table(
        f"{low.voxels.shape} voxels to {high.voxels.shape}, on {os.cpu_count()} cores",
        ["Method", "Seconds", "Times the DAE's", "Peak memory, GB"],
        (
            [NAMES[name], f"{seconds:.2f}", f"{seconds / times['dae'][0]:.2f}", f"{memory:.2f}"]
            for name, (seconds, memory) in sorted(times.items(), key=lambda item: item[1])
        ),
    )
    if options.plot:
        seconds = {name: seconds for name, (seconds, _) in times.items()}
        quality_against_time(seconds).savefig(options.plot, dpi=110)


if __name__ == "__main__":
    main()
