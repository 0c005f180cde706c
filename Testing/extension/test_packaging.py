import json
import re
import subprocess
import sys
import tomllib
from xml.etree import ElementTree

import pytest
from extension import shipped_files
from extension.shipped_files import ROOT
from LowFieldDenoiseSlicer import dependencies

PACKAGE = ROOT / "LowFieldDenoise" / "LowFieldDenoiseSlicer"
FORM = ElementTree.parse(ROOT / "Resources" / "UI" / "LowFieldDenoise.ui")


def test_cmake_lists_every_shipped_file():
    assert shipped_files.in_cmake() == shipped_files.on_disk(), (
        "Run: python Testing/extension/shipped_files.py"
    )


def test_slicer_finds_one_module_in_the_folder():
    assert [file.name for file in PACKAGE.parent.glob("*.py")] == ["LowFieldDenoise.py"]


def test_the_catalogue_entry_has_the_fields_that_its_schema_requires():
    entry = json.loads((ROOT / "LowFieldDenoise.json").read_text())
    assert all(entry[field] for field in ("$schema", "category", "scm_url"))


@pytest.mark.parametrize("file", [dependencies.INFERENCE, dependencies.GPU, dependencies.TRAINING])
def test_slicer_asks_for_the_same_versions_as_the_library(file):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = {*project["dependencies"], *extras["gpu"], *extras["train"]}
    wanted = {line for line in file.read_text().splitlines() if not line.startswith("#")}
    # Those are what nibabel and PyTorch require in turn.
    assert all(line.startswith(("typing_extensions", "numpy<2;")) for line in wanted - declared)


def test_only_the_desktop_layer_imports_qt():
    importers = {
        file.parent.name
        for file in PACKAGE.rglob("*.py")
        if re.search(r"^\s*(import|from) (qt|ctk)\b", file.read_text(), re.MULTILINE)
    }
    assert importers == {"desktop"}


def test_the_worker_imports_neither_slicer_nor_pytorch():
    code = (
        "import sys; from LowFieldDenoiseSlicer.worker import __main__, tasks; tasks.warm_up();"
        "print(sorted({'slicer', 'vtk', 'torch'} & set(sys.modules)))"
    )
    paths = f"import sys; sys.path[:0] = [{str(ROOT)!r}, {str(PACKAGE.parent)!r}];"
    output = subprocess.run([sys.executable, "-c", paths + code], capture_output=True, text=True)
    assert output.stdout.strip() == "[]", output.stderr


def test_the_panel_lists_a_visit_without_the_packages_that_only_the_worker_has(tmp_path):
    pytest.importorskip("slicer", reason="needs slicer-core")
    absent = re.findall(r"^\w+", dependencies.INFERENCE.read_text(), re.MULTILINE)
    code = f"""
import pathlib, sys, numpy, slicer
sys.path[:0] = [{str(ROOT)!r}, {str(PACKAGE.parent)!r}]
sys.modules.update(dict.fromkeys(set({absent!r}) - {{"typing_extensions"}}))
from LowFieldDenoiseSlicer import model_list, operations, workflow
from LowFieldDenoiseSlicer.scene import images
from LowFieldDenoiseSlicer.worker import messages, runner
scene, here = slicer.vtkMRMLScene(), pathlib.Path.cwd()
for name in ("ann_T1w", "ann_T2w"):
    image = messages.Image(numpy.random.rand(30, 30, 30), numpy.eye(4))
    (here / f"{{name}}.nii").touch()
    images.add_volume(scene, image, name).AddDefaultStorageNode(str(here / f"{{name}}.nii"))
host = runner.Host(sys.executable, here)
flow = workflow.Workflow(operations.Operations(scene, host, model_list.ModelList(here)))
flow.sync()
print([row.use for row in flow.visit_rows], flow.model_summary)
"""
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "['T1w', 'T2w'] Lesion contrast" in run.stdout, run.stderr


def test_every_widget_that_the_code_names_is_in_the_form():
    code = "".join(file.read_text() for file in (PACKAGE / "desktop").glob("*.py"))
    in_form = {widget.get("name") for widget in FORM.iter("widget")}
    assert set(re.findall(r"\bui\.(\w+)", code)) <= in_form


def test_every_control_has_a_tooltip():
    bare = [
        widget.get("name")
        for widget in FORM.iter("widget")
        if re.search("PushButton|Box|Slider", widget.get("class"))
        and widget.find("property[@name='toolTip']") is None
    ]
    assert bare == []
