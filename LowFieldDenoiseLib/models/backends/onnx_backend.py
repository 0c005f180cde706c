"""The ONNX Runtime back end."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...inference.preparation import NetworkInput
from ...volume import Array
from ..description import GRAPH_FILE, STAGES_FILE, Model
from .planes import run_by_planes
from .protocol import INPUT_NAMES, OUTPUT_NAMES, batch_of_one
from .stages import PLANE_AXES, Stage, stages_from_json

# Only the variable, set before the import, also stops the very first telemetry event.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()

# Beyond this the threads queue for Python's lock, and each one widens the wave in memory.
_MOST_THREADS = 16


def onnx_backend(model: Model) -> PlanewiseBackend | WholeGraphBackend:
    return (PlanewiseBackend if model.has(STAGES_FILE) else WholeGraphBackend)(model)


class WholeGraphBackend:
    """For a model that was exported without stages."""

    device = "cpu"
    planes_held = math.inf

    def __init__(self, model: Model) -> None:
        self._session = _session(model.content(GRAPH_FILE), _options(_thread_count()))

    def run(self, tile: NetworkInput, progress: Callable[[float], None]) -> tuple[Array, Array]:
        with _as_memory_error():
            restored, expected_error = self._session.run(OUTPUT_NAMES, _feed(tile))
        return restored[0, 0], expected_error[0, 0]


class PlanewiseBackend:
    device = "cpu"

    def __init__(self, model: Model) -> None:
        self._thread_count = min(_thread_count(), _MOST_THREADS)
        self.planes_held: float = model.reach_voxels + 8 * self._thread_count
        self._whole = unoptimised_session(model.content(GRAPH_FILE))
        self._stages = stages_from_json(model.content(STAGES_FILE))
        self._loaded: tuple[object, list[Any]] = (None, [])

    def run(self, tile: NetworkInput, progress: Callable[[float], None]) -> tuple[Array, Array]:
        # The whole graph, on a mere sliver, works out all that does not depend on the image.
        names = sorted({name for s in self._stages for name in (*s.weights, *s.constants)})
        sliver = replace(tile, image=tile.image[:4, :4])
        with _as_memory_error():
            side = dict(zip(names, self._whole.run(names, _feed(sliver)), strict=True))
            sessions = zip(self._stages, self._sessions(tile, side), strict=True)
            return run_by_planes(
                self._stages,
                [partial(_run_stage, stage, session, side) for stage, session in sessions],
                np.ascontiguousarray(tile.image, np.float32),
                thread_count=self._thread_count,
                progress=progress,
            )

    def _sessions(self, tile: NetworkInput, side: Mapping[str, Array]) -> list[Any]:
        """The quick kernels need fixed weights and sizes, and both follow the scan."""
        face = tile.image.shape[1:]
        key, sessions = self._loaded
        if key != (tile.conditions.tobytes(), face):
            sessions = [_load_stage(stage, side, face) for stage in self._stages]
            self._loaded = (tile.conditions.tobytes(), face), sessions
        return sessions


def _load_stage(stage: Stage, side: Mapping[str, Array], face: tuple[int, ...]) -> Any:
    options = _options()
    for axis, size in zip(PLANE_AXES, face, strict=True):
        options.add_free_dimension_override_by_name(
            axis, size * stage.taps[0].stride // stage.shrink
        )
    weights = [onnxruntime.OrtValue.ortvalue_from_numpy(side[name]) for name in stage.weights]
    options.add_external_initializers(stage.weights, weights)
    return _session(stage.graph, options)


def _run_stage(
    stage: Stage, session: Any, side: Mapping[str, Array], planes: list[Array]
) -> list[Array]:
    feed = {tap.name: plane for tap, plane in zip(stage.taps, planes, strict=True)}
    feed |= {n: side[n][:, :, 0] if side[n].ndim == 5 else side[n] for n in stage.constants}
    return list(session.run(stage.outputs, feed))


def _feed(tile: NetworkInput) -> dict[str, Array]:
    return dict(zip(INPUT_NAMES, batch_of_one(tile), strict=True))


def unoptimised_session(graph: bytes) -> Any:
    """Quick to load, for a graph that only ever sees slivers."""
    options = _options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return _session(graph, options)


def _options(thread_count: int = 1) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = thread_count
    # Planned layouts and arenas belong to one session, and would hold memory that the next needs.
    options.enable_mem_pattern = False
    options.enable_cpu_mem_arena = False
    return options


def _session(graph: bytes, options: Any) -> Any:
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@contextmanager
def _as_memory_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if "alloc" in str(error).lower():
            raise MemoryError from error
        raise


def _thread_count() -> int:
    """The cores that this job was given, which may be few of the machine's."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
