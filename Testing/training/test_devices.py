"""What training asks of PyTorch on GPUs. Its answers are stood in for: no GPU is used."""

import pytest
import torch

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.training.run import process_group
from LowFieldDenoiseLib.training.run.precision import has_bfloat16


@pytest.fixture
def third_process(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("LOCAL_RANK", "2")


@pytest.mark.parametrize(("capability", "is_mixed"), [((7, 5), False), ((8, 0), True)])
def test_bfloat16_needs_compute_capability_8(monkeypatch, capability, is_mixed):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert has_bfloat16(torch.device("cuda")) == is_mixed
    assert not has_bfloat16(torch.device("mps"))


@pytest.mark.parametrize(("has_nccl", "backend"), [(True, "nccl"), (False, "gloo")])
def test_a_process_uses_its_own_gpu_and_nccl_only_where_it_exists(
    third_process, monkeypatch, has_nccl, backend
):
    asked = []

    def choose_device(device, index):
        asked.append(index)
        return "cuda", None

    def init_process_group(backend, timeout):
        raise ConnectionError(backend)

    monkeypatch.setattr(process_group, "choose_device", choose_device)
    monkeypatch.setattr(torch.cuda, "set_device", asked.append)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(torch.distributed, "init_process_group", init_process_group)
    with pytest.raises(ConnectionError, match=backend), process_group.join_process_group("auto"):
        pass
    assert asked == [2, 2]


def test_a_process_does_not_fall_back_to_the_cpu_alone(third_process, monkeypatch):
    monkeypatch.setattr(process_group, "choose_device", lambda *_: ("cpu", "Using the CPU."))
    with (
        pytest.raises(lfd.LowFieldError, match="Process 2 has no CUDA GPU"),
        process_group.join_process_group("auto"),
    ):
        pass
