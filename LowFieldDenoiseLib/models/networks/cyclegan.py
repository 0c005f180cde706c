"""The Cycle-GAN's generator: 13 layers, 9 of them residual blocks, and no skip connections."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ...resampling import cosine_basis
from ..card import Architecture
from .blocks import ResidualStack
from .parts import (
    INPUT_GAIN,
    INPUT_OFFSET,
    Conditioning,
    ErrorHead,
    Stem,
    pixel_shuffle,
    same_size_convolution,
)


class Generator(nn.Module):
    """With a channel for each voxel of its bottleneck's cells, it starts as the exact identity."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        channels, (blocks,) = architecture.channels, architecture.blocks
        step = architecture.bottleneck_mm // 2
        outer = max(channels // 3 if step > 1 else 3 * channels // 4, 8)
        self.embedding = Conditioning()
        self.stem = Stem(outer)
        self.down = nn.Conv3d(outer, channels, step, stride=step)
        self.bottleneck = ResidualStack(channels, blocks, is_quantised=architecture.is_quantised)
        self.up = (nn.ConvTranspose3d if step > 1 else nn.Conv3d)(channels, outer, step, step)
        self.output = same_size_convolution(outer, 8, (3, 3, 3))
        self.error = ErrorHead(outer)
        self.bytes_per_voxel = 4 * (4 * max(outer, channels // step**3) // 8 + 4)
        self._start_as_identity(step)

    def forward(
        self,
        image: Tensor,
        slice_phase: Tensor,
        coverage: Tensor,
        voxel_size: Tensor,
        other_scans: Tensor,
        noise: Tensor,
        texture: Tensor,
    ) -> tuple[Tensor, Tensor]:
        embedding, typical_error = self.embedding(voxel_size, other_scans, noise, texture)
        encoded = self.down(self.stem(image, slice_phase, coverage))
        features = self.up(self.bottleneck(encoded, embedding))
        restored = pixel_shuffle(self.output(features).float() / INPUT_GAIN + INPUT_OFFSET)
        return restored, self.error(features, typical_error)

    def outer_layers(self) -> list[nn.Module]:
        return [self.stem.image, self.down, self.up, self.output]

    @torch.no_grad()
    def _start_as_identity(self, step: int) -> None:
        """With no skip connection, learning merely to copy would otherwise take most of a run.

        The encoder starts as the cosine transform of each cell's voxels, lowest frequencies first,
        and the decoder as its inverse.
        """
        side = 2 * step
        basis = torch.tensor(cosine_basis(side, side), dtype=torch.float32)
        cubes = torch.einsum("ui,vj,wk->uvwijk", basis, basis, basis).reshape(-1, *[step, 2] * 3)
        frequency = torch.cartesian_prod(*[torch.arange(side)] * 3).square().sum(dim=1)
        cubes = cubes[frequency.argsort(stable=True)][: self.down.out_channels]
        transform = cubes.permute(0, 2, 4, 6, 1, 3, 5).flatten(1, 3)
        count, corners = len(transform), torch.eye(8)
        self.stem.image.weight[:8] = 0
        self.stem.image.weight[:8, 0, 1:3, 1:3, 1:3] = corners.reshape(8, 2, 2, 2)
        self.stem.slice_phase.weight[:8] = 0
        self.down.weight[:count] = 0
        self.down.weight[:count, :8] = transform
        inverse = self.up.weight if step > 1 else self.up.weight.transpose(0, 1)
        inverse[:, :8] = 0
        inverse[:count, :8] = transform
        self.output.weight[:] = 0
        self.output.weight[:, :8, 1, 1, 1] = corners
        for name, parameter in self.named_parameters():
            is_outer_bias = name in ("stem.image.bias", "down.bias", "up.bias", "output.bias")
            if is_outer_bias or ".second." in name:
                parameter.zero_()
