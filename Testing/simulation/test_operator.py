import numpy as np
import pytest
from geometries import axis_orders, grids, positions, triples
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from LowFieldDenoiseLib.simulation.operator import Operator, slice_axis
from LowFieldDenoiseLib.volume import Grid

profiles = triples(st.sampled_from(["linear", "kspace", "box", "gaussian"]))


@st.composite
def operators(draw):
    source = draw(grids())
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(draw(triples(st.floats(-0.4, 0.4)))).as_matrix()
    scan = source.resized(draw(triples(st.integers(1, 16))))
    placed = pose @ scan.ijk_to_ras
    placed[:3, 3] = scan.ijk_to_ras[:3, 3] + draw(triples(st.floats(-5, 5)))
    return Operator(source, draw(axis_orders).of_grid(Grid(scan.shape, placed)), draw(profiles))


def noise(grid, seed=0):
    return np.random.default_rng(seed).standard_normal(grid.shape, np.float32)


@given(operators())
def test_the_adjoint_is_one(operator):
    image, samples = noise(operator.source), noise(operator.scan, 1)
    assert np.vdot(operator.forward(image), samples) == pytest.approx(
        np.vdot(image, operator.adjoint(samples)), rel=1e-3, abs=1e-3
    )


@given(operators())
def test_a_uniform_image_gives_uniform_samples(operator):
    np.testing.assert_allclose(operator.forward(np.full(operator.source.shape, 3.0)), 3, rtol=1e-4)


@given(grids(), axis_orders)
def test_a_scan_on_the_source_s_own_grid_is_a_copy_of_it(grid, order):
    image, operator = noise(grid), Operator(grid, order.of_grid(grid))
    np.testing.assert_allclose(operator.forward(image), order.of_voxels(image), atol=1e-4)
    np.testing.assert_allclose(operator.adjoint(order.of_voxels(image)), image, atol=1e-4)


def test_pytorch_gives_the_same_samples_in_a_batch_and_its_gradient_is_the_adjoint():
    torch = pytest.importorskip("torch")

    @given(operators())
    def check(operator):
        image, weights = noise(operator.source), noise(operator.scan, 1)
        batch = torch.tensor(np.stack([image, 2 * image]), requires_grad=True)
        samples = operator.forward(batch)
        (samples * torch.tensor(weights)).sum().backward()
        np.testing.assert_allclose(samples[1].detach(), 2 * operator.forward(image), atol=1e-4)
        np.testing.assert_allclose(batch.grad[0], operator.adjoint(weights), atol=1e-3)
        np.testing.assert_allclose(
            operator.adjoint(torch.tensor(weights)), operator.adjoint(weights), atol=1e-3
        )

    check()


@given(triples(st.floats(-0.25, 0.25)), axis_orders)
def test_a_tilted_scan_averages_the_anatomy_across_its_own_slices(turn, order):
    def anatomy(places):
        offsets = places - [20, 21, 22]
        return np.exp(-np.square(offsets).sum(axis=-1) / 50) * np.cos(offsets @ [0.5, 0.3, 0.4])

    source, place = Grid((44, 44, 44), np.eye(4)), np.eye(4)
    place[:3, :3] = Rotation.from_rotvec(turn).as_matrix() * [1.5, 1.5, 5]
    place[:3, 3] = 21.5 - place[:3, :3] @ [14, 14, 4]
    scan = order.of_grid(Grid((29, 29, 9), place))
    across = np.linspace(-0.49, 0.49, 50)[:, None] * place[:3, 2]
    expected = anatomy(positions(scan)[..., None, :] + across).mean(axis=-1)
    operator = Operator(source, scan)
    samples = operator.forward(anatomy(positions(source)))
    np.testing.assert_allclose(samples[operator.inside], expected[operator.inside], atol=0.025)


def test_voxels_of_another_shape_are_refused():
    grid = Grid((4, 5, 6), np.eye(4))
    with pytest.raises(ValueError, match="shape"):
        Operator(grid, grid.resized([2, 2, 2])).adjoint(np.zeros(grid.shape))


@pytest.mark.parametrize(
    ("spacing_mm", "axis"), [((1.6, 5, 1.6), 1), ((1, 1, 2), 2), ((1, 1.3, 1.3), None)]
)
def test_slices_are_much_thicker_than_their_plane(spacing_mm, axis):
    assert slice_axis(spacing_mm) == axis
