import csv
import shutil

import pytest
from phantoms import phantom, write_cohort
from scipy import stats

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.cli import main
from LowFieldDenoiseLib.evaluation.statistics import paired_difference
from LowFieldDenoiseLib.models.description import load_model


def test_a_study_survives_a_bad_scan_keeps_names_as_text_and_resumes(tmp_path, monkeypatch):
    scans, out = write_cohort(tmp_path / "scans", 1), tmp_path / "out"
    lfd.write(phantom(5), scans / "=1+<b>.nii")
    (scans / "broken.nii").write_text("not a scan")
    models = ["dae", shutil.copytree(load_model("dae").folder, tmp_path / "$other^$")]
    study = lfd.evaluate(scans, out=out, models=models)
    assert list(study.failures) == ["broken.nii"]
    assert min(study.values("dae", "psnr")) > max(study.values("interpolation", "psnr"))
    rows = list(csv.DictReader((out / "scores.csv").read_text().splitlines()))
    assert [row["scan"] for row in rows] == ["'=1+<b>.nii"] * 3 + ["person0_T1w.nii"] * 3
    page = (out / "report.html").read_text()
    assert "=1+&lt;b&gt;" in page and "<b>" not in page and "http" not in page.split("base64")[0]
    assert page.count('src="data:image/png') == 4

    monkeypatch.setattr(lfd.Denoiser, "restore", lambda *_, **__: pytest.fail("scored again"))
    assert lfd.evaluate(scans, out=out, models=models).scores == study.scores
    assert main(["evaluate", str(scans), "--out", str(out), "--preset", "noisy"]) == 1
    assert (out / "report.html").read_text() == page


def test_the_paired_test_and_its_interval_agree_with_scipy():
    first, second = [30.1, 28.4, 31.0, 29.5], [29.0, 28.1, 29.2, 29.4]
    ours, theirs = paired_difference(first, second), stats.ttest_rel(first, second)
    assert ours.p == pytest.approx(theirs.pvalue)
    assert ours.mean + ours.margin == pytest.approx(theirs.confidence_interval().high)
