import os
import threading
import weakref
from dataclasses import replace
from math import inf, prod
from unittest.mock import patch

import numpy as np
import pytest
import torch
from geometries import triples
from hypothesis import given, settings
from hypothesis import strategies as st

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.inference.denoiser import DEFAULT_MEMORY_MB
from LowFieldDenoiseLib.inference.preparation import NetworkInput
from LowFieldDenoiseLib.models.backends import devices, onnx_backend
from LowFieldDenoiseLib.models.backends.onnx_backend import PlanewiseBackend, WholeGraphBackend
from LowFieldDenoiseLib.models.backends.runner import Runner
from LowFieldDenoiseLib.models.backends.tiling import plan_tiles, run_in_tiles
from LowFieldDenoiseLib.models.description import load_model, shipped_models

HAS_CUDA = torch.cuda.is_available()
without_cuda = pytest.mark.skipif(HAS_CUDA, reason="needs a machine with no CUDA device")


@pytest.mark.parametrize("model", shipped_models())
@pytest.mark.parametrize(
    ("device", "tolerance"),
    [
        ("cpu", 1e-4),
        # Convolutions on CUDA round their inputs to 10 bits.
        pytest.param("cuda", 1e-2, marks=pytest.mark.skipif(not HAS_CUDA, reason="no CUDA device")),
    ],
)
def test_pytorch_agrees_with_onnx_runtime(brain, model, device, tolerance):
    scan = lfd.simulate(brain, preset="thick")
    ours = lfd.restore(scan, model=model, device=device, backend="torch")
    theirs = lfd.restore(scan, model=model, device="cpu")
    assert ours.device == device
    for name in ("result", "uncertainty"):
        expected = getattr(theirs, name).voxels
        np.testing.assert_allclose(
            getattr(ours, name).voxels, expected, atol=tolerance * brain.voxels.max()
        )


def random_input(shape):
    rng = np.random.default_rng(0)
    phase = rng.uniform(-1, 1, (2, shape[2]))
    return NetworkInput(rng.uniform(0, 2, shape), np.array([0.1, 0.1, 1.6, 1.6, 5]), phase)


@pytest.mark.parametrize("name", shipped_models())
@pytest.mark.parametrize("axis", range(3))
def test_tiles_give_what_the_whole_volume_gives(name, axis):
    model = load_model(name)
    given = random_input(tuple(np.roll([301, 18, 15], axis)))
    backend, reach = WholeGraphBackend(model), model.reach_voxels
    outputs, tile_counts = [], []
    for most_voxels in (10**9, 60_000):
        reports = []
        outputs.append(
            run_in_tiles(
                backend, given, reach=reach, most_voxels=most_voxels, progress=reports.append
            )
        )
        tile_counts.append(len(reports))
    assert tile_counts[0] == 1 < tile_counts[1]
    np.testing.assert_allclose(*outputs, atol=1e-5)


@pytest.mark.parametrize("name", shipped_models())
@settings(max_examples=6, deadline=None)
@given(triples(st.integers(1, 12).map(lambda blocks: 4 * blocks)), st.integers(1, 5))
def test_planes_give_what_the_whole_graph_gives_with_any_threads(name, shape, thread_count):
    model, tile, reports = load_model(name), random_input(shape), []
    with patch.dict(os.environ, OMP_NUM_THREADS=str(thread_count)):
        by_planes = PlanewiseBackend(model).run(tile, reports.append)
    np.testing.assert_allclose(by_planes, WholeGraphBackend(model).run(tile, id), atol=1e-4)
    assert reports == sorted(reports)
    assert reports[-1] == 1


def test_one_back_end_follows_each_scans_conditions_and_size():
    backend, whole = PlanewiseBackend(load_model("dae")), WholeGraphBackend(load_model("dae"))
    first = random_input((8, 8, 8))
    noisier = replace(first, conditions=np.array([0.3, 0.3, 1, 1, 1]))
    for tile in (first, noisier, random_input((8, 12, 8)), first):
        np.testing.assert_allclose(backend.run(tile, id), whole.run(tile, id), atol=1e-4)


def test_cancelling_leaves_no_thread_running():
    def cancel(fraction):
        raise KeyboardInterrupt

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        PlanewiseBackend(load_model("dae")).run(random_input((64, 8, 8)), cancel)
    assert threading.active_count() == before


def test_planes_are_freed_so_a_longer_volume_holds_no_more_of_them(monkeypatch):
    alive, counts = weakref.WeakValueDictionary(), []
    run_stage = onnx_backend._run_stage

    def counted(*arguments):
        planes = run_stage(*arguments)
        alive.update({id(plane): plane for plane in planes})
        counts.append(len(alive))
        return planes

    monkeypatch.setattr(onnx_backend, "_run_stage", counted)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    PlanewiseBackend(load_model("dae")).run(random_input((800, 8, 8)), id)
    assert max(counts) < len(counts) / 20


@given(triples(st.integers(1, 110).map(lambda blocks: 4 * blocks)), st.integers(10**6, 10**7))
def test_tiles_fit_their_budget_and_cover_each_voxel_once(shape, most_voxels):
    covered = np.zeros([size // 4 for size in shape], int)
    for tile in plan_tiles(shape, 32, most_voxels):
        assert prod(span.size for span in tile) <= most_voxels
        covered[tuple(slice(span.kept.start // 4, span.kept.stop // 4) for span in tile)] += 1
    assert (covered == 1).all()


def test_ten_times_a_head_needs_no_larger_tiles_and_under_twice_the_work_a_voxel():
    model = load_model("dae")
    shape, most_voxels = (392, 468, 392), int(DEFAULT_MEMORY_MB * 1e6 / model.bytes_per_voxel)
    tiles = plan_tiles(shape, model.reach_voxels, most_voxels)
    sizes = [prod(span.size for span in tile) for tile in tiles]
    assert max(sizes) <= most_voxels
    assert sum(sizes) < 2 * prod(shape)


class CrowdedGpu:
    """Stands in for a GPU with room for only so many voxels."""

    device = "cuda"
    planes_held = inf

    def __init__(self, room):
        self.room = room

    def run(self, tile, progress):
        if tile.image.size > self.room:
            raise MemoryError
        return tile.image, tile.image


def test_a_gpu_short_of_memory_gets_smaller_tiles_and_says_so():
    runner = Runner(load_model("dae"), CrowdedGpu(1_500_000), memory_mb=1000, may_use_cpu=True)
    given = random_input((160, 128, 128))
    np.testing.assert_allclose(runner.run(given)[0], given.image, atol=1e-6)
    assert runner.backend.device == "cuda"
    assert "smaller tiles" in runner.notes[0]


def test_a_gpu_with_no_room_gives_way_to_the_cpu_unless_it_was_asked_for():
    given = random_input((16, 16, 16))
    runner = Runner(load_model("dae"), CrowdedGpu(0), memory_mb=1000, may_use_cpu=True)
    assert np.array_equal(runner.run(given), PlanewiseBackend(load_model("dae")).run(given, id))
    assert "CPU is used instead" in runner.notes[0]
    with pytest.raises(lfd.LowFieldError, match="Memory ran out on cuda"):
        Runner(load_model("dae"), CrowdedGpu(0), memory_mb=1000, may_use_cpu=False).run(given)


@without_cuda
def test_a_gpu_that_pytorch_cannot_drive_falls_back_and_says_so(monkeypatch, low_field):
    monkeypatch.setattr(devices, "_likely_gpu", lambda: "cuda")
    restoration = lfd.restore(low_field)
    assert restoration.device == "cpu"
    assert "PyTorch cannot drive it" in restoration.notes[0]


@without_cuda
def test_asking_for_cuda_where_there_is_none_is_an_error():
    with pytest.raises(lfd.LowFieldError, match="Cannot run on cuda"):
        lfd.Denoiser(device="cuda")
