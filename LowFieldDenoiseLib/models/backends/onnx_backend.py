"""The ONNX Runtime back end."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import safetensors.numpy

from ...threads import thread_count
from ...volume import Array
from ..description import GRAPH_FILE, STAGES_FILE, WEIGHTS_FILE, Model
from ..inputs import NetworkInput
from .planes import run_by_planes
from .protocol import OUTPUT_NAMES, PLANE_INPUTS, Progress, batch_of_one
from .stages import Stage, StagedNetwork, plane_axes

# Only the variable, set before the import, also stops the very first telemetry event.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()

# They would transpose floats in place of bytes, and dequantise along the slow axis.
_HARMFUL_OPTIMISERS = {"TransposeOptimizer", "TransposeOptimizer_CPUExecutionProvider"}


def onnx_backend(model: Model) -> PlanewiseBackend | WholeGraphBackend:
    # The graphs of format 1 hold their own copy of the weights.
    is_format_1 = model.description.format_version == 1
    weights = {} if is_format_1 else safetensors.numpy.load(model.content(WEIGHTS_FILE))
    if not model.has(STAGES_FILE):
        return WholeGraphBackend(Graph(model.content(GRAPH_FILE), weights, is_tuned=True))
    if is_format_1:
        staged = StagedNetwork.from_format_1(model.content(STAGES_FILE), model.content(GRAPH_FILE))
    else:
        staged = StagedNetwork.from_json(model.content(STAGES_FILE))
    return PlanewiseBackend(
        staged, weights, model.description.reach_voxels, model.description.alignment_voxels
    )


class Graph:
    """An ONNX graph that takes its weights as inputs. Untuned, it loads quickly."""

    def __init__(self, graph: bytes, weights: Mapping[str, Array], *, is_tuned: bool = False):
        options = _options(thread_count() if is_tuned else 1)
        if not is_tuned:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session, self._weights = _session(graph, options), weights

    def run(self, tile: NetworkInput) -> dict[str, Array]:
        """Its outputs by name, together with all that it could have been given."""
        # Format 1 has this one input for the noise, twice, and the voxel size.
        conditions = np.array([[*tile.noise, *tile.noise, *tile.voxel_size]], np.float32)
        values = {**self._weights, **batch_of_one(tile), "conditions": conditions}
        feed = {each.name: values[each.name] for each in self._session.get_inputs()}
        names = [each.name for each in self._session.get_outputs()]
        return values | dict(zip(names, self._session.run(names, feed), strict=True))


class WholeGraphBackend:
    """For a model without stages."""

    device = "cpu"
    planes_held = math.inf

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def run(self, tile: NetworkInput, progress: Progress) -> tuple[Array, Array]:
        with _as_memory_error():
            values = self._graph.run(tile)
        restored, expected_error = (values[name][0, 0] for name in OUTPUT_NAMES)
        return restored, expected_error


class PlanewiseBackend:
    device = "cpu"

    def __init__(
        self, staged: StagedNetwork, weights: Mapping[str, Array], reach: int | None, alignment: int
    ) -> None:
        self._thread_count = thread_count()
        self.planes_held = math.inf if reach is None else reach + 8 * self._thread_count
        self._side_graph = Graph(staged.side_graph, weights)
        self._stages = staged.stages
        # Format 1's side graph runs on the image too, so it gets the least that has every slice.
        self._column = slice(alignment), slice(alignment), slice(None)
        self._loaded: tuple[object, list[Any]] = (None, [])

    def run(self, tile: NetworkInput, progress: Progress) -> tuple[Array, Array]:
        inputs = batch_of_one(tile)
        planar = {name: inputs.pop(name) for name in PLANE_INPUTS}
        face = tile.image.shape[1:]
        with _as_memory_error():
            side = self._side_graph.run(tile.cropped(self._column))
            # The quick kernels need fixed weights and sizes, and both follow the scan.
            key = face, [array.tobytes() for array in inputs.values()]
            loaded_for, sessions = self._loaded
            if loaded_for != key:
                sessions = [_load_stage(stage, side, face) for stage in self._stages]
                self._loaded = key, sessions
            runners = [
                partial(_run_stage, stage, session, _constant_planes(stage, side))
                for stage, session in zip(self._stages, sessions, strict=True)
            ]
            return run_by_planes(
                self._stages, runners, planar, thread_count=self._thread_count, progress=progress
            )


def _load_stage(stage: Stage, side: Mapping[str, Array], face: tuple[int, ...]) -> Any:
    options = _options()
    for tap in stage.taps:
        for axis, size in zip(plane_axes(stage.taps, tap), face, strict=True):
            options.add_free_dimension_override_by_name(axis, size * tap.stride // stage.shrink)
    weights = [onnxruntime.OrtValue.ortvalue_from_numpy(side[name]) for name in stage.weights]
    options.add_external_initializers(list(stage.weights), weights)
    return _session(stage.graph, options)


def _constant_planes(stage: Stage, side: Mapping[str, Array]) -> dict[str, Array]:
    """Each is the same for every plane, so its axis across planes, if it has one, is dropped."""
    return {n: side[n].squeeze(-3) if side[n].ndim > 2 else side[n] for n in stage.constants}


def _run_stage(
    stage: Stage, session: Any, constants: dict[str, Array], planes: list[Array]
) -> list[Array]:
    feed = {tap.name: plane for tap, plane in zip(stage.taps, planes, strict=True)}
    return list(session.run(list(stage.outputs), feed | constants))


def _options(threads: int = 1) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    # Planned layouts and arenas belong to one session, and would hold memory that the next needs.
    options.enable_mem_pattern = False
    options.enable_cpu_mem_arena = False
    return options


def _session(graph: bytes, options: Any) -> Any:
    return onnxruntime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=_HARMFUL_OPTIMISERS
    )


@contextmanager
def _as_memory_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if "alloc" in str(error).lower():
            raise MemoryError from error
        raise
