"""The shipped generator run the usual way: PyTorch in float32, under MONAI's sliding window."""

from __future__ import annotations

import sys

import torch
from monai.inferers import sliding_window_inference

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.inference.least_squares import Measurement
from LowFieldDenoiseLib.inference.preparation import prepare
from LowFieldDenoiseLib.models.backends.torch_backend import as_tensors
from LowFieldDenoiseLib.models.description import load_model
from LowFieldDenoiseLib.models.weights import load_network

# The window of MONAI's 3D tutorials. The overlap is its default, a quarter.
_WINDOW = (96, 96, 96)


@torch.no_grad()
def denoise(scan: lfd.Volume) -> lfd.Volume:
    """For scans without thick slices, whose slice phase is zero."""
    network, prepared = load_network(load_model("cyclegan")), prepare([Measurement(scan)])
    inputs = as_tensors(prepared.given.cropped(tuple(map(slice, _WINDOW))), "cpu")
    image = torch.from_numpy(prepared.given.image)[None, None]
    result = sliding_window_inference(
        image, _WINDOW, 1, lambda window: network(**inputs | {"image": window})[0]
    )
    return lfd.Volume(result[0, 0].numpy() * prepared.levels.brightness, prepared.grid.ijk_to_ras)


if __name__ == "__main__":
    lfd.write(denoise(lfd.read(sys.argv[1])), sys.argv[2], overwrite=True)
