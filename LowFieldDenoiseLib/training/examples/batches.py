"""Stacking examples into tensors, drawn on other threads while the network trains."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from ...models.inputs import NetworkInput
from ...volume import Array
from .pairs import PATCHES_PER_BLOCK

Example = TypeVar("Example")
# A network's keyword arguments, for a batch.
Inputs = dict[str, Tensor]

_BLOCKS_PER_ROUND = 12


@dataclass(frozen=True)
class Examples(Generic[Example]):
    """`draw` gives the patches of one block. Each round of blocks is dealt out in turn."""

    draw: Callable[[np.random.Generator], Sequence[Example]]
    batch_size: int
    seed: tuple[int, ...]

    def batches(self, first_step: int) -> Generator[list[Example], None, None]:
        """Each depends on its step alone, so a resumed run sees what an unbroken one would."""
        done, skipped = divmod(first_step * self.batch_size, _BLOCKS_PER_ROUND * PATCHES_PER_BLOCK)
        pool = ThreadPoolExecutor(min(max((os.cpu_count() or 1) // 2, 1), 8))
        try:
            examples = islice(chain.from_iterable(self._rounds(done, pool)), skipped, None)
            while True:
                yield list(islice(examples, self.batch_size))
        finally:
            pool.shutdown(cancel_futures=True)

    def _rounds(self, first: int, pool: ThreadPoolExecutor) -> Iterator[Iterator[Example]]:
        started = (
            pool.submit(self.draw, np.random.default_rng([*self.seed, number]))
            for number in count(first * _BLOCKS_PER_ROUND)
        )
        ahead = deque(islice(started, _BLOCKS_PER_ROUND))
        while True:
            ahead.extend(islice(started, _BLOCKS_PER_ROUND))
            blocks = [ahead.popleft().result() for _ in range(_BLOCKS_PER_ROUND)]
            yield chain.from_iterable(zip(*blocks, strict=True))


def stack(arrays: Sequence[Array], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(arrays).astype(np.float32, copy=False)).to(device)


def stack_images(images: Sequence[Array], device: torch.device) -> Tensor:
    return stack(images, device)[:, None]


def stack_inputs(inputs: Sequence[NetworkInput], device: torch.device) -> Inputs:
    arrays = [given.arrays() for given in inputs]
    tensors = {name: stack([each[name] for each in arrays], device) for name in arrays[0]}
    return {**tensors, "image": tensors["image"][:, None]}
