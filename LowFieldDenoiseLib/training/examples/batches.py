"""Stacking examples into tensors, drawn on other threads while the network trains."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, islice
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

# The patches of one block pull the weights the same way, so this many other blocks are begun
# between any two of them. Dealt one after another, they would act as a far higher learning rate.
_BLOCKS_APART = 20
_EXAMPLES_AHEAD = 48


@dataclass(frozen=True)
class Examples(Generic[Example]):
    """`draw` gives the patches of one block."""

    draw: Callable[[np.random.Generator], Sequence[Example]]
    batch_size: int
    seed: tuple[int, ...]

    def batches(self, first_step: int) -> Generator[list[Example], None, None]:
        """Each depends on its step alone, so a resumed run sees what an unbroken one would."""
        pool = ThreadPoolExecutor(min(max((os.cpu_count() or 1) // 2, 1), 8))
        try:
            examples = self._examples(first_step * self.batch_size, pool)
            while True:
                yield list(islice(examples, self.batch_size))
        finally:
            pool.shutdown(cancel_futures=True)

    def _examples(self, first: int, pool: ThreadPoolExecutor) -> Iterator[Example]:
        def patches(block: int) -> dict[int, Example]:
            return dict(enumerate(self.draw(np.random.default_rng([*self.seed, block]))))

        blocks: dict[int, Future[dict[int, Example]]] = {}
        ahead: deque[tuple[Future[dict[int, Example]], int]] = deque()
        for block, patch in islice(_dealing_order(), first, None):
            drawn = blocks.pop(block, None) or pool.submit(patches, block)
            if patch < PATCHES_PER_BLOCK - 1:
                blocks[block] = drawn
            ahead.append((drawn, patch))
            if len(ahead) > _EXAMPLES_AHEAD:
                drawn, patch = ahead.popleft()
                yield drawn.result().pop(patch)


def _dealing_order() -> Iterator[tuple[int, int]]:
    for newest in count():
        for patch in range(min(newest // _BLOCKS_APART + 1, PATCHES_PER_BLOCK)):
            yield newest - patch * _BLOCKS_APART, patch


def stack(arrays: Sequence[Array], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(arrays).astype(np.float32, copy=False)).to(device)


def stack_images(images: Sequence[Array], device: torch.device) -> Tensor:
    return stack(images, device)[:, None]


def stack_inputs(inputs: Sequence[NetworkInput], device: torch.device) -> Inputs:
    arrays = [given.arrays() for given in inputs]
    tensors = {name: stack([each[name] for each in arrays], device) for name in arrays[0]}
    return {**tensors, "image": tensors["image"][:, None]}
