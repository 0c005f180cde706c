"""The design's rules on who may import what."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import LowFieldDenoiseLib as lfd

LIBRARY = Path(lfd.__file__).parent
FLOORS = [
    ["errors", "threads", "volume", "limits", "resampling", "head", "registration"],
    ["io", "simulation", "models"],
    ["inference"],
    ["batch"],
    ["evaluation", "training"],
    ["demo", "cli", "__main__"],
]


def importers(*packages):
    found = set()
    for file in LIBRARY.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom) and not node.level:
                names = [node.module]
            if any(name.split(".")[0] in packages for name in names):
                found.add(file.relative_to(LIBRARY).as_posix())
    return found


def test_the_library_never_imports_slicer_or_the_benchmarks_peers():
    assert not importers("slicer", "vtk", "qt", "ctk", "bm4d", "dipy", "ants")


def test_only_the_models_and_training_import_pytorch():
    assert {name.split("/")[0] for name in importers("torch")} == {"models", "training"}


def test_only_training_and_conversion_to_its_tensor_import_monai():
    assert {name.split("/")[0] for name in importers("monai")} == {"training", "volume.py"}


def own_imports():
    """For each module, the library's modules that it imports, lazily or not."""
    files = {
        ".".join(file.relative_to(LIBRARY).with_suffix("").parts): file
        for file in LIBRARY.rglob("*.py")
    }
    graph = {}
    for module, file in files.items():
        found = graph[module.removesuffix(".__init__")] = set()
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = module.split(".")[: -node.level] + (node.module or "").split(".")
                for alias in node.names:
                    inner = ".".join(filter(None, [*base, alias.name]))
                    is_module = inner in files or f"{inner}.__init__" in files
                    found.add(inner if is_module else inner.rpartition(".")[0])
    return graph


def test_each_room_uses_only_those_before_it():
    rooms = [room for floor in FLOORS for room in floor]
    upwards = [
        (module, imported)
        for module, imports in own_imports().items()
        for imported in imports - {""}
        if module != "__init__"
        and rooms.index(imported.split(".")[0]) > rooms.index(module.split(".")[0])
    ]
    assert upwards == []


def test_no_modules_import_each_other():
    TopologicalSorter(own_imports()).prepare()


@pytest.mark.parametrize("module", ["LowFieldDenoiseLib", "LowFieldDenoiseLib.cli"])
def test_importing_loads_nothing_heavy(module):
    code = f"import sys, {module}; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=LIBRARY.parent).returncode == 0


def test_every_public_name_loads():
    assert all(callable(getattr(lfd, name)) for name in lfd.__all__)
