import csv
import shutil
from dataclasses import replace

import pytest
from phantoms import phantom, write_cohort

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.cli import main
from LowFieldDenoiseLib.models.description import load_model
from LowFieldDenoiseLib.simulation.presets import PRESETS


def rows_in(out):
    return list(csv.DictReader((out / "scores.csv").read_text(encoding="utf-8").splitlines()))


def page_in(out):
    return (out / "report.html").read_text(encoding="utf-8")


def test_a_study_survives_a_bad_scan_keeps_names_as_text_and_resumes(tmp_path, monkeypatch):
    scans, out = write_cohort(tmp_path / "scans", 1), tmp_path / "out"
    lfd.write(phantom(5), scans / "=1+&b.nii")
    lfd.write(phantom(5).with_voxels(phantom(5).voxels > 50), scans / "mask.nii")
    (scans / "broken.nii").write_text("not a scan")
    models = ["dae", shutil.copytree(load_model("dae").folder, tmp_path / "$other^$")]
    study = lfd.evaluate(scans, out=out, models=models)
    assert (list(study.failures), list(study.left_out)) == (["broken.nii"], ["mask.nii"])
    assert min(study.values("dae", "psnr")) > max(study.values("interpolation", "psnr"))
    assert [row["scan"] for row in rows_in(out)] == ["'=1+&b.nii"] * 3 + ["person0_T1w.nii"] * 3
    page = page_in(out)
    assert "=1+&amp;b" in page and "&b.nii" not in page and "://" not in page
    assert str(tmp_path) not in page
    assert "1.5 x 1.5 x 1.5 mm" in page and load_model("dae").sha256 in page

    monkeypatch.setattr(lfd.Denoiser, "restore", lambda *_, **__: pytest.fail("scored again"))
    assert lfd.evaluate(scans, out=out, models=models).scores == study.scores
    assert main(["evaluate", str(scans), "--out", str(out), "--preset", "noisy"]) == 1
    assert page_in(out) == page


def test_a_preset_of_ones_own_is_scored_against_its_own_contrast_and_shading(tmp_path, no_pictures):
    swoop = PRESETS["swoop-t2"]
    flawless = replace(
        swoop.acquisition, spacing_mm=(1, 1, 1), snr=1000, taper=(0, 0, 0), denoiser=None
    )
    scans = write_cohort(tmp_path / "scans", 1)
    preset = replace(swoop, description="Ours", acquisition=flawless)
    study = lfd.evaluate(scans, out=tmp_path / "out", models=["dae"], preset=preset)
    assert study.values("interpolation", "psnr")[0] > 50
    assert "CSF 3.80 and grey matter 1.30 times" in page_in(tmp_path / "out")


def test_each_scan_has_its_own_noise_whatever_else_is_in_the_folder(tmp_path, no_pictures):
    def scores(*names):
        folder = tmp_path / "".join(names)
        for name in names:
            lfd.write(phantom(0), folder / f"{name}.nii")
        return lfd.evaluate(folder, out=folder / "out", models=["dae"]).scores

    both = scores("ann", "bob")
    assert both["ann.nii"] != both["bob.nii"]
    assert scores("bob")["bob.nii"] == both["bob.nii"]


def test_a_session_is_scored_beside_one_scan_and_the_aligned_average(tmp_path, brain, no_pictures):
    lfd.write(brain, tmp_path / "scans" / "head.nii")
    options = ["--model=dae", "--preset=thick", "--planes=3"]
    assert (
        main(["evaluate", str(tmp_path / "scans"), "--out", str(tmp_path / "out"), *options]) == 0
    )
    psnr = {row["method"]: float(row["psnr"]) for row in rows_in(tmp_path / "out")}
    assert list(psnr) == ["interpolation", "aligned average", "dae", "dae (3 planes)"]
    assert psnr["interpolation"] < psnr["aligned average"] < psnr["dae (3 planes)"]
    assert psnr["dae"] < psnr["dae (3 planes)"]


def test_a_result_that_fell_back_is_shown_as_such(tmp_path, broken_network, no_pictures):
    out = tmp_path / "out"
    study = lfd.evaluate(write_cohort(tmp_path / "scans", 1), out=out, models=["dae"])
    assert [bool(row["fallback"]) for row in rows_in(out)] == [False, True]
    assert "1 only interpolated" in str(study)
    assert "1 of 1 only interpolated" in page_in(out)
