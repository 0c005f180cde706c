"""How near the hardware's limits the product runs: arithmetic, memory, start-up and training.

python benchmarks/limits.py HIGH_FIELD_HEAD
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from corpus import print_table
from timing import COMMAND_LINE, best_seconds, run_python, timed_process
from torch.utils.flop_counter import FlopCounterMode

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.head import as_reference
from LowFieldDenoiseLib.models.backends.onnx_backend import onnx_backend
from LowFieldDenoiseLib.models.backends.torch_backend import as_tensors
from LowFieldDenoiseLib.models.description import load_model, shipped_models
from LowFieldDenoiseLib.models.inputs import NetworkInput
from LowFieldDenoiseLib.models.networks import build_restorer
from LowFieldDenoiseLib.resampling import resample
from LowFieldDenoiseLib.training import TrainingProgress

Rows = Iterator[tuple[str, str]]

_TRAINING_STEPS = 14
_WARM_UP_STEPS = 4


@torch.no_grad()
def best_convolution_rate() -> float:
    """In FLOP/s: the quickest of several wide float32 convolutions, in oneDNN's own layout."""
    from torch.utils.mkldnn import to_mkldnn

    rates = []
    for channels, shape in ((64, (24, 48, 48)), (128, (16, 28, 28)), (256, (8, 28, 28))):
        layer = to_mkldnn(torch.nn.Conv3d(channels, channels, 3).eval())
        features = torch.randn(2, channels, *shape).to_mkldnn()
        operations = 2 * 27 * channels * layer(features).numel()
        rates.append(operations / best_seconds(partial(layer, features), repeats=4))
    return max(rates)


def arithmetic(head: lfd.Volume) -> Rows:
    best = best_convolution_rate()
    yield "Best convolution rate", f"{best / 1e9:.0f} GFLOP/s"
    image = head.voxels[tuple(slice(size // 4 * 4) for size in head.voxels.shape)]
    given = NetworkInput.of_clean(np.ascontiguousarray(image / image.mean()))
    for model in map(load_model, shipped_models()):
        network = build_restorer(model.description.architecture).to("meta")
        with FlopCounterMode(display=False) as counter:
            network(**as_tensors(given, "meta"))
        run = partial(onnx_backend(model).run, given, lambda _: None)
        rate = counter.get_total_flops() / best_seconds(run)
        yield f"The network's share of it, `{model.name}`", f"{rate / best:.0%}"


def memory(head: lfd.Volume, folder: Path) -> Rows:
    # Stretched until no air is left to skip.
    inner = head.cropped([slice(size // 5, -size // 5) for size in head.voxels.shape])
    cube = lfd.Volume(resample(inner, inner.grid.resized([256] * 3)).voxels, np.eye(4))
    lfd.write(lfd.simulate(cube), folder / "cube.nii.gz")
    peak = run_python(*COMMAND_LINE, "denoise", folder / "cube.nii.gz", folder / "out.nii.gz")
    yield "Peak memory, denoising a full 256 mm cube", f"{peak:.2f} GB"


def start_up() -> Rows:
    yield "`--help`", f"{timed_process([*COMMAND_LINE, '--help'])[0]:.2f} s"
    statement = "import LowFieldDenoiseLib"
    yield f"`{statement}`", f"{timed_process(['-c', statement])[0]:.2f} s"


def training(head: lfd.Volume, folder: Path) -> Rows:
    for name in "abc":
        lfd.write(head, folder / "high" / f"{name}.nii")
    for kind in shipped_models():
        reports: list[TrainingProgress] = []
        lfd.train(
            kind,
            high_field=folder / "high",
            out=folder / kind,
            init=kind,
            steps=_TRAINING_STEPS,
            learning_rate=1e-4,
            progress=reports.append,
        )
        # The time left is the time so far, scaled by the steps left.
        spent = [each.seconds_left * each.fraction / (1 - each.fraction) for each in reports[:-1]]
        waiting = np.mean([each.waiting_share for each in reports[_WARM_UP_STEPS:]])
        step = np.diff(spent[_WARM_UP_STEPS:]).mean()
        yield f"A training step, `{kind}`", f"{step:.2f} s, {waiting:.1%} of it waiting for data"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("head", type=Path)
    head = as_reference(lfd.read(parser.parse_args().head))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [*arithmetic(head), *memory(head, folder), *start_up(), *training(head, folder)]
    print_table("Limits", ["Measure", "Result"], rows)


if __name__ == "__main__":
    main()
