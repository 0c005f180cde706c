"""Layers that the DAE and the Cycle-GAN's generators share.

Nothing here normalises by an image's own statistics, so a tile gives the same values as the whole.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..inputs import COVERAGE_CHANNELS, TEXTURE_BANDS

INPUT_GAIN = 4
INPUT_OFFSET = 0.7
EMBEDDING_SIZE = 32
LEAK = 0.1

_HINT_FEATURES = 64


def activate(features: Tensor) -> Tensor:
    """Leaky, since plain ReLU loses whole blocks to dead units at useful learning rates."""
    return functional.leaky_relu(features, LEAK)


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


class Conditioning(nn.Module):
    """From what is known or hinted of a scan to an embedding, and the size of its errors."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(4, EMBEDDING_SIZE)
        self.hints = nn.Sequential(
            nn.Linear(4 + TEXTURE_BANDS + COVERAGE_CHANNELS, _HINT_FEATURES),
            nn.SiLU(),
            nn.Linear(_HINT_FEATURES, _HINT_FEATURES),
            nn.SiLU(),
        )
        self.from_hints = nn.Linear(_HINT_FEATURES, EMBEDDING_SIZE + 1)
        nn.init.zeros_(self.from_hints.weight)
        nn.init.zeros_(self.from_hints.bias)

    def forward(
        self, voxel_size: Tensor, other_scans: Tensor, noise: Tensor, texture: Tensor
    ) -> tuple[Tensor, Tensor]:
        plain = torch.cat([(noise + 0.02).log() + 2.1, 2 * voxel_size.log() - 1], dim=1)
        hints = torch.cat([plain, (texture + 0.002).log() + 3.5, other_scans], dim=1)
        shift, further_error = self.from_hints(self.hints(hints)).split(EMBEDDING_SIZE, dim=1)
        blur = 0.05 * voxel_size.log().sum(dim=1, keepdim=True)
        error = (noise.square() + blur.square() + 1e-8).sqrt() + 0.05 * further_error
        typical_error = error.abs().clamp(min=1e-4)[:, :, None, None, None]
        return functional.silu(self.hidden(plain) + shift), typical_error


class Stem(nn.Module):
    """Halves the grid, and tells the features where the slices lie and what else measured them."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.image = nn.Conv3d(1, channels, 4, stride=2, padding=1)
        self.slice_phase = nn.Conv1d(2, channels, 2, stride=2, bias=False)
        self.coverage = nn.Conv3d(COVERAGE_CHANNELS, channels, 1, bias=False)
        nn.init.zeros_(self.coverage.weight)
        with torch.no_grad():
            # Edges and noise are faint beside the mean, so the filters start nearly blind to it.
            self.image.weight -= 0.8 * self.image.weight.mean(dim=(2, 3, 4), keepdim=True)
            self.slice_phase.weight *= 0.3

    def forward(self, image: Tensor, slice_phase: Tensor, coverage: Tensor) -> Tensor:
        return (
            self.image(INPUT_GAIN * (image - INPUT_OFFSET))
            + self.coverage(coverage)
            + self.slice_phase(slice_phase)[:, :, None, None, :]
        )


class ErrorHead(nn.Module):
    """Predicts each voxel's error as one standard deviation."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.hidden = nn.Conv3d(channels, 16, 1)
        self.output = nn.Conv3d(16, 8, 1)

    def forward(self, features: Tensor, typical_error: Tensor) -> Tensor:
        log_ratio = self.output(activate(self.hidden(features))).clamp(-5, 3)
        return pixel_shuffle(log_ratio.exp() * (typical_error / 2))
