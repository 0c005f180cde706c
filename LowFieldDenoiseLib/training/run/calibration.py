"""Starting a quantised network from one that was trained in floating point."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn

from ...models.integers import FEATURE_STEP, ZERO_BYTE
from ...models.networks.blocks import QuantisedBlock, ResidualBlock
from ...models.networks.parts import LEAK
from ..examples.batches import Tensors

# A channel that is silent on a few scans may not be on others.
_LEAST_SHARE_OF_USUAL_RANGE = 0.2


@torch.no_grad()
def copy_into_quantised(source: nn.Module, target: nn.Module, inputs: Iterable[Tensors]) -> None:
    """Each channel is scaled so that its usual peak fills a byte, and then scaled back."""
    target.load_state_dict(source.state_dict(), strict=False)
    for name, peaks in _peaks(source, inputs).items():
        ranges = torch.stack(peaks).mean(dim=0)
        least = _LEAST_SHARE_OF_USUAL_RANGE * ranges.mean(dim=1, keepdim=True)
        gains = ZERO_BYTE * FEATURE_STEP / ranges.maximum(least).clamp(min=FEATURE_STEP)
        _rescale(cast(QuantisedBlock, target.get_submodule(name)), *gains)


def _peaks(network: nn.Module, inputs: Iterable[Tensors]) -> dict[str, list[Tensor]]:
    """For each block and batch, by channel: of what it reads, holds and adds."""
    peaks, seen = defaultdict(list), {}
    blocks = {n: each for n, each in network.named_modules() if isinstance(each, ResidualBlock)}
    hooks = [
        layer.register_forward_hook(lambda layer, given, made: seen.update({layer: (given, made)}))
        for block in blocks.values()
        for layer in (block, block.second)
    ]
    for batch in inputs:
        network(**batch)
        for name, block in blocks.items():
            (read, _), ((activated,), added) = seen[block][0], seen[block.second]
            held = activated.minimum(activated / LEAK)
            peaks[name].append(torch.stack([read, held, added]).abs().amax(dim=(1, 3, 4, 5)))
    for hook in hooks:
        hook.remove()
    return peaks


def _rescale(block: QuantisedBlock, read: Tensor, held: Tensor, added: Tensor) -> None:
    for layer, before, after in ((block.first, read, held), (block.second, held, added)):
        layer.weight *= (after[:, None] / before)[:, :, None, None, None]
        cast(Tensor, layer.bias).mul_(after)
    # The second half of the modulation shifts the hidden features.
    block.modulation.weight[len(held) :] *= held[:, None]
    block.modulation.bias[len(held) :] *= held
    block.log_gain_in.copy_(read.log())
    block.log_gain_out.copy_(-added.log())
