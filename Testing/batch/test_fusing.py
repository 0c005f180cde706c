"""Sessions through the command line, on a head at half its size."""

import json
from pathlib import Path

import numpy as np
import pydicom
import pytest
from files.makers import save_series

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.cli import main
from LowFieldDenoiseLib.registration import centre_of_mass_ras, rigid_movement
from LowFieldDenoiseLib.resampling import resample
from LowFieldDenoiseLib.simulation.session import simulate_session

SPACING_MM = 1.3, 1.3, 3


@pytest.fixture(scope="module")
def truth():
    head = lfd.sample().cropped([slice(None), slice(None), slice(60, None)])
    small = lfd.Volume(head.voxels, np.diag([0.5, 0.5, 0.5, 1]) @ head.ijk_to_ras)
    return resample(small, small.grid.respaced([1, 1, 1]))


@pytest.fixture(scope="module")
def scans(truth):
    """Three planes of one contrast, then a scan of another after a movement."""
    inverted = np.where(truth.voxels > 0.1 * truth.voxels.max(), 1.2 * truth.voxels.max(), 0)
    other = lfd.simulate(truth.with_voxels(abs(inverted - truth.voxels)), spacing_mm=SPACING_MM)
    movement = rigid_movement(
        np.radians([4, -3, 5]), np.array([3, -4, 2]), centre_of_mass_ras(truth)
    )
    planes = simulate_session(truth, spacing_mm=SPACING_MM, shift_mm=2).scans
    return *planes, lfd.Volume(other.voxels, movement @ other.ijk_to_ras)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return main(line.split())


def sidecar(path):
    return json.loads(Path(path).read_text())["LowFieldDenoise"]


def test_a_simulated_session_is_fused_with_a_removed_map_for_each_scan(truth, capsys):
    lfd.write(truth, "high.nii")
    assert run("simulate high.nii low.nii --preset thick --spacing 1.3 1.3 3 --planes 3") == 0
    assert run("denoise low_axial.nii one.nii") == 0
    others = "low_coronal.nii low_sagittal.nii"
    assert run(f"denoise low_axial.nii three.nii --with {others} --removed removed.nii") == 0
    printed = capsys.readouterr().err
    assert "low_sagittal.nii: turned" in printed and "gain" in printed
    one, three = (lfd.compare(lfd.read(name), truth).psnr for name in ("one.nii", "three.nii"))
    assert three > one + 1
    for removed, plane in ("removed", "axial"), ("removed-2", "coronal"), ("removed-3", "sagittal"):
        assert lfd.read_grid(f"{removed}.nii").matches(lfd.read_grid(f"low_{plane}.nii"))
    assert run(f"denoise low_axial.nii low_coronal.nii --with {others} --overwrite") == 1
    assert run("denoise low_axial.nii twice.nii --with ./low_axial.nii") == 1


def test_a_scan_that_is_left_out_is_named_and_leaves_no_removed_map(scans, capsys):
    for name, scan in zip(("ax", "cor", "sag"), scans, strict=False):
        lfd.write(scan, f"in/ann_T1w_{name}.nii")
    line = "denoise in out --sessions --removed removed"
    assert run(line) == 0
    noise = np.random.default_rng(0).rayleigh(20, scans[2].voxels.shape)
    lfd.write(scans[2].with_voxels(noise), "in/ann_T1w_sag.nii", overwrite=True)
    capsys.readouterr()
    for status in "written", "already there":
        assert run(line) == 0
        assert (
            capsys.readouterr().out == f"1 volume: 1 {status}. With a scan that did not fit: 1.\n"
        )
    assert "ann_T1w_sag.nii" in sidecar("out/ann_T1w.json")["findings"]["scans"][2]["problem"]
    assert sorted(file.stem for file in Path("removed").glob("*.nii")) == [
        "ann_T1w_ax",
        "ann_T1w_cor",
    ]


def test_a_bids_session_gives_one_volume_for_each_contrast_on_one_grid(scans, truth):
    names = "acq-axi_T1w", "acq-cor_T1w", "acq-sag_T1w", "acq-axi_T2w"
    for name, scan in zip(names, scans, strict=True):
        lfd.write(scan, f"bids/sub-1/ses-a/anat/sub-1_ses-a_{name}.nii")
    lfd.write(scans[1], "bids/sub-1/ses-b/anat/sub-1_ses-b_acq-cor_T1w.nii")
    Path("bids/sub-1/ses-a/anat/sub-1_ses-a_FLAIR.nii").write_text("not a scan")
    Path("bids/dataset_description.json").write_text("{}")
    assert run("denoise bids out --sessions") == 1
    files = sorted(Path("out").rglob("*.nii"))
    assert [file.name for file in files] == [
        "sub-1_ses-a_desc-denoised_T1w.nii",
        "sub-1_ses-a_desc-denoised_T2w.nii",
        "sub-1_ses-b_desc-denoised_T1w.nii",
    ]
    assert [len(sidecar(file.with_suffix(".json"))["sources"]) for file in files] == [3, 1, 1]
    t1, t2 = map(lfd.read, files[:2])
    assert t2.grid.matches(t1.grid) and t1.grid.matches(truth.grid)
    inside = truth.voxels > 0.25 * truth.voxels.max()
    assert np.corrcoef(t1.voxels[inside], t2.voxels[inside])[0, 1] < -0.6
    moved = sidecar(files[1].with_suffix(".json"))["alignment"]
    np.testing.assert_allclose(moved["rotation_degrees"], [-4, 3, -5], atol=0.7)


def test_a_session_s_results_are_scored_beside_the_scans_that_they_lie_on(scans):
    for name, scan in zip(("axi_T1w", "cor_T1w", "sag_T1w", "axi_T2w"), scans, strict=True):
        lfd.write(scan, f"low/sub-1_acq-{name}.nii")
    lfd.write(scans[0], "high/sub-1_T1w.nii")
    lfd.write(scans[3], "high/sub-1_T2w.nii")
    assert run("denoise low clean --sessions") == 0
    study = lfd.compare_folders(["low", "clean"], "high", out="scores")
    assert study.tally == "2 scored, 0 failed, 2 left out."
    _, aligned = study.values("clean", "psnr")
    assert aligned > lfd.compare(lfd.denoise(scans[3]), scans[3]).psnr - 1


def test_a_dicom_study_gives_series_that_overlay_and_list_their_sources(scans):
    descriptions = "T1 (AXI)", "T1 (COR)", "T1 (SAG)", "T2 (AXI)"
    for number, (description, scan) in enumerate(zip(descriptions, scans, strict=True), start=1):
        voxels = (2000 * scan.voxels / scan.voxels.max()).astype(np.int16)
        save_series(Path("study"), voxels, scan.ijk_to_ras, number, SeriesDescription=description)
    assert run("denoise study out --sessions") == 0
    t1, t2 = Path("out/series-1"), Path("out/series-4")
    assert sorted(Path("out").glob("series*")) == [t1, t2]
    assert lfd.read_grid(t1).matches(lfd.read_grid(t2))
    slices = [pydicom.dcmread(next(folder.iterdir())) for folder in (t1, t2)]
    assert {each.FrameOfReferenceUID for each in slices} == {"1.2.3.4"}
    assert [len(lfd.io.read_provenance(folder)["sources"]) for folder in (t1, t2)] == [3, 1]
