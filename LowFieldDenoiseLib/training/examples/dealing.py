"""Dealing the patches of blocks into batches. The blocks are drawn while the network trains."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from ...threads import thread_count
from .batches import Batch, Tensors
from .pairs import PATCHES_PER_BLOCK, Pair
from .unpaired import LowPatch

# The patches of one block pull the weights the same way, so this many others are dealt between any
# two of them. One after another, they would act as a far higher learning rate.
_PATCHES_APART = 120
_BLOCKS_AHEAD = 8

_Stacked = tuple[Tensors, Tensors]


@dataclass(frozen=True)
class Examples(Dataset[_Stacked]):
    """`draw` gives the patches of one block, and `draw_lows` one step's low-field patches."""

    draw: Callable[[np.random.Generator], Sequence[Pair]]
    draw_lows: Callable[[np.random.Generator], Sequence[LowPatch]] | None
    batch_size: int
    seed: tuple[int, ...]
    replays: int = 1
    workers: int = 0

    def __getitem__(self, block: int) -> _Stacked:
        batch = Batch.of(self.draw(np.random.default_rng([*self.seed, block])))
        return batch.given, batch.truth

    def batches(self, first_step: int, device: torch.device) -> Generator[Batch, None, None]:
        """Each depends on its step alone, so a resumed run sees what an unbroken one would."""
        with closing(self._patches(first_step * self.batch_size, device)) as patches:
            for step in count(first_step):
                given, truth = (
                    {name: torch.stack([patch[name] for patch in part]) for name in part[0]}
                    for part in zip(*islice(patches, self.batch_size), strict=True)
                )
                rng = np.random.default_rng([*self.seed, step, 1])
                batch = Batch(given, truth, self.draw_lows(rng) if self.draw_lows else ())
                yield batch.mirrored(np.flatnonzero(rng.random(3) < 0.5).tolist())

    def _patches(self, first: int, device: torch.device) -> Generator[list[Tensors], None, None]:
        held: dict[int, list[Tensors]] = {}
        blocks = _first_mentions(block for block, _ in self._turns(first))
        drawn = self._in_processes(blocks, device) if self.workers else self._in_threads(blocks)
        with closing(drawn):
            for block, turn in self._turns(first):
                parts = held.pop(block, None) or [
                    {name: tensor.to(device, non_blocking=True) for name, tensor in part.items()}
                    for part in next(drawn)
                ]
                if turn < PATCHES_PER_BLOCK * self.replays - 1:
                    held[block] = parts
                patch = turn % PATCHES_PER_BLOCK
                yield [{name: tensor[patch] for name, tensor in part.items()} for part in parts]

    def _turns(self, first: int) -> Iterator[tuple[int, int]]:
        """Each patch's block, and how many of that block's were dealt before it."""
        turns = PATCHES_PER_BLOCK * self.replays
        apart = -(-max(_PATCHES_APART, 4 * self.batch_size) // turns)
        order = (
            (newest - turn * apart, turn)
            for newest in count()
            for turn in range(min(newest // apart + 1, turns))
        )
        return islice(order, first, None)

    def _in_threads(self, blocks: Iterable[int]) -> Generator[_Stacked, None, None]:
        pool = ThreadPoolExecutor(min(max(thread_count() // 2, 1), _BLOCKS_AHEAD))
        ahead: deque[Future[_Stacked]] = deque()
        try:
            for block in blocks:
                ahead.append(pool.submit(self.__getitem__, block))
                if len(ahead) > _BLOCKS_AHEAD:
                    yield ahead.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _in_processes(
        self, blocks: Iterable[int], device: torch.device
    ) -> Generator[_Stacked, None, None]:
        yield from DataLoader(
            self,
            batch_size=None,
            sampler=blocks,
            num_workers=self.workers,
            pin_memory=device.type == "cuda",
            prefetch_factor=4,
        )


def _first_mentions(blocks: Iterable[int]) -> Iterator[int]:
    seen = set()
    for block in blocks:
        if block not in seen:
            seen.add(block)
            yield block
