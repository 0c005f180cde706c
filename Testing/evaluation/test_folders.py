import csv
import json

import nibabel
import numpy as np
import pytest
from files.makers import save_series
from phantoms import phantom

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.cli import main


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, person, error=0.0):
    volume = phantom(person)
    lfd.write(volume.with_voxels(volume.voxels + error), path, overwrite=True)


def compare(arguments):
    return main(["compare", *arguments.split()])


def test_methods_are_matched_by_subject_session_and_contrast(tmp_path, capsys):
    scans = ["sub-1_ses-a_%sT1w", "sub-1_ses-b_%sT1w", "sub-1_ses-b_%sT2w", "sub-1x_ses-a_%sT1w"]
    for person, scan in enumerate(scans):
        write(f"high/{scan % 'acq-3T_'}.nii", person)
        write(f"low/{scan % ''}.nii", person, 10)
        write(f"tool/{scan % 'desc-clean_'}.nrrd", person, 1)
    write("high/sub-2_ses-a_T1w.nii", 9)
    assert compare("low tool high --out out") == 0
    assert "4 scored, 0 failed, 1 left out" in capsys.readouterr().out
    rows = list(csv.DictReader((tmp_path / "out/scores.csv").read_text().splitlines()))
    assert [row["method"] for row in rows] == ["low", "tool"] * 4
    assert [row["reference"] for row in rows[::2]] == [f"{scan % 'acq-3T_'}.nii" for scan in scans]
    assert [float(row["psnr"]) for row in rows] == pytest.approx([20, 40] * 4, abs=0.2)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == 5 and "sub-2_ses-a_T1w.nii" in page


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (
            "low/sub-2_T1w tool/sub-2_T1w high/sub-2_run-1_T1w high/sub-2_run-2_T1w",
            "2 counterparts",
        ),
        ("low/sub-2_T1w tool/sub-2_T1w high/sub-2_T2w", "In the references"),
        ("low/sub-2_T1w high/sub-2_T1w", "In tool"),
        ("low/sub-1_ses-a_run-2_T1w", "belongs to sub-1_ses-a_T1w"),
        ("low/sub-1_ses-b_T1w tool/sub-1_ses-b_T1w", "another session"),
    ],
)
def test_a_doubtful_match_is_a_message_and_the_rest_go_on(no_pictures, files, reason):
    sound = [f"{folder}/sub-1_ses-a_T1w" for folder in ("low", "tool", "high")]
    for file in [*sound, *files.split()]:
        write(f"{file}.nii", 0)
    study = lfd.compare_folders(["low", "tool"], "high", out="out")
    assert list(study.scores) == ["sub-1_ses-a_T1w.nii"]
    [message] = study.failures.values()
    assert reason in message


def test_one_visit_is_not_scored_against_another_s_reference(no_pictures):
    for name in "low/ann_visit1", "low/ann_visit2", "high/ann_visit1":
        write(f"{name}.nii", 0)
    study = lfd.compare_folders("low", "high", out="out")
    assert list(study.scores) == ["ann_visit1.nii"]
    assert "another session" in study.failures["ann_visit2.nii"]


def test_results_and_maps_inside_a_folder_are_not_among_its_scans(no_pictures):
    write("high/ann.nii", 0)
    lfd.write(lfd.simulate(phantom(0)), "low/ann.nii")
    for folder in "one", "two":
        assert main(["denoise", "low", f"low/{folder}", "--removed", f"low/{folder}/map"]) == 0
    study = lfd.compare_folders(["low", "low/two"], "high", out="out")
    assert study.tally == "1 scored, 0 failed."


def test_a_rerun_follows_a_changed_reference_and_refuses_other_settings(no_pictures):
    write("low/ann.nii", 0, 10)
    write("high/ann.nii", 0)
    before = lfd.compare_folders("low", "high", out="out").values("low", "psnr")
    write("high/ann.nii", 0, 9)
    assert lfd.compare_folders("low", "high", out="out").values("low", "psnr")[0] > before[0] + 15
    with pytest.raises(lfd.LowFieldError, match="other settings"):
        lfd.compare_folders("low", "high", out="out", align=True)


@pytest.mark.parametrize("mask", ["masks", "masks/sub-1_desc-brain_mask.nii"])
def test_a_mask_is_one_image_or_a_folder(no_pictures, mask):
    inside = np.zeros(phantom(0).voxels.shape)
    inside[15:35, 15:35, 15:35] = 1
    lfd.write(phantom(0).with_voxels(inside), "masks/sub-1_desc-brain_mask.nii")
    write("low/sub-1_T1w.nii", 0, 5 * (1 - inside))
    write("high/sub-1_T1w.nii", 0)
    assert lfd.compare_folders("low", "high", out="out", mask=mask).values("low", "psnr") == [140]


def test_other_units_are_scored_with_a_warning_unless_aligned(no_pictures, caplog):
    write("low/ann.nii", 0, 4 * phantom(0).voxels)
    write("high/ann.nii", 0)
    plain, aligned = (
        lfd.compare_folders("low", "high", out=f"out{align}", align=align).rows["ann.nii"]["low"]
        for align in (False, True)
    )
    assert plain.psnr < 0 and "5 times as bright" in plain.warning
    assert aligned.psnr > 35 and not aligned.warning
    assert compare("low/ann.nii high/ann.nii") == 0
    assert "5 times as bright as the reference. Try --align." in caplog.text


def test_several_images_are_scored_in_order(capsys):
    for name, error in {"a": 10, "b": 1, "high": 0}.items():
        write(f"{name}.nii", 0, error)
    assert compare("a.nii b.nii high.nii --json --figure f.png") == 0
    scores = [json.loads(line)["psnr"] for line in capsys.readouterr().out.splitlines()]
    assert scores == pytest.approx([20, 40], abs=0.2)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("series.nii high/ann.nii", "2 volumes"),
        ("low high", "Add --out"),
        ("low high --out out --json", "single images"),
        ("low high --out out", "No scan could be scored"),
        ("low/bob.nii high/ann.nii --mask series.nii --difference series.nii --overwrite", "input"),
    ],
)
def test_advice_names_only_options_that_compare_has(tmp_path, capsys, arguments, advice):
    write("low/bob.nii", 1)
    write("high/ann.nii", 0)
    nibabel.save(nibabel.Nifti1Image(np.ones((40, 40, 40, 2), "f4"), np.eye(4)), "series.nii")
    assert compare(arguments) == 1
    message = capsys.readouterr().err
    assert advice in message and "--volume" not in message
    assert not (tmp_path / "out/scores.csv").exists()


def test_our_own_output_that_fell_back_is_shown_as_such(no_pictures, broken_network):
    write("high/ann.nii", 0)
    lfd.write(lfd.simulate(phantom(0)), "low/ann.nii")
    main(["denoise", "low", "clean"])
    study = lfd.compare_folders(["low", "clean"], "high", out="out")
    assert [study.count(method, "fallback") for method in study.methods] == [0, 1]


def test_a_dicom_series_is_one_image_and_a_tree_of_them_a_method(tmp_path, no_pictures):
    for person, name in enumerate(("ann", "bob")):
        save_series(tmp_path / "low" / name, (10 * phantom(person).voxels).astype(np.int16))
        lfd.write(lfd.read(f"low/{name}"), f"high/{name}_T1w.nii")
    assert compare("low/ann high/ann_T1w.nii") == 0
    assert lfd.compare_folders("low", "high", out="out").values("low", "psnr") == [140, 140]


def test_masks_and_sessions_are_matched_despite_other_words(no_pictures):
    write("low/sub-1_ses-2_acq-axi_run-1_T1w.nii", 0)
    write("high/sub-1_ses-1_acq-axi_run-1_T1w.nii", 1)
    write("high/sub-1_ses-2_acq-3T_T1w.nii", 0)
    write("low/ann_T1w.nii", 2)
    write("high/ann_T1w.nii", 2)
    write("masks/ann_brain_mask.nii", 2)
    write("masks/sub-1_ses-2_mask.nii", 0)
    study = lfd.compare_folders("low", "high", out="out", mask="masks")
    assert study.values("low", "psnr") == [140, 140]


def test_a_reference_of_another_dicom_patient_is_remarked_on(tmp_path, no_pictures):
    voxels = (10 * phantom(0).voxels).astype(np.int16)
    for folder in "low", "high":
        save_series(tmp_path / folder / "ann", voxels, PatientID=folder)
    study = lfd.compare_folders("low", "high", out="out")
    assert "another patient" in study.rows["ann/"]["low"].warning
