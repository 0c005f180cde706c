"""Choosing and trusting a device. A GPU here is a stand-in that computes on the CPU."""

import multiprocessing
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

import numpy as np
import pytest
import torch

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.backends import devices, runner
from LowFieldDenoiseLib.models.backends.onnx_backend import onnx_backend
from LowFieldDenoiseLib.models.backends.protocol import Backend
from LowFieldDenoiseLib.models.backends.runner import Runner
from LowFieldDenoiseLib.models.description import load_model
from LowFieldDenoiseLib.models.example import random_input

OLD = Path(__file__).parents[1] / "stored" / "model-with-stages"
SMALL, LARGE = random_input((16, 16, 16)), random_input((160, 100, 100))
without_cuda = pytest.mark.skipif(torch.cuda.is_available(), reason="needs no CUDA device")


@dataclass
class StandInGpu:
    cpu: Backend
    room_voxels: float = inf
    fault: object = None
    device = "cuda"
    planes_held = inf

    def run(self, tile, progress):
        if tile.image.size > self.room_voxels:
            raise MemoryError
        outputs = self.cpu.run(tile, progress)
        return self.fault(*outputs) if self.fault else outputs


@pytest.fixture
def with_gpu(monkeypatch):
    """Makes a Runner on a machine whose GPU passes the general probe."""
    monkeypatch.setattr(devices, "_likely_device", lambda: "cuda")
    monkeypatch.setattr(devices, "_obstacle", lambda device, index: None)

    def make(model, device="auto", **traits):
        gpu = StandInGpu(onnx_backend(model), **traits)
        monkeypatch.setattr(runner, "_torch_backend", lambda model, device: gpu)
        return Runner(model, device)

    return make


@pytest.fixture(params=["with an example", "of format 1"])
def model(request, small_model):
    return small_model if request.param == "with an example" else load_model(OLD)


def test_a_gpu_that_only_rounds_differently_is_trusted(with_gpu, model):
    trusted = with_gpu(model, fault=lambda *outputs: [each.astype(np.float16) for each in outputs])
    trusted.run(SMALL)
    assert (trusted.device, trusted.notes) == ("cuda", ())


def crash(*outputs):
    raise RuntimeError("Conv3D is not supported\nand much more")


@pytest.mark.parametrize(
    ("traits", "cause"),
    [
        ({"fault": lambda image, error: (np.roll(image, 1), error)}, "known output"),
        ({"fault": lambda image, error: (image, 1.1 * error)}, "known output"),
        ({"fault": lambda image, error: (image, error * np.nan)}, "known output"),
        ({"fault": crash}, "(Conv3D is not supported)"),
        ({"room_voxels": 0}, "memory is full"),
    ],
)
def test_a_gpu_that_fails_the_known_output_is_never_used(with_gpu, model, traits, cause):
    passed_over, expected = with_gpu(model, **traits), Runner(model, "cpu").run(SMALL)
    for _ in range(2):
        assert np.array_equal(passed_over.run(SMALL), expected)
        assert passed_over.device == "cpu"
        assert [cause in note for note in passed_over.notes] == [True]
    with pytest.raises(lfd.LowFieldError, match="Cannot run on cuda") as refusal:
        with_gpu(model, "cuda", **traits)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("room_voxels", "device", "note"),
    [(1_000_000, "cuda", "smaller tiles"), (10_000, "cpu", "CPU is used instead")],
)
def test_a_shortage_of_memory_is_met_and_told_for_that_scan_only(
    with_gpu, room_voxels, device, note
):
    model = load_model(OLD)
    crowded = with_gpu(model, room_voxels=room_voxels)
    np.testing.assert_allclose(crowded.run(LARGE), Runner(model, "cpu").run(LARGE), atol=1e-5)
    assert crowded.device == device
    assert note in crowded.notes[-1]
    crowded.run(SMALL)
    assert (crowded.device, crowded.notes) == ("cuda", ())


def test_a_gpu_that_was_asked_for_does_not_give_way_to_the_cpu(with_gpu):
    with pytest.raises(lfd.LowFieldError, match="Memory ran out on cuda"):
        with_gpu(load_model(OLD), "cuda", room_voxels=10_000).run(LARGE)


def test_a_network_that_is_not_local_is_not_tiled_even_when_memory_is_short(with_gpu):
    model = load_model(OLD)
    model = replace(model, description=replace(model.description, reach_voxels=None))
    crowded = with_gpu(model, room_voxels=1_000_000)
    crowded.run(LARGE)
    assert crowded.notes == ("Memory ran out on cuda, so the CPU is used instead.",)


@without_cuda
@pytest.mark.parametrize(
    ("built_for_cuda", "cause"),
    [(True, "PyTorch cannot drive it"), (False, "--index-url https://download.pytorch.org")],
)
def test_a_gpu_that_pytorch_cannot_drive_is_passed_over_or_refused(
    monkeypatch, built_for_cuda, cause
):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built_for_cuda)
    monkeypatch.setattr(devices, "offered_devices", lambda: ["auto", "cpu", "cuda"])
    monkeypatch.setattr(devices, "_likely_device", lambda: "cuda")
    device, note = devices.choose_device("auto")
    assert device == "cpu"
    assert cause in note
    with pytest.raises(lfd.LowFieldError, match="Cannot run on cuda"):
        lfd.Denoiser(device="cuda")


def test_the_probe_touches_only_the_gpu_asked_for_and_checks_its_arithmetic(monkeypatch):
    places = set()

    def move(tensor, place):
        places.add(place)
        return tensor.flip(-1) if place == "cuda:1" else tensor

    monkeypatch.setattr(devices, "offered_devices", lambda: ["auto", "cpu", "cuda"])
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.Tensor, "to", move)
    assert devices.choose_device("cuda", 3) == ("cuda", None)
    assert places == {"cpu", "cuda:3"}
    with pytest.raises(lfd.LowFieldError, match="3D convolutions are wrong"):
        devices.choose_device("cuda", 1)


def test_an_intel_python_on_a_mac_is_offered_no_gpu(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    assert devices.offered_devices() == ["auto", "cpu"]
    assert devices.choose_device("auto") == ("cpu", None)
    with pytest.raises(lfd.LowFieldError, match="built for Apple silicon"):
        devices.choose_device("mps")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    assert devices.offered_devices() == ["auto", "cpu", "mps"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "tpu"}, "no device"),
        ({"backend": "jax"}, "no back end"),
        ({"backend": "onnx", "device": "cuda"}, "CPU only"),
        ({"memory_mb": 0}, "positive size"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(lfd.LowFieldError, match=cause):
        Runner(load_model(OLD), **options)


def test_a_runner_that_has_run_can_be_sent_to_a_spawned_worker(small_model):
    used = Runner(small_model, "cpu")
    expected = used.run(SMALL)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert np.array_equal(pool.submit(used.run, SMALL).result(), expected)
