import json
import shutil
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.backends.runner import Runner
from LowFieldDenoiseLib.models.card import LesionTest
from LowFieldDenoiseLib.models.description import (
    DEFAULT_MODEL,
    Description,
    load_model,
    shipped_models,
)
from LowFieldDenoiseLib.models.typed_json import decode

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(load_model("dae").folder, tmp_path / "my model")


def rewrite(folder, **changes):
    stored = asdict(load_model(folder).description) | {"format_version": 2} | changes
    (folder / "model.json").write_text(json.dumps(stored))


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_is_small_and_says_how_it_was_made(name):
    model = load_model(name)
    assert model.name == model.kind == name
    assert sum(file.stat().st_size for file in model.folder.iterdir()) <= 10_000_000
    assert model.description.training.recipe["credit"]
    assert {tuple(test.contrast_kept) for test in model.description.lesion_tests} == {(4, 6, 10)}


@pytest.mark.parametrize("name", shipped_models())
def test_a_description_survives_json(name):
    description = load_model(name).description
    assert decode(Description, json.loads(json.dumps(asdict(description)))) == description


@pytest.mark.parametrize(
    ("file_name", "backend"),
    [("model.json", "onnx"), ("stages.json", "onnx"), ("weights.safetensors", "torch")],
)
def test_a_file_cut_short_is_named_as_damage(folder, file_name, backend):
    if backend == "torch":
        pytest.importorskip("torch")
    (folder / file_name).write_bytes((folder / file_name).read_bytes()[:200])
    with pytest.raises(lfd.LowFieldError, match=f"is damaged: {file_name}"):
        Runner(load_model(folder), "cpu", backend=backend)


@pytest.mark.parametrize(
    "changes",
    [
        {"format_version": "2"},
        {"reach_voxels": "far"},
        {"reach_voxels": 30},
        {"alignment_voxels": 0},
        {"bytes_per_voxel": True},
        {"objective": "guessing"},
        {"precision": "int4"},
        {"sha256": {}},
        {"training": None},
        {"architecture": {"network": "unet", "channels": 40}},
        {"architecture": {"network": "unet", "channels": 41, "blocks": [1, 3, 2]}},
        {"lesion_tests": [{"voxel_mm": [1, 1], "snr": 5, "contrast_kept": {}}]},
        {"lesion_tests": [{"voxel_mm": [1, 1, 0], "snr": 5, "contrast_kept": {}}]},
    ],
    ids=str,
)
def test_a_wrong_value_in_the_description_is_named_as_damage(folder, changes):
    pytest.importorskip("torch")
    rewrite(folder, **changes)
    with pytest.raises(lfd.LowFieldError, match=r"is damaged: model\.json"):
        Runner(load_model(folder), "cpu", backend="torch")


def test_a_newer_format_is_named_as_such(folder):
    (folder / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(lfd.LowFieldError, match="newer LowFieldDenoise"):
        load_model(folder)


def test_a_description_saved_by_a_windows_editor_still_loads(folder):
    text = (folder / "model.json").read_text()
    (folder / "model.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_model(folder).description == load_model("dae").description


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(lfd.LowFieldError, match="Give dae"):
        load_model("unet")


def test_a_name_that_is_also_a_model_folder_is_refused_with_both_ways_out(tmp_path, monkeypatch):
    shipped = load_model("dae")
    monkeypatch.chdir(tmp_path)
    Path("dae").mkdir()
    assert load_model("dae") == shipped
    shutil.copytree(STORED / "model-without-stages", "dae", dirs_exist_ok=True)
    with pytest.raises(lfd.LowFieldError, match=r"Give \./dae for the folder, or shipped:dae for"):
        load_model("dae")
    assert load_model("shipped:dae") == load_model(DEFAULT_MODEL) == shipped
    assert load_model("./dae") == load_model("dae/") == load_model(Path("dae"))
    assert load_model("./dae").sha256 != shipped.sha256


def test_the_lesion_test_quoted_is_the_one_nearest_to_the_scan():
    cubes, noisy, thick = tests = (
        LesionTest((1.5, 1.5, 1.5), 10, {4: 0.9}),
        LesionTest((1.5, 1.5, 1.5), 5, {4: 0.7}),
        LesionTest((1.6, 1.6, 5), 15, {4: 0.5}),
    )
    card = replace(load_model("dae").description, lesion_tests=tests)
    assert card.nearest_lesion_test((1.2, 1.2, 2), 20) == cubes
    assert card.nearest_lesion_test((1.5, 1.5, 1.5), 4) == noisy
    for snr in (None, 0, 10, float("inf"), float("nan")):
        assert card.nearest_lesion_test((6, 1, 1), snr) == thick
    assert replace(card, lesion_tests=()).nearest_lesion_test((1, 1, 1)) is None


def test_listing_needs_no_package_and_running_on_the_cpu_no_pytorch_or_onnx():
    code = """if True:
        import sys
        from LowFieldDenoiseLib.models.description import load_model
        models = [load_model(name) for name in sys.argv[1:]]
        assert not {"numpy", "safetensors", "onnxruntime"} & sys.modules.keys()
        from LowFieldDenoiseLib.models.backends.runner import Runner
        from LowFieldDenoiseLib.models.example import example_input
        for model in models:
            Runner(model, "cpu").run(example_input(4))
        assert not {"torch", "onnx", "scipy"} & sys.modules.keys()
    """
    models = ["dae", STORED / "model-with-stages", STORED / "model-without-stages"]
    root = Path(lfd.__file__).parents[1]
    assert subprocess.run([sys.executable, "-c", code, *models], cwd=root).returncode == 0
