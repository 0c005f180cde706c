"""Running a network's stages plane by plane.

ONNX Runtime has tuned kernels for 2D convolutions only. Planes also stay near the cache, are freed
as soon as their readers finish, and need no overlap, so time grows in step with the volume.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import product

import numpy as np

from ...volume import Array
from ..integers import ZERO_BYTE
from .protocol import OUTPUT_NAMES
from .stages import Stage

# From a plane for each of a stage's taps to a plane for each of its outputs.
StageRunner = Callable[[list[Array]], list[Array]]
_Planes = Mapping[tuple[str, int], Array]


def run_by_planes(
    stages: Sequence[Stage],
    runners: Sequence[StageRunner],
    inputs: Mapping[str, Array],
    *,
    thread_count: int,
    progress: Callable[[float], None],
) -> tuple[Array, Array]:
    """`inputs` are the image and its like, each with a batch axis and a channel axis first."""
    outputs = {name: np.empty(inputs["image"].shape[2:], np.float32) for name in OUTPUT_NAMES}
    depths = {name: array.shape[2] for name, array in inputs.items()}
    given_planes = {(n, at): inputs[n][:, :, at] for n in inputs for at in range(depths[n])}
    depths |= {
        name: depths["image"] // stage.shrink * (2 if name in stage.shuffled else 1)
        for stage in stages
        for name in stage.outputs
    }
    tapped = {tap.value for stage in stages for tap in stage.taps}

    def make(number: int, index: int, sources: list[Future[_Planes]]) -> _Planes:
        stage, given = stages[number], []
        for (value, wanted, nearest), source in zip(
            _reads(stage, index, depths), sources, strict=True
        ):
            plane = source.result()[value, nearest]
            given.append(plane if wanted == nearest else _empty_like(plane))
        made = {}
        for name, result in zip(stage.outputs, runners[number](given), strict=True):
            planes = _pixel_shuffle(result) if name in stage.shuffled else [result]
            for place, plane in zip(_places(stage, name, index), planes, strict=True):
                if name in outputs:
                    outputs[name][place] = plane[0, 0]
                if name in tapped:
                    made[name, place] = plane
        return made

    scan: Future[_Planes] = Future()
    scan.set_result(given_planes)
    # Only the tasks that read a plane hold on to it, and the pool starts them in order.
    pool = ThreadPoolExecutor(thread_count)
    try:
        makers, milestones = dict.fromkeys(given_planes, scan), []
        for number, index, last_reads in _schedule(stages, list(inputs), depths, thread_count):
            stage = stages[number]
            sources = [makers[value, place] for value, _, place in _reads(stage, index, depths)]
            task = pool.submit(make, number, index, sources)
            for name in tapped.intersection(stage.outputs):
                makers |= {(name, place): task for place in _places(stage, name, index)}
            if tapped.isdisjoint(stage.outputs):
                milestones.append(task)
            for plane in last_reads:
                del makers[plane]
        # What is left in `makers` has no reader, so nothing else waits for it.
        milestones += makers.values()
        for done, task in enumerate(milestones, 1):
            task.result()
            progress(done / len(milestones))
    finally:
        pool.shutdown(cancel_futures=True)
    restored, expected_error = outputs.values()
    return restored, expected_error


def _empty_like(plane: Array) -> Array:
    return np.full_like(plane, ZERO_BYTE if plane.dtype == np.uint8 else 0)


def _reads(stage: Stage, index: int, depths: Mapping[str, int]) -> list[tuple[str, int, int]]:
    """For each tap: the value, the plane wanted, and the nearest one that exists."""
    wanted = [(tap.value, tap.stride * index + tap.offset) for tap in stage.taps]
    return [(value, place, min(max(place, 0), depths[value] - 1)) for value, place in wanted]


def _places(stage: Stage, output: str, index: int) -> Sequence[int]:
    return (2 * index, 2 * index + 1) if output in stage.shuffled else (index,)


def _schedule(
    stages: Sequence[Stage], inputs: Sequence[str], depths: Mapping[str, int], thread_count: int
) -> list[tuple[int, int, set[tuple[str, int]]]]:
    """Each stage's number and plane, with the planes that nothing later reads.

    The order is a wave through the volume, just wide enough to give every thread a task.
    """
    # Each plane of the image brings about four tasks, so a turn has two for every thread.
    ready = {
        (name, index): 2 * index * depths["image"] // depths[name] // max(thread_count, 2)
        for name in inputs
        for index in range(depths[name])
    }
    tasks = []
    for number, stage in enumerate(stages):
        for index in range(depths["image"] // stage.shrink):
            reads = {(value, place) for value, _, place in _reads(stage, index, depths)}
            turn = 1 + max(ready[plane] for plane in reads)
            ready |= {(n, place): turn for n in stage.outputs for place in _places(stage, n, index)}
            tasks.append((turn, number, index, reads))
    schedule, read_later = [], set[tuple[str, int]]()
    for _, number, index, reads in sorted(tasks, reverse=True):
        schedule.append((number, index, reads - read_later))
        read_later |= reads
    return schedule[::-1]


def _pixel_shuffle(features: Array) -> list[Array]:
    _, channels, rows, columns = features.shape
    cubes = features.reshape(channels // 8, 2, 2, 2, rows, columns)
    planes = np.empty((2, 1, channels // 8, 2 * rows, 2 * columns), np.float32)
    for first, second, third in product(range(2), repeat=3):
        planes[first, 0, :, second::2, third::2] = cubes[:, first, second, third]
    return list(planes)
