import csv
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from phantoms import phantom, write_cohort

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.description import load_model
from LowFieldDenoiseLib.simulation.acquisition import Acquisition
from LowFieldDenoiseLib.simulation.presets import Preset
from LowFieldDenoiseLib.training.run.optimiser import Soap

TINY_DAE = {"channels": 8, "blocks": (1, 1, 1), "patch_mm": 16, "scanner": "paper"}
TINY_CYCLEGAN = {"channels": 16, "blocks": (1,), "patch_mm": 24, "scanner": "paper"}


def gain_db(model, snr=None):
    unseen = phantom(99)
    low = lfd.simulate(unseen, snr=snr)
    return (
        lfd.compare(lfd.denoise(low, model=model, like=unseen), unseen).psnr
        - lfd.compare(low, unseen).psnr
    )


def interrupt(progress):
    if progress.validation_psnr:
        raise KeyboardInterrupt


def weights(folder, name="weights"):
    return safetensors.numpy.load_file(folder / f"{name}.safetensors")


def curves(folder):
    return list(csv.DictReader((folder / "curves.csv").read_text().splitlines()))


@pytest.fixture(scope="module")
def tiny_dae(cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("models") / "tiny"
    return lfd.train("dae", high_field=cohort, out=out, steps=140, learning_rate=0.01, **TINY_DAE)


def test_a_tiny_dae_learns_is_exported_and_denoises(tiny_dae, cohort):
    assert gain_db(tiny_dae) > 1
    first, *_, last = curves(tiny_dae)
    assert float(last["psnr"]) > float(first["psnr"])
    description = load_model(tiny_dae).description
    data = description.training.data
    assert (data.high_field_scans, data.validation_scans) == (2, 1)
    assert len(description.lesion_tests) == 3
    with pytest.raises(lfd.LowFieldError, match="already holds a model"):
        lfd.train("dae", high_field=cohort, out=tiny_dae)


def test_a_finished_model_s_folder_holds_nobody_s_anatomy(tiny_dae):
    files = {file.name for file in tiny_dae.iterdir()}
    assert files == {
        "model.json",
        *load_model(tiny_dae).description.sha256,
        "curves.csv",
        "curves.png",
    }


def test_fine_tuning_on_a_user_s_own_preset_is_scored_against_its_start(tiny_dae, cohort, tmp_path):
    ours = Preset("Ours", Acquisition(spacing_mm=tuple(np.array([1, 1, 2])), snr=4))
    run = {"high_field": cohort, "out": tmp_path, "init": tiny_dae, "steps": 30, "patch_mm": 16}
    with pytest.raises(KeyboardInterrupt):
        lfd.train("dae", scanner=ours, progress=interrupt, **run)
    reports = []
    model = load_model(lfd.train("dae", scanner=ours, progress=reports.append, **run))
    start, *_, last = curves(model.folder)
    assert start["step"] == "0"
    assert float(start["psnr"]) == pytest.approx(reports[0].start_psnr)
    assert float(last["start_psnr"]) < model.description.validation.psnr
    assert model.description.training.recipe["scanner"]["acquisition"]["snr"] == 4
    assert model.description.nearest_lesion_test((1, 1, 2), 4).voxel_mm == (1, 1, 2)


def test_a_run_that_loses_gives_back_its_start_and_can_go_on(tiny_dae, cohort, tmp_path, caplog):
    run = {"high_field": cohort, "out": tmp_path, "init": tiny_dae, **TINY_DAE}
    model = load_model(lfd.train("dae", steps=3, learning_rate=0.1, **run))
    assert model.description == load_model(tiny_dae).description
    assert "holds tiny unchanged" in caplog.text
    assert "does not beat the starting model" in caplog.text
    assert {file.name for file in tmp_path.iterdir()} == {
        *(file.name for file in tiny_dae.iterdir()),
        "checkpoint.safetensors",
    }
    reports = []
    lfd.train("dae", steps=4, progress=reports.append, **run)
    assert [report.step for report in reports] == [4]


def test_curves_that_are_held_open_do_not_stop_the_run(cohort, tmp_path, monkeypatch, caplog):
    replace = Path.replace

    def as_on_windows(partial, target):
        if target.name == "curves.csv":
            raise PermissionError(13, "Access is denied")
        return replace(partial, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    assert load_model(lfd.train("dae", high_field=cohort, out=tmp_path, steps=1, **TINY_DAE))
    assert "curves are out of date" in caplog.text


def test_running_out_of_memory_says_what_to_change(cohort, tmp_path, monkeypatch):
    def exhausted(_):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(Soap, "step", exhausted)
    with pytest.raises(lfd.LowFieldError, match=r"out of memory.*smaller batch_size"):
        lfd.train("dae", high_field=cohort, out=tmp_path, **TINY_DAE)


def test_a_resumed_run_ends_exactly_where_an_unbroken_one_does(cohort, tmp_path):
    run = {"high_field": cohort, "steps": 32, **TINY_DAE}
    with pytest.raises(KeyboardInterrupt):
        lfd.train("dae", out=tmp_path / "broken", progress=interrupt, **run)
    with pytest.raises(lfd.LowFieldError, match="unfinished run with other seed"):
        lfd.train("dae", out=tmp_path / "broken", seed=1, **run)
    reports = []
    resumed = lfd.train("dae", out=tmp_path / "broken", progress=reports.append, **run)
    assert reports[0].step > 20
    assert reports[0].seconds_left > 0 == reports[-1].seconds_left
    assert all(0 <= report.waiting_share <= 1 for report in reports)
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
    record = load_model(lfd.train("dae", lesion_weight=2, **run)).description.training
    assert record.recipe["lesion_weight"] == 2
    assert [change["lesion_weight"] for change in record.earlier_settings] == [1]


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
    assert load_model(model).description.training.data.low_field_scans == 2


def test_a_cycle_gan_learns_with_no_pairs_and_adapts_to_real_scans(
    cohort, tmp_path, few_candidates
):
    model = lfd.train("cyclegan", high_field=cohort, out=tmp_path / "m", steps=50, **TINY_CYCLEGAN)
    assert gain_db(model) > 0.5
    site = write_cohort(tmp_path / "site", 2, lambda v: lfd.simulate(v, snr=5), first_seed=10)
    sides = {"high_field": cohort, "low_field": site}
    adapted = lfd.train("cyclegan", init=model, out=tmp_path / "a", steps=30, patch_mm=24, **sides)
    assert gain_db(adapted, snr=5) > gain_db(model, snr=5) + 0.1
    first, *_, last = curves(adapted)
    assert float(last["noise_left"]) < float(first["noise_left"])
    before, after = weights(model, "companions"), weights(adapted, "companions")
    assert 0 < max(abs(after[name] - before[name]).max() for name in before) < 0.01


@pytest.mark.skipif(
    sys.platform == "win32", reason="torchrun needs libuv, which Windows builds lack"
)
def test_two_processes_train_one_model(cohort, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [
        *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"),
        *("--master-addr=127.0.0.1", f"--master-port={port}", "-m", "LowFieldDenoiseLib"),
        *("train", "cyclegan", "--device=cpu", "--steps=6", "--channels=16", "--blocks=1"),
        *("--patch-mm=16", "--scanner=paper", "--high-field", cohort, "--out", tmp_path / "m"),
    ]
    run = subprocess.run(command, capture_output=True, timeout=600)
    assert run.returncode == 0, run.stderr.decode()
    record = load_model(tmp_path / "m").description.training
    assert (record.steps, record.processes) == (6, 2)


def test_a_model_with_a_fault_is_never_exported(cohort, tmp_path, caplog):
    too_narrow_to_carry_detail = {**TINY_CYCLEGAN, "channels": 1}
    with pytest.raises(lfd.LowFieldError, match="No model was exported"):
        lfd.train(
            "cyclegan", high_field=cohort, out=tmp_path / "m", steps=1, **too_narrow_to_carry_detail
        )
    assert "set aside" in caplog.text
    assert not (tmp_path / "m" / "model.json").exists()
