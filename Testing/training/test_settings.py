from pathlib import Path

import pytest

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.description import load_model, shipped, shipped_models
from LowFieldDenoiseLib.training.settings import choose_settings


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
    assert settings.bottleneck_mm == 4


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_was_made_by_the_recipe_in_the_repository(name):
    settings = choose_settings(name, Path(__file__).parents[2] / "recipes" / f"{name}.toml", {})
    stored = dict(load_model(shipped(name)).description.training.recipe)
    assert settings == choose_settings(stored.pop("kind"), None, stored)


def test_fine_tuning_defaults_to_small_steps_and_the_starting_model_s_lesion_weight():
    start = load_model(shipped("cyclegan")).description
    settings = choose_settings("cyclegan", None, {}, start)
    assert settings.learning_rate < choose_settings("cyclegan", None, {}).learning_rate / 4
    assert settings.lesion_weight == start.training.recipe["lesion_weight"]
    on_a_preset = choose_settings("cyclegan", None, {"scanner": "thick"}, start)
    assert on_a_preset.lesion_weight > settings.lesion_weight
    with pytest.raises(lfd.LowFieldError, match="only be quantised"):
        choose_settings("cyclegan", None, {"channels": 8}, start)


@pytest.mark.parametrize(
    "given",
    [
        {"chanels": 8},
        {"channels": "8"},
        {"minutes": 0},
        {"scanner": "swoop"},
        {"scanner": {"snr": 5}},
        {"patch_mm": 30},
        {"bottleneck_mm": 2},
        {"epochs": 1, "minutes": 1},
    ],
)
def test_a_wrong_setting_is_named(given):
    with pytest.raises(lfd.LowFieldError, match=next(iter(given))):
        choose_settings("dae", None, given)


def test_adapting_to_a_preset_weighs_lesions_more_and_spots_not_at_all():
    start = load_model(shipped("dae")).description
    general, special = (
        choose_settings("dae", None, {"scanner": s}, start) for s in ("any", "thick")
    )
    assert special.lesion_weight > general.lesion_weight
    assert special.spot_weight == 0 < general.spot_weight
