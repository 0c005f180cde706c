import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.description import load_model, shipped_models


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(load_model("dae").folder, tmp_path / "my model")


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_is_small_and_says_how_it_was_made(name):
    model = load_model(name)
    assert sum(file.stat().st_size for file in model.folder.iterdir()) <= 10_000_000
    assert model.description["training"]["recipe"]["credit"]
    assert set(model.description["lesion_test"]) == {"4", "6", "10"}


@pytest.mark.parametrize("file_name", ["model.json", "network.onnx", "stages.json"])
def test_a_file_cut_short_is_named_as_damage(folder, file_name):
    (folder / file_name).write_bytes((folder / file_name).read_bytes()[:200])
    with pytest.raises(lfd.LowFieldError, match=f"is damaged: {file_name}"):
        lfd.Denoiser(folder, "cpu")


def test_a_newer_format_is_named_as_such(folder):
    (folder / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(lfd.LowFieldError, match="newer LowFieldDenoise"):
        load_model(folder)


def test_a_description_saved_by_a_windows_editor_still_loads(folder):
    text = (folder / "model.json").read_text()
    (folder / "model.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_model(folder).description == load_model("dae").description


@pytest.mark.parametrize("backend", ["onnx", "torch"])
def test_a_model_from_version_0_1_gives_what_it_gave_then(backend):
    stored = Path(__file__).parent / "stored" / "model-without-stages"
    result = lfd.denoise(
        lfd.read(stored / "scan.nii.gz"), model=stored, backend=backend, device="cpu"
    )
    expected = lfd.read(stored / "denoised.nii.gz").voxels
    np.testing.assert_allclose(result.voxels, expected, atol=1e-3 * expected.max())


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(lfd.LowFieldError, match="Give dae"):
        load_model("unet")
