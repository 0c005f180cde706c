"""The shipped generator run the usual way: PyTorch in float32, under MONAI's sliding window."""

from __future__ import annotations

import sys

import safetensors.torch
import torch
from monai.inferers import sliding_window_inference

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.inference.analysis import analyse
from LowFieldDenoiseLib.models.backends.protocol import batch_of_one
from LowFieldDenoiseLib.models.description import WEIGHTS_FILE, load_model
from LowFieldDenoiseLib.models.networks import build_restorer

# The window of MONAI's 3D tutorials. The overlap is its default, a quarter.
_WINDOW = (96, 96, 96)


@torch.no_grad()
def denoise(scan: lfd.Volume) -> lfd.Volume:
    """For scans without thick slices, whose slice phase is zero."""
    model, analysed = load_model("cyclegan"), analyse(scan)
    network = build_restorer(model.kind, model.description["architecture"]).eval()
    network.load_state_dict(safetensors.torch.load(model.content(WEIGHTS_FILE)))
    image, conditions, _ = map(torch.from_numpy, batch_of_one(analysed.network_input()))
    phase = torch.zeros(1, 2, _WINDOW[2])
    result = sliding_window_inference(
        image, _WINDOW, 1, lambda window: network(window, conditions, phase)[0]
    )
    voxels = result[0, 0].numpy() * analysed.profile.brightness
    return lfd.Volume(voxels, analysed.working_grid.ijk_to_ras)


if __name__ == "__main__":
    lfd.write(denoise(lfd.read(sys.argv[1])), sys.argv[2], overwrite=True)
