import json
import re

import numpy as np
import pytest
from faults.harness import run as run_apart

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.cli import _COMMANDS, main
from LowFieldDenoiseLib.simulation.presets import PRESETS


@pytest.fixture(autouse=True)
def scans(tmp_path, monkeypatch, brain, low_field):
    monkeypatch.chdir(tmp_path)
    lfd.write(brain, "high.nii")
    lfd.write(low_field, "low.nii.gz")


def run(line):
    return main(line.split())


def test_simulate_denoise_and_compare_show_a_gain(capsys, tmp_path):
    assert run("simulate high.nii scan.nrrd --snr 8 --spacing 1.5 1.5 2 --seed 3") == 0
    assert run("denoise scan.nrrd clean.nii --removed removed.nii --uncertainty error.nii") == 0
    assert capsys.readouterr().out == ""
    assert run("compare scan.nrrd high.nii --json") == 0
    before = json.loads(capsys.readouterr().out)
    assert run("compare clean.nii high.nii --json --difference d.nii --figure f.png") == 0
    after = json.loads(capsys.readouterr().out)
    assert after["psnr"] > before["psnr"] + 3
    assert after["ssim"] > before["ssim"]
    assert lfd.read_grid("removed.nii").matches(lfd.read_grid("scan.nrrd"))
    assert lfd.read_grid("error.nii").matches(lfd.read_grid("high.nii"))
    expected = lfd.read("clean.nii").voxels - lfd.read("high.nii").voxels
    np.testing.assert_allclose(lfd.read("d.nii").voxels, expected, atol=1e-3)
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")


def test_a_folder_comes_out_as_the_same_tree_despite_a_bad_scan(tmp_path, capsys, low_field):
    lfd.write(low_field, "in/a/scan.nii")
    (tmp_path / "in" / "bad.nii").write_text("not a scan")
    assert run("denoise in out") == 1
    assert capsys.readouterr().out == "2 scans: 1 written, 1 failed.\n"
    np.testing.assert_allclose(lfd.read("out/a/scan.nii").spacing_mm, 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("denoise missing.nii out.nii", "missing.nii"),
        ("denoise cut.nii.gz out.nii", "cut.nii.gz"),
        ("denoise text.nii out.nii", "text.nii"),
        ("denoise low.nii.gz low.nii.gz --overwrite", "input"),
        ("denoise low.nii.gz high.nii", "already exists"),
        ("denoise low.nii.gz high.nii --like high.nii --overwrite", "input"),
        ("denoise low.nii.gz out.nii --model nothing", "not a model"),
        ("denoise low.nii.gz out.nii --with missing.nii", "missing.nii"),
        ("denoise low.nii.gz out.nii --resolution 1 0 1", "resolution"),
        ("denoise low.nii.gz out --sessions", "not a folder"),
        ("denoise . out.nii --sessions", "must be a folder"),
        ("simulate high.nii out.nii --snr 0", "SNR"),
        ("simulate high.nii out.nii --spacing 1 1 -1", "Spacing"),
        ("simulate high.nii out.nii --spacing 0.001 0.001 0.001", "too large"),
        ("simulate high.nii out.nii --preset 3T", "paper"),
        ("compare low.nii.gz high.nii --difference out.nii --figure out.doc", "png"),
        ("train dae --high-field nowhere --out model", "nowhere"),
    ],
)
def test_bad_input_gives_one_line_and_changes_nothing(tmp_path, capfd, line, cause):
    if line.startswith("train"):
        pytest.importorskip("monai")
    (tmp_path / "cut.nii.gz").write_bytes((tmp_path / "low.nii.gz").read_bytes()[:5000])
    (tmp_path / "text.nii").write_text("not a scan")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert run(line) == 1
    printed = capfd.readouterr()
    assert printed.out == ""
    assert len(printed.err.splitlines()) == 1
    assert cause in printed.err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_the_help_names_only_presets_that_exist_and_all_of_them(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    with pytest.raises(SystemExit):
        run("simulate --help")
    listed = re.search(r"--preset NAME +(.+)", capsys.readouterr().out)[1]
    assert listed.replace(" (the default)", "").split(", ") == list(PRESETS)


@pytest.mark.parametrize("command", _COMMANDS)
def test_help_needs_no_heavy_import(command):
    result = run_apart(command, "--help", before="sys.modules['numpy'] = None")
    assert (result.returncode, result.stderr) == (0, "")
    assert "usage" in result.stdout
