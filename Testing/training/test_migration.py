"""The stored checkpoints are 0.2.0's, interrupted while training on `cohort`."""

import shutil
from pathlib import Path

import pytest
import torch

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.description import load_model
from LowFieldDenoiseLib.training.run import CHECKPOINT_FILE
from LowFieldDenoiseLib.training.run.checkpoint import load_checkpoint
from LowFieldDenoiseLib.training.run.folder import build_objective
from LowFieldDenoiseLib.training.run.migration import as_it_was_built, migrate_checkpoint
from LowFieldDenoiseLib.training.settings import choose_settings

STORED = Path(__file__).parent / "stored"
BLOCKS = {"dae": (1, 1, 1), "cyclegan": (1,)}


def test_a_run_that_0_2_0_began_resumes_with_its_own_command(cohort, tmp_path):
    shutil.copy(STORED / "dae-0.2.0.safetensors", tmp_path / CHECKPOINT_FILE)
    reports = []
    run = {"channels": 8, "blocks": BLOCKS["dae"], "patch_mm": 16, "scanner": "paper", "steps": 28}
    model = lfd.train("dae", high_field=cohort, out=tmp_path, progress=reports.append, **run)
    assert [report.step for report in reports] == [27, 28]
    description = load_model(model).description
    assert description.validation.psnr > description.validation.input_psnr + 0.1
    assert description.training.earlier_settings == ({"until_step": 26, "lesion_weight": 0.2},)


def test_a_cycle_gan_resumes_although_the_default_bottleneck_is_now_another(cohort, tmp_path):
    shutil.copy(STORED / "cyclegan-0.2.0.safetensors", tmp_path / CHECKPOINT_FILE)
    run = {"channels": 8, "blocks": BLOCKS["cyclegan"], "patch_mm": 16, "scanner": "paper"}

    def interrupt(report):
        raise KeyboardInterrupt(report.step)

    with pytest.raises(KeyboardInterrupt, match="4"):
        lfd.train("cyclegan", high_field=cohort, out=tmp_path, progress=interrupt, steps=28, **run)


def test_a_run_resumes_although_the_model_that_it_started_from_is_now_another(cohort, tmp_path):
    shutil.copy(STORED / "dae-0.2.0.safetensors", tmp_path / CHECKPOINT_FILE)
    reports = []
    run = {"init": "dae", "patch_mm": 16, "scanner": "paper", "steps": 28}
    lfd.train("dae", high_field=cohort, out=tmp_path, progress=reports.append, **run)
    assert [report.step for report in reports] == [27, 28]


@pytest.mark.parametrize("kind", BLOCKS)
def test_every_network_keeps_its_weights_and_their_moments(kind):
    stored = load_checkpoint(STORED / f"{kind}-0.2.0.safetensors")
    objective = build_objective(as_it_was_built(choose_settings(kind, None, {}), stored))
    migrated = migrate_checkpoint(stored, objective)
    objective.load_state_dict(migrated.weights)
    parameters = [each for group in objective.parameter_groups() for each in group["params"]]
    for number, moments in migrated.moments.items():
        assert moments["momentum"].shape[:2] == parameters[number].shape[:2]
        assert moments["momentum"].numel() == parameters[number].numel()
    reshaped = [name for name in stored.weights if name.endswith("embedding.hidden.weight")]
    assert len(migrated.moments) == len(stored.moments) - len(reshaped)
    assert torch.equal(objective.restorer.up.weight, stored.weights["restorer.up.weight"])
