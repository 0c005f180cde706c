from dataclasses import replace

import pytest
import torch

from LowFieldDenoiseLib.models.backends.torch_backend import as_tensors
from LowFieldDenoiseLib.models.card import Architecture
from LowFieldDenoiseLib.models.example import random_input
from LowFieldDenoiseLib.models.networks import build_restorer
from LowFieldDenoiseLib.training.run.calibration import copy_into_quantised


@pytest.mark.parametrize("gain", [0.05, 1, 30])
def test_a_network_gives_nearly_the_same_in_bytes_however_large_its_features(gain):
    torch.manual_seed(0)
    architecture = Architecture("unet", 16, (1, 2, 1))
    source = build_restorer(architecture)
    for parameter in source.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    source.stem.image.weight.data *= gain
    target = build_restorer(replace(architecture, is_quantised=True))
    given = as_tensors(random_input((16, 20, 24)))
    copy_into_quantised(source, target, [given])
    known, rounded = (each.train()(**given)[0] - given["image"] for each in (source, target))
    assert (rounded - known).std() < 0.02 * known.std()
