"""Layers that the DAE and the Cycle-GAN's generators share.

Nothing here normalises by an image's own statistics, so a tile gives the same values as the whole.
"""

from __future__ import annotations

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

INPUT_GAIN = 4
INPUT_OFFSET = 0.7

_EMBEDDING_SIZE = 32
_LEAK = 0.1
_PLANES = ((3, 3, 1), (1, 3, 3), (3, 1, 3))


def activate(features: Tensor) -> Tensor:
    """Leaky, since plain ReLU loses whole blocks to dead units at useful learning rates."""
    return functional.leaky_relu(features, _LEAK)


def same_size_convolution(inputs: int, outputs: int, kernel: tuple[int, int, int]) -> nn.Conv3d:
    first, second, third = (size // 2 for size in kernel)
    return nn.Conv3d(inputs, outputs, kernel, padding=(first, second, third))


def pixel_shuffle(features: Tensor) -> Tensor:
    """Spreads each eight channels over a 2 x 2 x 2 block of voxels."""
    batch, channels, first, second, third = features.shape
    blocks = features.reshape(batch, channels // 8, 2, 2, 2, first, second, third)
    return blocks.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(
        batch, channels // 8, 2 * first, 2 * second, 2 * third
    )


def typical_error(conditions: Tensor) -> Tensor:
    """Roughly how far an input lies from the truth. Zero for a clean scan at full resolution."""
    blur = 0.05 * conditions[:, 2:].log().sum(dim=1)
    return (conditions[:, 0].square() + blur.square() + 1e-8).sqrt().reshape(-1, 1, 1, 1, 1)


class ConditionEmbedding(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(5, _EMBEDDING_SIZE)

    def forward(self, conditions: Tensor) -> Tensor:
        noise = (conditions[:, :2] + 0.02).log() + 2.1
        voxel_size = 2 * conditions[:, 2:].log() - 1
        return functional.silu(self.hidden(torch.cat([noise, voxel_size], dim=1)))


class ResidualBlock(nn.Module):
    """Two convolutions, with the features between them scaled and shifted by the conditions."""

    def __init__(self, channels: int, first: tuple[int, int, int], second: tuple[int, int, int]):
        super().__init__()
        self.first = same_size_convolution(channels, channels, first)
        self.second = same_size_convolution(channels, channels, second)
        self.modulation = nn.Linear(_EMBEDDING_SIZE, 2 * channels)
        nn.init.zeros_(self.modulation.weight)
        nn.init.zeros_(self.modulation.bias)

    def forward(self, features: Tensor, embedding: Tensor) -> Tensor:
        scale, shift = self.modulation(embedding)[:, :, None, None, None].chunk(2, dim=1)
        if self.training:
            hidden = torch.addcmul(shift, self.first(features), 1 + scale)
        else:
            # Inference sees one image at a time, so the modulation folds into the weights.
            gain = (1 + scale).flatten()
            weight = self.first.weight * gain[:, None, None, None, None]
            bias = torch.addcmul(shift.flatten(), cast(Tensor, self.first.bias), gain)
            hidden = functional.conv3d(features, weight, bias, padding=self.first.padding)
        return features + self.second(activate(hidden))


class ResidualStack(nn.ModuleList):
    """Blocks of planar kernels in turning planes: three times the depth for the same arithmetic."""

    def __init__(self, channels: int, count: int, *, first: int = 0) -> None:
        super().__init__(
            ResidualBlock(channels, _PLANES[2 * index % 3], _PLANES[(2 * index + 1) % 3])
            for index in range(first, first + count)
        )

    def forward(self, features: Tensor, embedding: Tensor) -> Tensor:
        for block in self:
            features = block(features, embedding)
        return features


class Stem(nn.Module):
    """Halves the grid, and tells the features where the slices lie."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.image = nn.Conv3d(1, channels, 4, stride=2, padding=1)
        self.slice_phase = nn.Conv1d(2, channels, 2, stride=2, bias=False)
        with torch.no_grad():
            # Edges and noise are faint beside the mean, so the filters start nearly blind to it.
            self.image.weight -= 0.8 * self.image.weight.mean(dim=(2, 3, 4), keepdim=True)
            self.slice_phase.weight *= 0.3

    def forward(self, image: Tensor, slice_phase: Tensor) -> Tensor:
        return (
            self.image(INPUT_GAIN * (image - INPUT_OFFSET))
            + self.slice_phase(slice_phase)[:, :, None, None, :]
        )


class ErrorHead(nn.Module):
    """Predicts each voxel's error as one standard deviation."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.hidden = nn.Conv3d(channels, 16, 1)
        self.output = nn.Conv3d(16, 8, 1)

    def forward(self, features: Tensor, conditions: Tensor) -> Tensor:
        log_ratio = self.output(activate(self.hidden(features))).clamp(-5, 3)
        return pixel_shuffle(log_ratio.exp() * (typical_error(conditions) / 2))
