from pathlib import Path

import pytest

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.description import load_model, shipped_models
from LowFieldDenoiseLib.training.settings import choose_settings
from LowFieldDenoiseLib.training.sources import Source


def test_flags_win_over_the_recipe_and_that_over_the_defaults(tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        "channels = 16\r\nseed = 4\r\nepochs = 9\r\n", encoding="utf-8-sig", newline=""
    )
    settings = choose_settings("dae", recipe, {"seed": 5, "minutes": 2, "channels": None})
    assert (settings.channels, settings.seed, settings.epochs, settings.minutes) == (16, 5, None, 2)


def test_the_paper_s_recipe_is_full_size():
    settings = choose_settings("cyclegan", "paper", {})
    assert (settings.channels, settings.blocks, settings.epochs) == (256, (9,), 500)


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_was_made_by_the_recipe_in_the_repository(name):
    settings = choose_settings(name, Path(__file__).parents[2] / "recipes" / f"{name}.toml", {})
    recorded = load_model(name).description["training"]["recipe"]
    assert {key: getattr(settings, key) for key in recorded} == recorded | {
        "blocks": settings.blocks
    }


@pytest.mark.parametrize(
    "given",
    [
        {"chanels": 8},
        {"channels": "8"},
        {"minutes": 0},
        {"patch_mm": 30},
        {"epochs": 1, "minutes": 1},
    ],
)
def test_a_wrong_setting_is_named(given):
    with pytest.raises(lfd.LowFieldError, match=next(iter(given))):
        choose_settings("dae", None, given)


@pytest.mark.parametrize(
    "names",
    [
        ("ms-07_T1w", "ms-07_FLAIR"),
        ("sub-1/ses-a/anat/sub-1_T1w", "sub-1_T2w"),
        ("ann/t1", "ann/T2"),
    ],
)
def test_one_person_s_scans_count_as_one_subject(names):
    assert len({Source(Path(), name).subject for name in names}) == 1
