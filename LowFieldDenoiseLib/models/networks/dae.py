"""The denoising autoencoder: a residual U-Net that corrects a sinc-interpolated scan."""

from __future__ import annotations

from functools import partial

from torch import Tensor, nn

from ..card import Architecture
from .blocks import ResidualStack
from .parts import (
    Conditioning,
    ErrorHead,
    Stem,
    pixel_shuffle,
    same_size_convolution,
)


class DenoisingAutoencoder(nn.Module):
    """Works at half and at a quarter of the image's resolution, where convolutions are cheap."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        channels, blocks = architecture.channels, architecture.blocks
        stack = partial(ResidualStack, is_quantised=architecture.is_quantised)
        self.embedding = Conditioning()
        self.stem = Stem(channels)
        self.encoder = stack(channels, blocks[0])
        self.down = nn.Conv3d(channels, 2 * channels, 2, stride=2)
        self.bottleneck = stack(2 * channels, blocks[1])
        self.up = nn.ConvTranspose3d(2 * channels, channels, 2, stride=2)
        self.decoder = stack(channels, blocks[2], first=blocks[0])
        self.correction = same_size_convolution(channels, 8, (3, 3, 3))
        self.error = ErrorHead(channels)
        nn.init.zeros_(self.correction.weight)
        # About five half-resolution feature maps are alive at once, beside a few whole images.
        self.bytes_per_voxel = 4 * (5 * channels // 8 + 4)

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
        fine = self.encoder(self.stem(image, slice_phase, coverage), embedding)
        coarse = self.bottleneck(self.down(fine), embedding)
        features = self.decoder(fine + self.up(coarse), embedding)
        correction = pixel_shuffle(self.correction(features) * (typical_error / 2))
        return image + correction, self.error(features, typical_error)
