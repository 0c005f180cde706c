import os
import threading
import weakref
from dataclasses import replace
from math import prod
from unittest.mock import patch

import numpy as np
import pytest
import safetensors.torch
import torch
from geometries import triples
from hypothesis import given, settings
from hypothesis import strategies as st

from LowFieldDenoiseLib.models.backends import onnx_backend as onnx_module
from LowFieldDenoiseLib.models.backends.onnx_backend import onnx_backend
from LowFieldDenoiseLib.models.backends.protocol import no_progress
from LowFieldDenoiseLib.models.backends.runner import DEFAULT_MEMORY_MB, Runner
from LowFieldDenoiseLib.models.backends.tiling import plan_tiles, run_in_tiles
from LowFieldDenoiseLib.models.description import checksum, load_model, shipped_models
from LowFieldDenoiseLib.models.example import random_input
from LowFieldDenoiseLib.models.inputs import no_coverage


def without_stages(model):
    listed = {name: sum_ for name, sum_ in model.description.sha256.items() if "stages" not in name}
    return replace(model, description=replace(model.description, sha256=listed))


@pytest.mark.parametrize("name", shipped_models())
@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda",
            marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device"),
        ),
    ],
)
def test_pytorch_agrees_with_onnx_runtime_far_within_the_expected_error(name, device):
    model, given = load_model(name), random_input((30, 21, 27))
    pytorch = Runner(model, device, backend="torch")
    (exact, expected_error), rounded = pytorch.run(given), Runner(model, "cpu").run(given)
    for known, output in zip((exact, expected_error), rounded, strict=True):
        assert (output - known).std() < 0.15 * expected_error.mean()
    assert pytorch.device == device


@pytest.mark.parametrize("name", shipped_models())
@pytest.mark.parametrize("axis", range(3))
def test_tiles_give_what_the_whole_volume_gives(name, axis):
    model = load_model(name)
    given = random_input(tuple(np.roll([301, 10, 7], axis)))
    backend, reach = onnx_backend(without_stages(model)), model.description.reach_voxels
    outputs, tile_counts = [], []
    for most_voxels in (10**9, 20_000):
        reports = []
        options = {"reach": reach, "alignment": 4, "most_voxels": most_voxels}
        outputs.append(run_in_tiles(backend, given, **options, progress=reports.append))
        tile_counts.append(len(reports))
    assert tile_counts[0] == 1 < tile_counts[1]
    np.testing.assert_allclose(*outputs, atol=1e-5)


@settings(max_examples=8)
@given(triples(st.integers(1, 12).map(lambda blocks: 4 * blocks)), st.integers(1, 5))
def test_planes_give_what_the_whole_graph_gives_with_any_threads(small_model, shape, thread_count):
    tile, reports = random_input(shape), []
    with patch.dict(os.environ, OMP_NUM_THREADS=str(thread_count)):
        by_planes = onnx_backend(small_model).run(tile, reports.append)
    whole = onnx_backend(without_stages(small_model)).run(tile, no_progress)
    np.testing.assert_allclose(by_planes, whole, atol=1e-4)
    assert reports == sorted(reports)
    assert reports[-1] == 1


def test_one_back_end_follows_every_input_and_the_size(small_model):
    backend, whole = onnx_backend(small_model), onnx_backend(without_stages(small_model))
    first = random_input((8, 8, 8))
    changed = [replace(first, **{name: 2 * array}) for name, array in first.arrays().items()]
    changed.append(replace(first, coverage=no_coverage(first.image.shape)))
    for tile in (*changed, random_input((8, 12, 8))):
        before, after = (backend.run(each, no_progress) for each in (first, tile))
        np.testing.assert_allclose(after, whole.run(tile, no_progress), atol=1e-4)
        assert not np.array_equal(before, after)


@pytest.mark.parametrize("way", ["planes", "whole", "torch"])
@pytest.mark.parametrize(
    ("layer", "output"),
    [("bottleneck.0.first", 0), ("embedding.hidden", 0), ("error.hidden", 1), ("error.output", 1)],
)
def test_a_networks_nan_comes_out_as_nan(small_model, tmp_path, way, layer, output):
    weights = safetensors.torch.load(small_model.content("weights.safetensors"))
    weights[f"{layer}.bias"][:] = np.nan
    files = {name: small_model.content(name) for name in small_model.description.sha256}
    files["weights.safetensors"] = safetensors.torch.save(weights)
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    sums = {name: checksum(content) for name, content in files.items()}
    model = replace(
        small_model, folder=tmp_path, description=replace(small_model.description, sha256=sums)
    )
    model = without_stages(model) if way == "whole" else model
    runner = Runner(model, "cpu", backend="torch" if way == "torch" else "onnx")
    assert np.isnan(runner.run(random_input((16, 24, 40)))[output]).all()


def test_cancelling_leaves_no_thread_running(small_model):
    def cancel(fraction):
        raise KeyboardInterrupt

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        onnx_backend(small_model).run(random_input((64, 8, 8)), cancel)
    assert threading.active_count() == before


def test_planes_are_freed_so_a_longer_volume_holds_no_more_of_them(small_model, monkeypatch):
    alive, counts = weakref.WeakValueDictionary(), []
    run_stage = onnx_module._run_stage

    def counted(*arguments):
        planes = run_stage(*arguments)
        alive.update({id(plane): plane for plane in planes})
        counts.append(len(alive))
        return planes

    monkeypatch.setattr(onnx_module, "_run_stage", counted)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    onnx_backend(small_model).run(random_input((800, 8, 8)), no_progress)
    assert max(counts) < len(counts) / 20


@given(triples(st.integers(1, 110).map(lambda blocks: 4 * blocks)), st.integers(10**6, 10**7))
def test_tiles_fit_their_budget_and_cover_each_voxel_once(shape, most_voxels):
    covered = np.zeros([size // 4 for size in shape], int)
    for tile in plan_tiles(shape, 32, 4, most_voxels):
        assert prod(span.size for span in tile) <= most_voxels
        covered[tuple(slice(span.kept.start // 4, span.kept.stop // 4) for span in tile)] += 1
    assert (covered == 1).all()


def test_ten_times_a_head_needs_no_larger_tiles_and_under_twice_the_work_a_voxel():
    model = load_model("dae").description
    shape, most_voxels = (392, 468, 392), int(DEFAULT_MEMORY_MB * 1e6 / model.bytes_per_voxel)
    tiles = plan_tiles(shape, model.reach_voxels, model.alignment_voxels, most_voxels)
    sizes = [prod(span.size for span in tile) for tile in tiles]
    assert max(sizes) <= most_voxels
    assert sum(sizes) < 2 * prod(shape)
