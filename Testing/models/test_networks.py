import numpy as np
import pytest

from LowFieldDenoiseLib.models.backends.protocol import no_progress
from LowFieldDenoiseLib.models.backends.torch_backend import TorchBackend
from LowFieldDenoiseLib.models.card import Architecture
from LowFieldDenoiseLib.models.example import example_input
from LowFieldDenoiseLib.models.networks import build_restorer


@pytest.mark.parametrize(("channels", "bottleneck_mm"), [(8, 2), (32, 2), (64, 4)])
def test_a_new_generator_is_the_identity(channels, bottleneck_mm):
    generator = build_restorer(Architecture("resnet", channels, (9,), False, bottleneck_mm))
    given = example_input(4)
    restored, _ = TorchBackend(generator.eval(), "cpu").run(given, no_progress)
    np.testing.assert_allclose(restored, given.image, atol=1e-5)
