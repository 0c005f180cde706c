import pytest
import torch

from LowFieldDenoiseLib.training.run.optimiser import Soap


def error_after_fitting(optimiser_type):
    """A linear layer whose inputs are strongly correlated, as neighbouring voxels are."""
    generator = torch.Generator().manual_seed(0)
    rotation, _ = torch.linalg.qr(torch.randn(8, 8, generator=generator))
    inputs = torch.randn(256, 8, generator=generator) * torch.logspace(0, -2, 8) @ rotation
    truth = torch.randn(4, 8, generator=generator)
    weight = torch.zeros(4, 8, requires_grad=True)
    optimiser = optimiser_type([weight], lr=0.05, weight_decay=0)
    for _ in range(200):
        optimiser.zero_grad()
        (inputs @ (weight - truth).T).square().mean().backward()
        optimiser.step()
    return (weight - truth).norm().item()


def test_it_learns_correlated_inputs_far_sooner_than_adam():
    assert error_after_fitting(Soap) < error_after_fitting(torch.optim.AdamW) / 4


@pytest.mark.parametrize("shape", [(5,), (5, 3), (4, 2, 3, 3, 1)])
@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_a_step_goes_downhill_by_about_the_learning_rate_whatever_the_gradient_s_size(shape, scale):
    weight = torch.zeros(shape, requires_grad=True)
    weight.grad = scale * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    Soap([weight], lr=0.01, weight_decay=0).step()
    assert (weight * weight.grad).sum() < 0
    assert 0.003 < weight.square().mean().sqrt() < 0.02


def test_weights_decay_apart_from_the_gradient_and_rest_without_one():
    active, resting = torch.ones(3, requires_grad=True), torch.ones(3, requires_grad=True)
    active.grad = torch.zeros(3)
    Soap([active, resting], lr=0.1, weight_decay=0.5).step()
    assert active.tolist() == pytest.approx([0.95] * 3)
    assert resting.tolist() == [1] * 3


def test_weights_of_one_shape_move_together_as_each_would_alone():
    generator = torch.Generator().manual_seed(0)
    together, alone = ([torch.zeros(4, 5, 3, 1, 2) for _ in range(3)] for _ in range(2))
    optimisers = [Soap(each, lr=0.1, weight_decay=0) for each in (together, *zip(alone))]
    for step in range(30):
        for one, twin in zip(together, alone, strict=True):
            rests = one is together[0] and step % 7 == 3
            one.grad = twin.grad = None if rests else torch.randn(one.shape, generator=generator)
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(together, alone, atol=1e-3, rtol=0)
