from dataclasses import replace

import pytest

from LowFieldDenoiseLib.models.card import Architecture
from LowFieldDenoiseLib.models.description import load_model


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """In today's format, and with no layer at zero, so that every input has a say."""
    torch = pytest.importorskip("torch")
    from LowFieldDenoiseLib.models.export.folder import export_network
    from LowFieldDenoiseLib.models.networks import build_restorer

    folder, architecture = tmp_path_factory.mktemp("small"), Architecture("unet", 24, (1, 1, 1))
    torch.manual_seed(0)
    network = build_restorer(architecture)
    for parameter in network.parameters():
        parameter.data += 0.03 * torch.randn_like(parameter)
    card = replace(load_model("dae").description, architecture=architecture)
    export_network(network, {}, card, folder)
    return load_model(folder)
