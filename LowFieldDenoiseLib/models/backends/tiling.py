"""Running a network in tiles. They overlap by its whole reach, so there is nothing to blend."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from math import inf, prod

import numpy as np

from ...volume import Array
from ..inputs import NetworkInput
from .protocol import Backend

# Narrower cores would spend nearly all their time on the overlap.
_NARROWEST_CORE = 16


@dataclass(frozen=True)
class Span:
    """Along one axis: the voxels that a tile reads, and those of them that it delivers."""

    read: slice
    kept: slice

    @property
    def size(self) -> int:
        return int(self.read.stop - self.read.start)

    @property
    def kept_within(self) -> slice:
        return slice(self.kept.start - self.read.start, self.kept.stop - self.read.start)


def held_voxels(shape: Sequence[int], planes_held: float) -> int:
    return int(min(shape[0], planes_held) * shape[1] * shape[2])


def plan_tiles(
    shape: Sequence[int], reach: int, alignment: int, most_voxels: int, planes_held: float = inf
) -> list[tuple[Span, ...]]:
    """The division with the least work whose tiles fit, or else the one with the smallest."""
    largest_side = max(round(most_voxels ** (1 / 3)) - 2 * reach, _NARROWEST_CORE)
    divisions = [
        [
            _spans(size, count, reach, alignment)
            for count in range(1, -(-size // largest_side) + 2)
            if count == 1 or size >= count * _NARROWEST_CORE
        ]
        for size in shape
    ]

    def cost(division: tuple[list[Span], ...]) -> tuple[int, int]:
        largest = held_voxels([max(s.size for s in spans) for spans in division], planes_held)
        work = prod(sum(span.size for span in spans) for spans in division)
        return max(largest - most_voxels, 0), work

    return list(product(*min(product(*divisions), key=cost)))


def run_in_tiles(
    backend: Backend,
    given: NetworkInput,
    *,
    reach: int | None,
    alignment: int,
    most_voxels: int,
    progress: Callable[[float], None],
) -> tuple[Array, Array]:
    """A network with no `reach` looks at the whole image, which is then its one tile."""
    shape = given.image.shape
    given = given.padded_to(tuple(size + -size % alignment for size in shape))
    tiles = (
        [(Span(slice(None), slice(None)),) * 3]
        if reach is None
        else plan_tiles(given.image.shape, reach, alignment, most_voxels, backend.planes_held)
    )

    def run(done: int) -> tuple[Array, Array]:
        progress(done / len(tiles))
        tile = given.cropped(tuple(span.read for span in tiles[done]))
        return backend.run(tile, lambda fraction: progress((done + fraction) / len(tiles)))

    if len(tiles) == 1:
        outputs = run(0)
    else:
        outputs = np.empty(given.image.shape, np.float32), np.empty(given.image.shape, np.float32)
        for done, tile in enumerate(tiles):
            for output, result in zip(outputs, run(done), strict=True):
                output[tuple(s.kept for s in tile)] = result[tuple(s.kept_within for s in tile)]
    restored, expected_error = (output[: shape[0], : shape[1], : shape[2]] for output in outputs)
    return restored, expected_error


def _spans(size: int, count: int, reach: int, alignment: int) -> list[Span]:
    # The two end tiles overlap on one side only, so they take larger cores.
    if size - 2 * reach >= count * _NARROWEST_CORE:
        cuts = np.linspace(reach, size - reach, count + 1)[1:-1]
    else:
        cuts = np.linspace(0, size, count + 1)[1:-1]
    edges = [0, *(round(cut / alignment) * alignment for cut in cuts), size]
    return [
        Span(slice(max(start - reach, 0), min(stop + reach, size)), slice(start, stop))
        for start, stop in pairwise(edges)
    ]
