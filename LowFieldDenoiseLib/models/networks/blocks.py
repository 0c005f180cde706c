"""The residual blocks, which do nearly all of a network's arithmetic."""

from __future__ import annotations

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from .parts import EMBEDDING_SIZE, activate, same_size_convolution
from .quantised import limited, rounded, rounded_kernel

_PLANES = ((3, 3, 1), (1, 3, 3), (3, 1, 3))


class ResidualBlock(nn.Module):
    """Two convolutions, with the features between them scaled and shifted by the conditions."""

    def __init__(self, channels: int, first: tuple[int, int, int], second: tuple[int, int, int]):
        super().__init__()
        self.first = same_size_convolution(channels, channels, first)
        self.second = same_size_convolution(channels, channels, second)
        self.modulation = nn.Linear(EMBEDDING_SIZE, 2 * channels)
        nn.init.zeros_(self.modulation.weight)
        nn.init.zeros_(self.modulation.bias)

    def forward(self, features: Tensor, embedding: Tensor) -> Tensor:
        hidden = self._modulated(features, self.first.weight, embedding)
        return features + self.second(activate(hidden))

    def _modulated(self, features: Tensor, weight: Tensor, embedding: Tensor) -> Tensor:
        scale, shift = self.modulation(embedding)[:, :, None, None, None].chunk(2, dim=1)
        bias, padding = cast(Tensor, self.first.bias), self.first.padding
        if self.training or len(embedding) > 1:
            plain = functional.conv3d(features, weight, bias, padding=padding)
            return torch.addcmul(shift, plain, 1 + scale)
        # For one image, the modulation folds into the weights.
        gain = (1 + scale).flatten()
        weight = weight * gain[:, None, None, None, None]
        bias = torch.addcmul(shift.flatten(), bias, gain)
        return functional.conv3d(features, weight, bias, padding=padding)


class QuantisedBlock(ResidualBlock):
    """What its convolutions read and write fits in bytes, with a learnt gain for each channel.

    Features are rounded only in training, since floating point has no need of that noise.
    `export/staging.py` knows the block by the order of its layers.
    """

    def __init__(self, channels: int, first: tuple[int, int, int], second: tuple[int, int, int]):
        super().__init__(channels, first, second)
        self.log_gain_in = nn.Parameter(torch.zeros(channels))
        self.log_gain_out = nn.Parameter(torch.zeros(channels))

    def forward(self, features: Tensor, embedding: Tensor) -> Tensor:
        gain_in, gain_out = (
            log_gain.exp()[:, None, None, None].to(features.dtype)
            for log_gain in (self.log_gain_in, self.log_gain_out)
        )
        given = limited(features * gain_in, is_rounded=self.training)
        hidden = self._modulated(given, rounded_kernel(self.first.weight), embedding)
        hidden = activate(limited(hidden, is_rounded=self.training))
        change = functional.conv3d(
            rounded(hidden) if self.training else hidden,
            rounded_kernel(self.second.weight),
            self.second.bias,
            padding=self.second.padding,
        )
        return features + limited(change, is_rounded=self.training) * gain_out


class ResidualStack(nn.ModuleList):
    """Blocks of planar kernels in turning planes: three times the depth for the same arithmetic."""

    def __init__(self, channels: int, count: int, *, is_quantised: bool, first: int = 0) -> None:
        block = QuantisedBlock if is_quantised else ResidualBlock
        super().__init__(
            block(channels, _PLANES[2 * index % 3], _PLANES[(2 * index + 1) % 3])
            for index in range(first, first + count)
        )

    def forward(self, features: Tensor, embedding: Tensor) -> Tensor:
        for block in self:
            features = block(features, embedding)
        return features
