import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import nibabel
import pytest
from faults.harness import HEAD_IJK_TO_RAS, head, visible
from files.checks import assert_same_scan, contents, refusal
from files.makers import (
    IDENTIFIERS,
    link,
    oblique,
    save_multiframe,
    save_nifti,
    save_series,
    save_with_itk,
    speckle,
)

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.batch import is_batch, process_folder

PERSONAL = {
    "PatientName": "Z",
    "PatientSex": "F",
    "PatientWeight": 61,
    "ReferringPhysicianName": "Who",
    "AcquisitionDateTime": "2024-01-31T10:00:00",
    "SeriesInstanceUID": "1.2.3",
    "ImageComments": "Mrs Z moved",
    "SeriesDescription": "T1 for Z",
    "InstitutionName": "St Elsewhere",
    "NeverHeardOf": "Z",
}


def double(volume):
    return volume.with_voxels(volume.voxels * 2)


def statuses(summary):
    return {outcome.name: outcome.status for outcome in summary.outcomes}


@pytest.fixture
def cohort(tmp_path):
    for name in ("a", "b", "c"):
        save_nifti(tmp_path / f"in/{name}.nii")
    return tmp_path / "in"


def test_a_mixed_tree_comes_out_as_the_same_tree(tmp_path):
    root = tmp_path / "in"
    save_nifti(root / "one/T1.nii.gz")
    save_nifti(root / "one/T1.hdr", kind=nibabel.Nifti1Pair)
    save_with_itk(root / "one/T2.nhdr")
    save_series(root / "two/T1.AXI")
    save_series(root / "three", number=3)
    save_series(root / "three", number=4)
    save_series(root / "three", number=1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    save_multiframe(root / "four/IM0001")
    (root / "notes.txt").write_text("not a scan")
    (root / "one/._T1.nii.gz").write_text("macOS litter")
    with suppress(OSError):  # Windows lets only some users make links.
        (root / "one/loop").symlink_to(root)
    calls = []
    summary = process_folder(root, tmp_path / "out", double, progress=lambda *a: calls.append(a))
    assert str(summary) == "7 scans: 7 written."
    assert list(statuses(summary)) == [
        "four/IM0001.dcm",
        "one/T1.hdr.nii.gz",
        "one/T1.nii.gz",
        "one/T2.nrrd",
        "three/series-3/",
        "three/series-4/",
        "two/T1.AXI/",
    ]
    assert calls == [(n, 7, outcome) for n, outcome in enumerate(summary.outcomes, start=1)]
    for name in statuses(summary):
        assert_same_scan(lfd.read(tmp_path / "out" / name), speckle() * 2, oblique())
    assert [file.name for file in (tmp_path / "out").rglob(".*")] == [".lowfielddenoise"]
    assert str(process_folder(root, tmp_path / "out", double)) == "7 scans: 7 already there."


def test_bad_scans_are_reported_without_identifiers_and_the_rest_go_on(tmp_path, cohort):
    (cohort / "a.nii").write_bytes(b"")
    link(cohort / "unfetched.nii", tmp_path / "nowhere")
    save_series(cohort / "gap")[2].unlink()
    first = save_series(cohort / "short")[0]
    first.write_bytes(first.read_bytes()[:-20])
    save_nifti(cohort / "b.nii", speckle((3, 3, 3)))

    def fussy(volume):
        if volume.voxels.size == 27:
            raise RuntimeError("too\nsmall")
        return volume

    summary = process_folder(cohort, tmp_path / "out", fussy)
    assert str(summary) == "6 scans: 1 written, 5 failed."
    causes = ["cut short", "RuntimeError: too small", "missing slice", "cut short", "not exist"]
    for outcome, cause in zip(summary.failed, causes, strict=True):
        assert cause in outcome.reason
    assert not [word for word in IDENTIFIERS if word in repr(summary)]
    assert sorted(visible(contents(tmp_path / "out"))) == ["c.json", "c.nii"]


def test_a_rerun_writes_only_what_is_missing_unless_told_to_overwrite(tmp_path, cohort):
    folders = {"clean": tmp_path / "clean", "removed": tmp_path / "removed"}

    def both(volume):
        return {"clean": double(volume), "removed": volume}

    process_folder(cohort, folders, both)
    (tmp_path / "removed/b.nii").unlink()
    (tmp_path / "clean/b.nii").write_text("edited")
    summary = process_folder(cohort, folders, both)
    assert statuses(summary) == {"a.nii": "kept", "b.nii": "written", "c.nii": "kept"}
    assert (tmp_path / "clean/b.nii").read_text() == "edited"
    assert_same_scan(lfd.read(tmp_path / "removed/b.nii"), speckle(), oblique())
    assert str(process_folder(cohort, folders, both, overwrite=True)) == "3 scans: 3 written."


def test_an_output_folder_inside_the_input_is_not_taken_for_input(cohort):
    for _ in range(2):
        assert len(process_folder(cohort, cohort / "clean", double, overwrite=True).outcomes) == 3
    assert list(contents(cohort / "clean")) != [] and not (cohort / "clean/clean").exists()


def test_no_arrangement_of_folders_overwrites_an_input(tmp_path, cohort):
    save_nifti(cohort / "in/a.nii")
    before = contents(cohort)
    assert "folder of their own" in refusal(process_folder, cohort, cohort, double, overwrite=True)
    summary = process_folder(cohort, tmp_path, double, overwrite=True)
    assert [outcome.name for outcome in summary.failed] == ["in/a.nii"]
    assert contents(cohort) == before


def test_each_scan_that_is_simulated_gets_its_own_noise(tmp_path):
    for name in "ab":
        save_nifti(tmp_path / f"in/{name}.nii", head(), HEAD_IJK_TO_RAS)
    for folder in "out", "again":
        process_folder(tmp_path / "in", tmp_path / folder, lfd.simulate)
    a, b, again = (lfd.read(tmp_path / f"{n}.nii").voxels for n in ("out/a", "out/b", "again/a"))
    assert (a != b).mean() > 0.99 and (a == again).all()


def test_a_folder_without_scans_is_an_error(tmp_path):
    assert "no scans" in refusal(process_folder, tmp_path, tmp_path / "out", double)
    assert list(tmp_path.iterdir()) == []


def test_a_bids_dataset_becomes_a_derivative_of_its_anatomical_scans(tmp_path):
    root, out = tmp_path / "bids", tmp_path / "bids/derivatives/denoised"
    for name in (
        "sub-01/anat/sub-01_acq-axi_T1w",
        "sub-01/anat/sub-01_part-phase_T1w",
        "sub-01/anat/sub-01_defacemask",
        "sub-01/func/sub-01_task-rest_bold",
        "sub-01/dwi/sub-01_dwi",
        "derivatives/other/sub-01/anat/sub-01_T1w",
    ):
        save_nifti(root / f"{name}.nii.gz")
    save_series(root / "sourcedata/sub-01")
    for name, fields in {
        "dataset_description": {"Name": "Study", "BIDSVersion": "1.8.0"},
        "T1w": {"EchoTime": 1, "FlipAngle": 90},
        "acq-cor_T1w": {"FlipAngle": 10},
        "sub-01/anat/sub-01_acq-axi_T1w": {"EchoTime": 2, "SliceThickness": 5, **PERSONAL},
    }.items():
        (root / f"{name}.json").write_text(json.dumps(fields), encoding="utf-8-sig")
    assert statuses(process_folder(root, out, double)) == {
        "sub-01/anat/sub-01_acq-axi_desc-processed_T1w.nii.gz": "written"
    }
    files = visible(contents(out))
    assert len(files) == 3
    sidecar = json.loads(files["sub-01/anat/sub-01_acq-axi_desc-processed_T1w.json"])
    assert sidecar.pop("LowFieldDenoise")["version"] == lfd.__version__
    assert sidecar == {
        "EchoTime": 2,
        "FlipAngle": 90,
        "Description": f"Processed by LowFieldDenoise {lfd.__version__}",
        "SkullStripped": False,
        "Sources": ["bids:source:sub-01/anat/sub-01_acq-axi_T1w.nii.gz"],
    }
    assert json.loads(files["dataset_description.json"])["DatasetType"] == "derivative"


def test_jobs_share_a_cohort_and_a_killed_job_s_scan_is_done_by_a_rerun(tmp_path, cohort):
    script = (
        "import sys; from LowFieldDenoiseLib.batch import process_folder;"
        "process_folder(*sys.argv[1:], lambda volume: input('working\\n'))"
    )
    command = [sys.executable, "-u", "-c", script, cohort, tmp_path / "out"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(lfd.__file__).parents[1], **pipes) as job:
        assert job.stdout.readline().strip() == b"working"
        beside = process_folder(cohort, tmp_path / "out", double)
        job.kill()
    assert statuses(beside) == {"a.nii": "busy", "b.nii": "written", "c.nii": "written"}
    rerun = process_folder(cohort, tmp_path / "out", double)
    assert statuses(rerun) == {"a.nii": "written", "b.nii": "kept", "c.nii": "kept"}
    assert not [name for name in contents(tmp_path / "out") if name.endswith((".lock", ".partial"))]


def test_a_dicom_series_is_one_scan_and_any_other_folder_is_a_tree(tmp_path, cohort):
    save_series(tmp_path / "study/series")
    out = tmp_path / "out"
    assert is_batch(cohort, out) and is_batch(tmp_path / "study", out)
    assert not is_batch(cohort / "a.nii", out)
    assert not is_batch(tmp_path / "study/series", out)
    assert not is_batch(tmp_path / "study", tmp_path / "out.nii.gz")
    assert not is_batch(tmp_path / "study", out, series="3")
    save_nifti(tmp_path / "study/series/converted.nii")
    assert not is_batch(tmp_path / "study/series", tmp_path / "out.nii.gz")
    assert "must be a folder" in refusal(is_batch, cohort, tmp_path / "out.nii.gz")
