"""Slicer's real scene, from slicer-core, with the logic that the application would attach."""

import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "LowFieldDenoise"))

import LowFieldDenoiseLib as lfd


@pytest.fixture(scope="session")
def application(tmp_path_factory):
    slicer = pytest.importorskip("slicer", reason="needs slicer-core")
    scene = slicer.vtkMRMLScene()
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
    cache, files = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(str(tmp_path_factory.mktemp("cache")))
    files.SetCacheManager(cache)
    scene.SetDataIOManager(files)
    logic = slicer.vtkMRMLApplicationLogic()
    parts = [logic, slicer.vtkSlicerColorLogic(), slicer.vtkMRMLLayoutLogic()]
    for part in parts:
        part.SetMRMLScene(scene)
    yield scene, logic
    parts.clear()


@pytest.fixture
def scene(application):
    import slicer

    scene, _ = application
    layout = scene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    layout.SetViewArrangement(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)
    yield scene
    scene.Clear(0)


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    from LowFieldDenoiseSlicer.worker.runner import Host

    if not hasattr(os, "set_blocking"):
        pytest.skip("on Windows the worker needs Python 3.12, as Slicer has")
    return Host(sys.executable, tmp_path_factory.mktemp("Zwischenablage für 扫描"))


@pytest.fixture(scope="session")
def warm_operations(application, host):
    from LowFieldDenoiseSlicer.operations import Operations

    operations = Operations(application[0], host, None)
    yield operations
    operations.stop()


@pytest.fixture
def operations(warm_operations, scene, tmp_path):
    from LowFieldDenoiseSlicer.model_list import ModelList

    warm_operations.models = ModelList(tmp_path / "user")
    return warm_operations


@pytest.fixture(scope="session")
def small_head():
    return lfd.sample().cropped([slice(0, 60), slice(78, 126), slice(72, 108)])


@pytest.fixture(scope="session")
def small_low_field(small_head):
    return lfd.simulate(small_head)


@pytest.fixture
def add_scan(scene):
    from LowFieldDenoiseSlicer.scene import display, images
    from LowFieldDenoiseSlicer.worker.messages import Image

    def add(volume, name="scan"):
        node = images.add_volume(scene, Image.of(volume), name)
        display.show_in_grey(node)
        return node

    return add


@pytest.fixture
def load_scan(add_scan, tmp_path):
    """As Add Data leaves it: with a storage node that names its file."""

    def load(volume, path):
        file = tmp_path / path
        lfd.write(volume, file)
        node = add_scan(volume, file.name.partition(".")[0])
        node.AddDefaultStorageNode(str(file))
        return node

    return load


@pytest.fixture
def flow(operations):
    from LowFieldDenoiseSlicer.workflow import Workflow

    workflow = Workflow(operations)
    yield workflow
    workflow.close()


@pytest.fixture
def high(add_scan, small_head):
    return add_scan(small_head, "high")


@pytest.fixture
def low(add_scan, small_low_field):
    return add_scan(small_low_field, "low")


@pytest.fixture
def second_model(tmp_path):
    """A model folder of the user's: a copy of the shipped model."""
    import shutil

    from LowFieldDenoiseLib.models.description import load_model

    return shutil.copytree(load_model("dae").folder, tmp_path / "&lt;site")
