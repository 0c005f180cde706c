"""The networks, in PyTorch alone so that running one on a GPU needs nothing more."""

from __future__ import annotations

from torch import nn

from ..card import Architecture
from .cyclegan import Generator
from .dae import DenoisingAutoencoder


def build_restorer(architecture: Architecture) -> nn.Module:
    """A network from the fields of a NetworkInput to (restored image, expected error)."""
    network = {"unet": DenoisingAutoencoder, "resnet": Generator}[architecture.network]
    return network(architecture)
