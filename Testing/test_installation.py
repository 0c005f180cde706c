import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import LowFieldDenoiseLib as lfd

ROOT = Path(lfd.__file__).parents[1]


def test_the_wheel_alone_runs_the_demo_with_no_pytorch(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(ROOT / "LowFieldDenoiseLib", source / "LowFieldDenoiseLib")
    for name in ("pyproject.toml", "README.md", "LICENSE.txt"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('.')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    zipfile.ZipFile(next(source.glob("*.whl"))).extractall(installed)
    script = (
        "import sys; sys.modules.update(torch=None, monai=None, onnx=None);"
        f"from LowFieldDenoiseLib import cli; assert cli.__file__.startswith({str(installed)!r});"
        "sys.exit(cli.main(['demo']))"
    )
    demo = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(installed)},
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0, demo.stderr
    before, after = map(float, re.findall(r"PSNR (\S+) dB", demo.stdout))
    assert after > before + 3
    axial, fused = map(float, re.findall(r"(\S+) dB (?:from|fused)", demo.stdout))
    assert fused > axial + 3
    assert len(list((tmp_path / "lowfield-demo").rglob("*.*"))) == 10
    assert (installed / "LowFieldDenoiseLib" / "sample_data" / "COPYRIGHT.txt").exists()


@pytest.mark.parametrize(
    ("system", "machine", "python", "left_out"),
    [
        ("linux", "x86_64", "3.11", set()),
        ("win32", "AMD64", "3.13", set()),
        ("linux", "aarch64", "3.12", {"slicer-core"}),
        ("darwin", "arm64", "3.13", {"torch"}),
        ("darwin", "x86_64", "3.12", {"torch", "slicer-core"}),
        ("darwin", "x86_64", "3.13", {"torch", "slicer-core", "lowfield-denoise"}),
    ],
)
def test_the_tests_requirements_are_left_out_only_where_they_have_no_wheel(
    system, machine, python, left_out
):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    computer = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    wanted = map(Requirement, project["optional-dependencies"]["test"])
    assert {r.name for r in wanted if r.marker and not r.marker.evaluate(computer)} == left_out
