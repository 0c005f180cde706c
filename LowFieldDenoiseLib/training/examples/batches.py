"""Stacking examples into tensors, drawn on other threads while the network trains."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from ...inference.preparation import NetworkInput
from ...volume import Array

Example = TypeVar("Example")


@dataclass(frozen=True)
class Examples(Generic[Example]):
    draw: Callable[[np.random.Generator], Example]
    batch_size: int
    seed: tuple[int, ...]

    def batch(self, step: int) -> list[Example]:
        """Depends on the step alone, so a resumed run sees what an unbroken one would."""
        rng = np.random.default_rng([*self.seed, step])
        return [self.draw(rng) for _ in range(self.batch_size)]

    def batches(self, first_step: int) -> Generator[list[Example], None, None]:
        workers = min(max((os.cpu_count() or 1) // 2, 1), 8)
        steps = count(first_step)
        with ThreadPoolExecutor(workers) as pool:
            ahead = deque(pool.submit(self.batch, next(steps)) for _ in range(workers))
            for step in steps:
                ahead.append(pool.submit(self.batch, step))
                yield ahead.popleft().result()


def stack(arrays: Sequence[Array], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(arrays).astype(np.float32, copy=False)).to(device)


def stack_images(images: Sequence[Array], device: torch.device) -> Tensor:
    return stack(images, device)[:, None]


def stack_inputs(
    inputs: Sequence[NetworkInput], device: torch.device
) -> tuple[Tensor, Tensor, Tensor]:
    return (
        stack_images([given.image for given in inputs], device),
        stack([given.conditions for given in inputs], device),
        stack([given.slice_phase for given in inputs], device),
    )


def stack_lesions(maps: Sequence[Array], device: torch.device) -> Tensor:
    most = max(1, *(len(lesions) for lesions in maps))
    return stack([np.pad(m, [(0, most - len(m)), (0, 0), (0, 0), (0, 0)]) for m in maps], device)
