"""The networks, in PyTorch alone so that running one on a GPU needs nothing more."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from torch import nn

from .cyclegan import Generator
from .dae import DenoisingAutoencoder


def build_restorer(kind: str, architecture: Mapping[str, Any]) -> nn.Module:
    """A network from the fields of a NetworkInput to (restored image, expected error)."""
    return {"dae": DenoisingAutoencoder, "cyclegan": Generator}[kind](**architecture)
