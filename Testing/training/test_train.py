import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from phantoms import phantom, write_cohort

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.description import STAGES_FILE, load_model
from LowFieldDenoiseLib.training.run.process_group import Team

TINY_DAE = {"channels": 8, "blocks": (1, 1, 1), "patch_mm": 16, "scanner": "paper"}
TINY_CYCLEGAN = {"channels": 64, "blocks": (1,), "patch_mm": 24, "scanner": "paper"}


def gain_db(model):
    unseen = phantom(99)
    low = lfd.simulate(unseen)
    return (
        lfd.compare(lfd.denoise(low, model=model, like=unseen), unseen).psnr
        - lfd.compare(low, unseen).psnr
    )


def interrupt(progress):
    if progress.validation_psnr:
        raise KeyboardInterrupt


def weights(folder, name="weights"):
    return safetensors.numpy.load_file(folder / f"{name}.safetensors")


def test_a_tiny_dae_learns_is_exported_and_denoises(cohort, tmp_path):
    reports = []
    model = lfd.train(
        "dae",
        high_field=cohort,
        out=tmp_path / "m",
        steps=100,
        learning_rate=0.01,
        progress=reports.append,
        **TINY_DAE,
    )
    assert gain_db(model) > 1
    assert all(0 <= report.waiting_share <= 1 for report in reports)
    assert reports[0].seconds_left > 0 == reports[-1].seconds_left
    curve = list(csv.DictReader((model / "curves.csv").read_text().splitlines()))
    assert float(curve[-1]["psnr"]) > float(curve[0]["psnr"])
    assert {file.name for file in model.iterdir()} == {
        *("model.json", "weights.safetensors", "network.onnx", "stages.json"),
        *("curves.csv", "curves.png", "preview.png"),
    }
    data = load_model(model).description["training"]["data"]
    assert (data["high_field_scans"], data["validation_scans"]) == (2, 1)
    with pytest.raises(lfd.LowFieldError, match="already holds a model"):
        lfd.train("dae", high_field=cohort, out=model)


def test_a_resumed_run_ends_exactly_where_an_unbroken_one_does(cohort, tmp_path):
    run = {"high_field": cohort, "steps": 32, **TINY_DAE}
    with pytest.raises(KeyboardInterrupt):
        lfd.train("dae", out=tmp_path / "broken", progress=interrupt, **run)
    with pytest.raises(lfd.LowFieldError, match="unfinished run with other seed"):
        lfd.train("dae", out=tmp_path / "broken", seed=1, **run)
    reports = []
    resumed = lfd.train("dae", out=tmp_path / "broken", progress=reports.append, **run)
    assert reports[0].step > 20
    whole = weights(lfd.train("dae", out=tmp_path / "whole", **run))
    for name, values in weights(resumed).items():
        np.testing.assert_allclose(values, whole[name], atol=1e-4)


def test_a_second_run_in_the_same_folder_is_refused(cohort, tmp_path):
    run = {"high_field": cohort, "out": tmp_path / "m", "steps": 1, **TINY_DAE}
    with pytest.raises(lfd.LowFieldError, match="Another run is training"):
        lfd.train("dae", progress=lambda _: lfd.train("dae", **run), **run)


def test_a_setting_changed_on_resuming_is_recorded(cohort, tmp_path):
    run = {"high_field": cohort, "out": tmp_path / "m", "steps": 27, **TINY_DAE}
    with pytest.raises(KeyboardInterrupt):
        lfd.train("dae", progress=interrupt, lesion_weight=1, **run)
    record = load_model(lfd.train("dae", lesion_weight=2, **run)).description["training"]
    assert record["recipe"]["lesion_weight"] == 2
    assert [change["lesion_weight"] for change in record["earlier_settings"]] == [1]


def test_aligned_pairs_in_other_units_train_a_dae_that_keeps_its_input_s(cohort, tmp_path):
    def scanner(volume):
        return lfd.simulate(volume.with_voxels(volume.voxels * 30), preset="noisy", snr=8)

    low = write_cohort(tmp_path / "low", 3, scanner)
    model = lfd.train(
        "dae",
        high_field=cohort,
        low_field=low,
        out=tmp_path / "m",
        steps=70,
        learning_rate=0.01,
        **TINY_DAE,
    )
    assert gain_db(model) > 0.5
    assert load_model(model).description["training"]["data"]["low_field_scans"] == 2


def test_a_low_field_scan_with_no_partner_is_named(cohort, tmp_path):
    low = write_cohort(tmp_path / "low", 1, lfd.simulate, first_seed=7)
    with pytest.raises(lfd.LowFieldError, match=r"person7.*0 high-field scans"):
        lfd.train("dae", high_field=cohort, low_field=low, out=tmp_path / "m", **TINY_DAE)


def test_a_cycle_gan_learns_with_no_pairs_and_adapts_to_real_scans(cohort, tmp_path):
    model = lfd.train("cyclegan", high_field=cohort, out=tmp_path / "m", steps=40, **TINY_CYCLEGAN)
    assert gain_db(model) > 0.5
    site = write_cohort(tmp_path / "site", 2, lfd.simulate, first_seed=10)
    adapted = lfd.train(
        "cyclegan",
        high_field=cohort,
        low_field=site,
        init=model,
        out=tmp_path / "a",
        steps=2,
        patch_mm=24,
        seed=1,
    )
    assert gain_db(adapted) > 0.4
    before, after = weights(model, "companions"), weights(adapted, "companions")
    assert all(abs(after[name] - before[name]).max() < 0.01 for name in before)


@pytest.mark.parametrize("kind, tiny", [("dae", TINY_DAE), ("cyclegan", TINY_CYCLEGAN)])
def test_mixed_precision_gives_nearly_the_same_loss(kind, tiny, cohort, tmp_path, monkeypatch):
    def loss(folder, is_mixed):
        monkeypatch.setattr(
            Team, "precision", lambda _: torch.autocast("cpu", torch.bfloat16, enabled=is_mixed)
        )
        reports = []
        lfd.train(kind, high_field=cohort, out=folder, steps=2, progress=reports.append, **tiny)
        return reports[-1].loss

    exact = loss(tmp_path / "exact", False)
    assert exact != loss(tmp_path / "mixed", True) == pytest.approx(exact, rel=0.02)


def test_the_changelog_s_upgrade_gives_an_old_model_stages_and_the_same_result(cohort, tmp_path):
    old = Path(__file__).parents[1] / "stored" / "model-without-stages"
    new = lfd.train(
        "dae", high_field=cohort, init=old, out=tmp_path / "m", steps=1, learning_rate=1e-9
    )
    assert load_model(new).has(STAGES_FILE)
    scan = lfd.read(old / "scan.nii.gz")
    before, after = (lfd.denoise(scan, model=model).voxels for model in (old, new))
    np.testing.assert_allclose(after, before, atol=1e-4 * before.max())


def test_two_processes_train_one_model(cohort, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", "--master-port=29617", "-m", "LowFieldDenoiseLib"]
    options = [
        "--device",
        "cpu",
        "--steps",
        "3",
        "--channels",
        "64",
        "--blocks",
        "1",
        "--patch-mm",
        "24",
    ]
    places = ["--high-field", cohort, "--out", tmp_path / "m"]
    run = subprocess.run(
        [*launcher, "train", "cyclegan", *options, *places], capture_output=True, timeout=600
    )
    assert run.returncode == 0, run.stderr.decode()
    record = json.loads((tmp_path / "m" / "model.json").read_text())["training"]
    assert (record["steps"], record["processes"]) == (3, 2)


def test_a_model_with_a_fault_is_never_exported(cohort, tmp_path, caplog):
    too_narrow_to_carry_detail = {**TINY_CYCLEGAN, "channels": 1}
    with pytest.raises(lfd.LowFieldError, match="No model was exported"):
        lfd.train(
            "cyclegan", high_field=cohort, out=tmp_path / "m", steps=1, **too_narrow_to_carry_detail
        )
    assert "set aside" in caplog.text
    assert not (tmp_path / "m" / "model.json").exists()
