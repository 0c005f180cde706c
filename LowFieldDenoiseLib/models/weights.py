"""A model's weights in PyTorch, from any format."""

from __future__ import annotations

from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor, nn

from .description import COMPANIONS_FILE, DESCRIPTION_FILE, WEIGHTS_FILE, Model, damaged
from .networks import build_restorer
from .networks.parts import Conditioning, Stem

_FIRST_LAYER = "embedding.hidden.weight"
_FORMAT_1_CONDITIONS = 5


def load_network(model: Model) -> nn.Module:
    """The restoring network, on the CPU and in eval mode."""
    weights = _load(model, WEIGHTS_FILE)
    try:
        network = build_restorer(model.description.architecture)
        network.load_state_dict(weights)
    except (RuntimeError, IndexError) as error:
        raise damaged(model.folder, f"{DESCRIPTION_FILE} does not fit the weights") from error
    return network.eval()


def load_companions(model: Model) -> dict[str, Tensor]:
    """The weights of the networks that trained beside it, if any, as their objective names them."""
    stored = _load(model, COMPANIONS_FILE) if model.has(COMPANIONS_FILE) else {}
    return {name: value.float() for name, value in stored.items()}


def migrate_weights(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Brings each network of format 1 in a state dict, under any prefix, to today's layers.

    It was given the noise twice, so those two columns become one. The layers that it lacks get
    seeded initial values, with which they put out zero.
    """
    migrated = dict(weights)
    for name, value in weights.items():
        if name.endswith(_FIRST_LAYER) and value.shape[1] == _FORMAT_1_CONDITIONS:
            prefix = name.removesuffix(_FIRST_LAYER)
            noise = value[:, :2].float().sum(dim=1, keepdim=True)
            migrated[name] = torch.cat([noise, value[:, 2:].float()], dim=1)
            channels = len(weights[f"{prefix}stem.image.weight"])
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)
                fresh = nn.ModuleDict({"embedding": Conditioning(), "stem": Stem(channels)})
            migrated = fresh.state_dict(prefix=prefix) | migrated
    return migrated


def _load(model: Model, file_name: str) -> dict[str, Tensor]:
    return migrate_weights(safetensors.torch.load(model.content(file_name)))
