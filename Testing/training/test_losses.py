import numpy as np
import pytest
import torch

from LowFieldDenoiseLib.resampling import sinc_resize
from LowFieldDenoiseLib.simulation.acquisition import Acquisition
from LowFieldDenoiseLib.simulation.presets import PRESETS
from LowFieldDenoiseLib.training.examples.batches import Batch
from LowFieldDenoiseLib.training.examples.pairs import simulated_pairs
from LowFieldDenoiseLib.training.examples.unpaired import LowPatch
from LowFieldDenoiseLib.training.objectives import cycle, losses
from LowFieldDenoiseLib.training.run import precision
from LowFieldDenoiseLib.training.run.folder import build_objective
from LowFieldDenoiseLib.training.settings import choose_settings
from LowFieldDenoiseLib.volume import Grid

TINY = {"dae": {"channels": 8, "blocks": (1, 1, 1)}, "cyclegan": {"channels": 16, "blocks": (1,)}}


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def objective_and_batch(kind, subject, **settings):
    """With weights shaken, since a new network copies its input whatever its layers compute."""
    objective = build_objective(choose_settings(kind, None, TINY[kind] | settings))
    with torch.no_grad():
        for seed, weight in enumerate(objective.parameters()):
            weight += 0.01 * noise(*weight.shape, seed=seed)
    *pairs, other = simulated_pairs(subject, 16, "thick", np.random.default_rng(0))[:3]
    low = LowPatch(other.given, PRESETS["thick"].acquisition, (1, 2))
    return objective, Batch.of(pairs, [low] * (kind == "cyclegan"))


def test_halving_the_error_earns_the_same_on_a_noisy_scan_as_on_a_cleaner_one():
    target, weight = torch.ones(2, 2, 1, 8, 8, 8)

    def earned(level):
        errors = level * noise(*target.shape)
        before, after = (
            losses.log_squared_error(target + share * errors, target + errors, target, weight)
            for share in (1, 0.5)
        )
        return float(before - after)

    assert earned(0.2) == pytest.approx(earned(0.6), rel=0.02)
    assert 1 < earned(0.2) < np.log(4)


def test_fading_a_lesion_costs_more_the_more_of_it_the_scan_shows():
    lesion = torch.zeros(1, 1, 8, 9, 10)
    lesion[..., 1:4, 2:5, 4:7] = 0.3
    truth = {
        "target": 1 + lesion,
        "lesion_voxels": lesion[0, 0].nonzero()[None, None],
        "lesion_probes": torch.ones(1, 1, 27) / lesion.sum(),
    }

    def cost(kept, shown, visibility=1.0):
        images = (1 + share * lesion for share in (kept, shown))
        return float(losses.lesion_fading(*images, truth | {"lesion_visibility": visibility}))

    assert cost(1, 1) < cost(0.5, 0.4) < cost(0.5, 1) / 3
    assert cost(1.5, 1) > cost(1, 1)
    assert cost(0, 1, visibility=0) == 0


def test_a_spot_is_false_only_in_plain_tissue_and_where_other_errors_are_smaller():
    plain, head = torch.ones(1, 1, 32, 32, 32), torch.ones(1, 1, 32, 32, 32, dtype=torch.bool)
    spot = torch.zeros_like(plain)
    spot[..., 14:18, 14:18, 14:18] = 0.2

    def cost(output, target):
        return float(losses.false_spots(output, target, head))

    assert cost(plain + spot, plain) == pytest.approx(cost(plain - spot, plain))
    assert cost(3 * (plain + spot), 3 * plain) == pytest.approx(cost(plain + spot, plain), rel=1e-3)
    assert cost(plain + spot, plain) > 100 * cost(plain, plain + spot)
    assert cost(1.2 * plain, plain) == cost(plain + 0.05 * noise(*plain.shape), plain) == 0


def test_the_expected_error_is_taught_the_true_one_and_leaves_the_output_alone():
    output = (0.2 * noise(1, 1, 16, 16, 16)).requires_grad_()
    target, weight = torch.zeros_like(output), torch.ones_like(output)
    guesses = torch.linspace(0.1, 0.4, 31)
    costs = torch.stack([losses.error_likelihood(output, g, target, weight) for g in guesses])
    assert float(guesses[costs.argmin()]) == pytest.approx(0.2, abs=0.015)
    assert not costs.requires_grad


def test_a_pattern_fixed_to_the_grid_breaks_equivariance_and_anatomy_does_not():
    scan, shift = noise(1, 1, 16, 16, 8), (1, 2)
    moved = cycle.mirrored_and_shifted(scan, shift)
    stripes = 0.1 * (torch.arange(16) % 4 == 0)[:, None]
    assert cycle.equivariance_loss(scan**2, moved**2, shift) == 0
    assert cycle.equivariance_loss(scan + stripes, moved + stripes, shift) > 0.1


def test_each_player_of_the_adversarial_loss_pulls_its_own_way():
    class Gain(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.gain = torch.nn.Parameter(torch.tensor(0.5))

        def forward(self, image):
            return [self.gain * image]

    discriminator, fake = Gain(), torch.full((1, 1), 0.4, requires_grad=True)
    cycle.adversarial_loss(discriminator, torch.ones(1, 1), fake).backward()
    assert float(fake.grad) == pytest.approx(2 * (0.5 * 0.4 - 1) * 0.5)
    assert float(discriminator.gain.grad) == pytest.approx(2 * (0.5 - 1) + 2 * 0.5 * 0.4**2)


def test_the_cycle_scans_as_the_simulator_does_with_taper_and_zero_filling():
    acquisition = Acquisition(
        spacing_mm=(2, 1.6, 8), stored_spacing_mm=(1, 1, 4), taper=(0.5, 0, 0), snr=np.inf
    )
    anatomy, grid = 5 + noise(1, 16, 16, 16), Grid((16, 16, 16), np.eye(4))
    scan = acquisition.scan(
        anatomy[0].numpy(), grid, head=None, head_mean=1, rng=np.random.default_rng(0)
    )
    np.testing.assert_allclose(
        cycle.acquired(anatomy, acquisition)[0], sinc_resize(scan, grid.shape), atol=1e-4
    )


@pytest.mark.parametrize("knows_acquisition", [True, False])
def test_a_low_field_patch_trains_all_four_networks(subject, knows_acquisition):
    objective, batch = objective_and_batch("cyclegan", subject, knows_acquisition=knows_acquisition)
    objective(batch)[0].backward()
    trained = {name.split(".")[0] for name, p in objective.named_parameters() if p.grad is not None}
    assert trained == {"restorer", "degrader", "high_discriminator", "low_discriminator"}


@pytest.mark.parametrize("kind", TINY)
def test_mixed_precision_is_used_and_gives_nearly_the_same_gradient(kind, subject, monkeypatch):
    objective, batch = objective_and_batch(kind, subject)
    types = []
    objective.restorer.down.register_forward_hook(lambda _, __, out: types.append(out.dtype))

    def loss_and_gradient(is_mixed):
        monkeypatch.setattr(precision, "has_bfloat16", lambda _: is_mixed)
        with precision.mixed_precision(torch.device("cpu")):
            loss, _ = objective(batch)
        trained = [weight for weight in objective.parameters() if weight.requires_grad]
        parts = torch.autograd.grad(loss, trained)
        return loss.item(), torch.cat([part.flatten() for part in parts])

    (exact, exact_gradient), (mixed, mixed_gradient) = map(loss_and_gradient, (False, True))
    assert (types[0], types[-1]) == (torch.float32, torch.bfloat16)
    assert mixed == pytest.approx(exact, rel=0.02)
    assert torch.cosine_similarity(exact_gradient, mixed_gradient, dim=0) > 0.98
