"""Folder runs of the command line: provenance, reruns, BIDS and the quality reports."""

import csv
import hashlib
import json
import shutil
import subprocess
import sysconfig
from pathlib import Path

import nibabel
import numpy as np
import pytest
from faults.harness import HEAD_IJK_TO_RAS, head, visible
from files.checks import contents
from files.makers import IDENTIFIERS, save_nifti, save_series

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.cli import main
from LowFieldDenoiseLib.io import read_provenance
from LowFieldDenoiseLib.models.backends.runner import Runner

SHAPE = 24, 28, 16


@pytest.fixture(autouse=True)
def cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("cohort/ann.nii")
    save("cohort/bob.nii")


def save(name, seed=0, **options):
    return save_nifti(Path(name), head(SHAPE, seed), HEAD_IJK_TO_RAS, **options)


def run(line):
    return main(line.split())


def images(folder):
    return sorted(name for name in contents(Path(folder)) if ".nii" in name)


def rows(folder):
    with Path(folder, "quality.csv").open(encoding="utf-8", newline="") as stream:
        return {row["output"]: row for row in csv.DictReader(stream)}


@pytest.mark.parametrize("line", ["cohort out", "cohort/ann.nii out/ann.nii"])
def test_an_output_records_how_it_was_made_and_its_header_names_nobody(line, denoiser):
    assert run(f"denoise {line} --resolution 1.5 1.5 3") == 0
    checksum = hashlib.sha256(Path("cohort/ann.nii").read_bytes()).hexdigest()
    header = read_provenance("out/ann.nii")
    sidecar = json.loads(Path("out/ann.json").read_text())["LowFieldDenoise"]
    for record in header, sidecar:
        assert record["version"] == lfd.__version__
        assert record["settings"]["model"] == "dae"
        assert record["settings"]["model_sha256"] == denoiser.model.sha256
        assert record["settings"]["resolution_mm"] == [1.5, 1.5, 3]
    assert header["sources"] == [{"sha256": checksum}]
    assert sidecar["sources"] == [{"name": "ann.nii", "sha256": checksum}]
    assert sorted(sidecar["findings"]["resolution_mm"]) == [1.5, 1.5, 3]


def test_a_sidecar_does_not_name_the_folder_of_a_dicom_series():
    save_series(Path("Zdenka"), head(SHAPE), HEAD_IJK_TO_RAS)
    assert run("denoise Zdenka sub-01.nii") == 0
    text = Path("sub-01.json").read_text()
    assert "series 3" in text and "Zdenka" not in text


@pytest.mark.parametrize("option", ["", "--sessions"])
def test_a_spike_fails_no_scan_of_a_folder(option):
    voxels = head(SHAPE).astype(np.float32)
    voxels[12, 12, 8] = 1e6
    for contrast in "T1w", "T2w":
        save_nifti(Path(f"spiked/ann_{contrast}.nii"), voxels, HEAD_IJK_TO_RAS)
    assert run(f"denoise spiked out {option}") == 0


def test_a_session_that_fails_says_which_scan_to_remove():
    save_nifti(Path("visit/ann_T2w_axial.nii"), np.ones(SHAPE), HEAD_IJK_TO_RAS)
    save("visit/ann_T2w_coronal.nii")
    assert run("denoise visit out --sessions") == 1
    assert rows("out")["ann_T2w.nii"]["notes"].startswith("ann_T2w_axial.nii: Every voxel")


def test_sessions_of_one_scan_each_are_remarked_on(capsys):
    assert run("denoise cohort out --sessions") == 0
    assert "nothing is fused" in capsys.readouterr().err


def test_a_sidecar_takes_the_place_of_no_other_file():
    Path("notes.json").write_text("mine")
    for output in "notes.nii", "cohort/ann.nrrd", "two.nii --removed two.mha", "notes.nii":
        assert run(f"denoise cohort/ann.nii {output} --overwrite") == 0
    assert Path("notes.json").read_text() == "mine"
    assert sorted(map(str, Path().rglob("*.json"))) == [
        str(Path("cohort/ann.nrrd.json")),
        "notes.json",
        "notes.nii.json",
        "two.mha.json",
        "two.nii.json",
    ]


@pytest.mark.parametrize(
    "change", ["--model cyclegan", "--resolution 2 2 2", "--like cohort/ann.nii", "--sessions"]
)
def test_other_settings_neither_keep_nor_replace_results_unasked(change, capsys):
    assert run("denoise cohort out") == 0
    before = contents(Path("out"))
    assert run(f"denoise cohort out {change}") == 1
    assert "other settings" in capsys.readouterr().err
    assert contents(Path("out")) == before
    assert run(f"denoise cohort out {change} --overwrite") == 0
    assert "2 written" in capsys.readouterr().out


def test_a_rerun_notices_a_change_in_any_file_of_a_scan_and_still_reports_them_all(capsys):
    save("cohort/pair.hdr", kind=nibabel.Nifti1Pair)
    slices = save_series(Path("cohort/series"), head(SHAPE), HEAD_IJK_TO_RAS)
    assert run("denoise cohort out") == 0
    for file in Path("cohort/pair.img"), slices[7]:
        file.write_bytes(file.read_bytes()[:-2] + b"\x63\x00")
    Path("cohort/bob.json").write_text('{"EchoTime": 0.1}')
    capsys.readouterr()
    assert run("denoise cohort out") == 0
    assert capsys.readouterr().out == "4 scans: 3 written, 1 already there.\n"
    assert len(rows("out")) == Path("out/quality.html").read_text().count("<img") == 4
    reports = b"".join(
        content for name, content in contents(Path("out")).items() if "dcm" not in name
    )
    assert not [word for word in IDENTIFIERS if word.encode() in reports]


def test_the_image_that_gives_the_grid_is_never_replaced(capsys):
    like = save("study/ann.nii", seed=1)
    before = like.read_bytes()
    assert run("denoise cohort study --like study/ann.nii --overwrite") == 1
    assert "input" in capsys.readouterr().err
    assert like.read_bytes() == before


def test_a_grid_that_cuts_off_much_of_a_scan_is_remarked_on():
    save_nifti(Path("slab.nii"), head(SHAPE)[..., :8], HEAD_IJK_TO_RAS)
    assert run("denoise cohort out --like slab.nii") == 0
    assert "% of the scan's tissue" in rows("out")["ann.nii"]["notes"]


def test_earlier_outputs_inside_a_cohort_are_not_taken_for_scans():
    save_series(Path("cohort/series"), head(SHAPE), HEAD_IJK_TO_RAS)
    assert run("denoise cohort cohort/dae --removed cohort/removed") == 0
    assert run("denoise cohort cohort/gan --model cyclegan") == 0
    assert list(rows("cohort/gan").keys() ^ {"ann.nii", "bob.nii", "series/"}) == []
    for folder in "one", "two":
        assert run(f"simulate cohort cohort/{folder}") == 0
        assert images(f"cohort/{folder}") == ["ann.nii", "bob.nii"]
    assert run("denoise cohort/dae again") == 0
    assert images("again") == ["ann.nii", "bob.nii"]


def test_each_simulated_scan_has_its_own_noise_whatever_else_is_in_the_folder():
    assert run("simulate cohort both") == 0
    Path("cohort/ann.nii").unlink()
    assert run("simulate cohort one") == 0
    ann, bob, alone = (
        lfd.read(f"{name}.nii").voxels for name in ("both/ann", "both/bob", "one/bob")
    )
    assert np.mean(ann != bob) > 0.99
    np.testing.assert_array_equal(alone, bob)


def test_a_fallback_is_nowhere_a_plain_success(monkeypatch, capsys):
    sound = Runner.run

    def broken(self, given, progress=None):
        restored, error = sound(self, given, progress)
        return restored * np.nan, error

    monkeypatch.setattr(Runner, "run", broken)
    assert run("denoise cohort/ann.nii single.nii") == 0
    assert capsys.readouterr().err.splitlines()[-1].startswith("Only interpolated")
    for _ in range(2):
        assert run("denoise cohort out") == 0
        assert capsys.readouterr().out.endswith("Only interpolated, not denoised: 2.\n")
    sidecar = json.loads(Path("out/ann.json").read_text(), parse_constant=pytest.fail)
    assert "only interpolated" in sidecar["Description"]
    assert sidecar["LowFieldDenoise"]["fallback"] == read_provenance("out/ann.nii")["fallback"]
    assert {row["status"] for row in rows("out").values()} == {"only interpolated"}
    assert "2 results failed this check" in Path("out/quality.html").read_text()


def test_the_derivative_of_a_bids_dataset_is_valid_bids():
    validator = shutil.which("bids-validator-deno", path=sysconfig.get_path("scripts"))
    if not validator:
        pytest.skip("needs bids-validator-deno")
    for name in "sub-1/anat/sub-1_T1w", "sub-2/ses-a/anat/sub-2_ses-a_acq-axi_run-1_T2w":
        save(f"bids/{name}.nii.gz")
    Path("bids/dataset_description.json").write_text('{"Name": "A", "BIDSVersion": "1.4.0"}')
    Path("bids/T1w.json").write_text('{"EchoTime": 0.006, "PatientSex": "F"}')
    assert run("denoise bids bids/derivatives/clean --uncertainty error") == 0
    for folder in "bids/derivatives/clean", "error":
        checked = subprocess.run([validator, "--json", folder], capture_output=True, timeout=300)
        report = json.loads(checked.stdout)
        assert [each for each in report["issues"]["issues"] if each["severity"] == "error"] == []
        assert sorted(report["summary"]["subjects"]) == ["1", "2"]
    assert images("error")[0] == "sub-1/anat/sub-1_desc-uncertainty_T1w.nii.gz"


def test_a_derivative_with_the_old_names_is_not_added_to(capsys):
    Path("out").mkdir()
    description = {"GeneratedBy": [{"Name": "LowFieldDenoise", "Version": "0.2.0"}]}
    Path("out/dataset_description.json").write_text(json.dumps(description))
    assert run("denoise cohort out") == 1
    assert "Delete it" in capsys.readouterr().err
    assert list(visible(contents(Path("out")))) == ["dataset_description.json"]
