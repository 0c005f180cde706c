"""The manual's examples run, and its links lead somewhere. test_desktop.py runs Slicer's."""

import json
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from files.makers import save_nifti, save_series
from phantoms import phantom, write_cohort

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BRIEFLY = " --steps 1 --patch-mm 24 --batch-size 1 --scanner paper"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    """Each of the page's own commands, with training cut short and in one process."""
    text = "".join(blocks(page, "sh")).replace("\\\n", " ")
    for line in re.findall(
        r"^(?:\S*lowfield-denoise|torchrun.* LowFieldDenoiseLib) (.*)", text, re.M
    ):
        if line.startswith("train"):
            line = re.sub(r"--minutes \d+", "", line) + BRIEFLY
        yield shlex.split(line)


@pytest.fixture
def users_files(tmp_path, monkeypatch, brain):
    monkeypatch.chdir(tmp_path)
    small = brain.cropped([slice(0, 48), slice(0, 36), slice(0, 36)])
    low = lfd.simulate(small)
    for name in ("t1.nii.gz", "high-field/t1.nii.gz", "cohort/t1.nii.gz"):
        lfd.write(small, name)
    for name in ("scan.nii.gz", "bids/sub-1/anat/sub-1_T1w.nii.gz"):
        lfd.write(low, name)
    Path("bids/dataset_description.json").write_text(json.dumps({"BIDSVersion": "1.8.0"}))
    save_series(tmp_path / "export", (10 * low.voxels).astype(np.int16))
    save_nifti(tmp_path / "echoes.nii.gz", np.stack([low.voxels] * 2, axis=3))
    write_cohort(tmp_path / "3T", 3)
    write_cohort(tmp_path / "64mT", 2, lfd.simulate, first_seed=3)
    for seed, name in enumerate(("train", "pathology-train", "validation")):
        write_cohort(tmp_path / "CORPUS" / name, 1, first_seed=seed)
    head = phantom(5)
    labels = np.array([0, 4, 3, 41, 2])[np.digitize(head.voxels, [5, 40, 80, 95])]
    lfd.write(head.with_voxels(labels), "CORPUS/labels/head.nii")
    shutil.copytree(ROOT / "recipes", "recipes")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(commands(page)) or page.name == "simulation.md"],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, users_files):
    before = set(Path().rglob("*"))
    for arguments in commands(page):
        if arguments[0] in ("train", "export"):
            pytest.importorskip("monai")
        assert main(arguments) == 0, arguments
    names = {}
    exec("".join(blocks(page, "python")), names)
    assert set(Path().rglob("*")) > before or isinstance(names["low"], lfd.Volume)


def test_the_papers_study_runs_with_one_command(users_files, monkeypatch, capsys):
    pytest.importorskip("monai")
    Path("small.toml").write_text("channels = 16\npatch_mm = 24\nbatch_size = 1")
    arguments = ["3T", "CORPUS/validation", "out", "--minutes", "0.001", "--recipe", "small.toml"]
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.setattr(sys, "argv", ["study.py", *arguments])
    runpy.run_path(str(ROOT / "benchmarks" / "study.py"), run_name="__main__")
    methods = re.findall(r"^\| (\w+) \|", capsys.readouterr().out, re.M)
    assert methods == ["interpolation", "cyclegan", "dae", "plain"]
    assert Path("out/report/report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
