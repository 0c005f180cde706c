"""Models that earlier versions trained. `gave-then.npz` holds what 0.2.0 made of one input."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.backends.runner import Runner
from LowFieldDenoiseLib.models.card import (
    Architecture,
    LesionTest,
    ModelCard,
    ScanCounts,
    TrainedRanges,
)
from LowFieldDenoiseLib.models.description import FORMAT_VERSION, load_model
from LowFieldDenoiseLib.models.example import random_input
from LowFieldDenoiseLib.models.export.folder import export_again
from LowFieldDenoiseLib.models.networks import build_restorer
from LowFieldDenoiseLib.models.weights import load_companions, migrate_weights

STORED = Path(__file__).parents[1] / "stored"
FROM_0_1, FROM_0_2 = STORED / "model-without-stages", STORED / "model-with-stages"
each_old_model = pytest.mark.parametrize("folder", [FROM_0_1, FROM_0_2], ids=["0.1.0", "0.2.0"])


def check_gives_what_it_gave(model, then_folder, backend):
    """The inputs that it never had are random, and must have no say."""
    then = dict(np.load(then_folder / "gave-then.npz"))
    expected = then.pop("restored"), then.pop("expected_error")
    given = replace(random_input(then["image"].shape), **then)
    outputs = Runner(model, "cpu", backend=backend).run(given)
    np.testing.assert_allclose(outputs, expected, atol=1e-5)


@each_old_model
@pytest.mark.parametrize("backend", ["onnx", "torch"])
def test_an_old_model_gives_what_it_gave_then(folder, backend):
    check_gives_what_it_gave(load_model(folder), folder, backend)


@each_old_model
def test_exported_again_it_is_the_same_model_in_todays_format(folder, tmp_path):
    old = load_model(folder)
    export_again(old, tmp_path)
    new = load_model(tmp_path)
    assert (old.description.format_version, new.description.format_version) == (1, FORMAT_VERSION)
    for name in [field.name for field in fields(ModelCard)] + ["reach_voxels", "alignment_voxels"]:
        assert getattr(new.description, name) == getattr(old.description, name)
    assert new.has("stages.json")
    check_gives_what_it_gave(new, folder, "onnx")
    torch.testing.assert_close(load_companions(new), load_companions(old), atol=1e-3, rtol=0)


def test_an_old_description_opens_whole():
    first, second = (load_model(folder).description for folder in (FROM_0_1, FROM_0_2))
    assert (first.architecture, first.objective) == (Architecture("unet", 8, (1, 1, 1)), "paired")
    assert (second.architecture, second.objective) == (Architecture("resnet", 24, (1,)), "cycle")
    assert first.trained_ranges == TrainedRanges((1.5, 1.5), (1.5, 1.5), 10, sessions=False)
    assert second.trained_ranges == TrainedRanges((1.6, 1.6), (5, 5), 15, sessions=False)
    assert first.lesion_tests == (LesionTest((1.5,) * 3, 10, {4: 0.649, 6: 0.786, 10: 0.867}),)
    assert (second.training.data, second.training.steps) == (ScanCounts(1, 1, 0), 30)
    assert second.validation.psnr == 25.98


def test_each_network_in_a_state_dict_is_migrated_once_and_nothing_else_is_touched():
    stored = safetensors.torch.load_file(FROM_0_2 / "companions.safetensors")
    random_state = torch.get_rng_state()
    migrated = migrate_weights(stored)
    assert torch.equal(torch.get_rng_state(), random_state)
    degrader = {k.removeprefix("degrader."): v for k, v in migrated.items() if "degrader." in k}
    build_restorer(load_model(FROM_0_2).description.architecture).load_state_dict(degrader)
    changed = [name for name in stored if migrated[name] is not stored[name]]
    assert changed == ["degrader.embedding.hidden.weight"]
    torch.testing.assert_close(migrate_weights(migrated), migrated, atol=0, rtol=0)
    torch.testing.assert_close(migrate_weights(stored), migrated, atol=0, rtol=0)


def test_a_model_from_0_1_still_denoises_a_scan_much_as_it_did():
    scan, then = (lfd.read(FROM_0_1 / name) for name in ("scan.nii.gz", "denoised.nii.gz"))
    now = lfd.denoise(scan, model=FROM_0_1, device="cpu")
    assert (now.voxels - then.voxels).std() < 0.05 * then.voxels.std()
