import numpy as np
import pytest
import slicer
from extension.panel_use import caption, click, layers, move, shown, slice_to_ras, view
from hypothesis import given
from hypothesis import strategies as st
from LowFieldDenoiseSlicer.scene import display, layouts
from LowFieldDenoiseSlicer.scene.figures import Figure
from LowFieldDenoiseSlicer.scene.planes import PLANES, ScanPlanes, side_letters
from scipy.spatial.transform import Rotation

import LowFieldDenoiseLib as lfd


def tilted(ijk_to_ras, degrees):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    return turn @ ijk_to_ras


def mm_per_pixel(view):
    return view.GetFieldOfView()[0] / view.GetDimensions()[0]


@pytest.fixture
def scroll(application):
    """As the wheel does, through Slicer's own logic and its links between views."""

    def scroll(view, slices, zoom=1):
        logic = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLApplicationLogic(application[1])
        logic.SetMRMLScene(application[0])
        logic.SetSliceNode(view)
        logic.StartSliceNodeInteraction(view.SliceToRASFlag | view.FieldOfViewFlag)
        logic.SetSliceOffset(
            view.GetSliceOffset() + slices * logic.GetLowestVolumeSliceSpacing()[2]
        )
        width, height, depth = view.GetFieldOfView()
        view.SetFieldOfView(width / zoom, height / zoom, depth)
        logic.EndSliceNodeInteraction()
        logic.SetMRMLScene(None)

    return scroll


@given(
    st.tuples(*[st.floats(-25, 25)] * 3),
    st.permutations(range(3)),
    st.tuples(*[st.sampled_from([-1, 1])] * 3),
    st.floats(-1, 1),
    st.tuples(*[st.floats(-100, 100)] * 3),
)
def test_any_tilted_or_sheared_stack_is_cut_along_its_slices(
    degrees, order, signs, shear_mm, point
):
    upright = np.diag([1.5, 1.5, 5, 1.0])
    upright[1, 2] = shear_mm
    ijk_to_ras = (tilted(upright, degrees) * [*signs, 1])[:, [*order, 3]]
    planes = ScanPlanes(lfd.Grid((8, 8, 8), ijk_to_ras))
    rotation, across = planes.rotation("Axial"), order.index(2)

    on_slice = planes.on_nearest_slice(np.array(point), "Axial")

    assert planes.acquired == "Axial" and planes.slice_spacing_mm("Axial") == pytest.approx(5)
    assert np.linalg.det(rotation) == pytest.approx(1) and all(rotation.diagonal() > 0.6)
    in_plane = [on_slice, on_slice + 40 * rotation[:, 0], on_slice + 40 * rotation[:, 1]]
    indices = [np.linalg.solve(ijk_to_ras, [*each, 1])[across] for each in in_plane]
    assert indices == pytest.approx([np.clip(round(indices[0]), 0, 7)] * 3, abs=1e-6)


def test_views_open_on_and_step_through_the_acquired_slices_of_a_tilted_scan(
    flow, scene, add_scan, small_head, scroll
):
    thick = lfd.simulate(small_head, preset="thick-coronal")
    ijk_to_ras = tilted(thick.ijk_to_ras, (15, 0, 8))
    move(add_scan(lfd.Volume(thick.voxels, ijk_to_ras)), (0, 2, 0))
    ijk_to_ras[1, 3] += 2
    click(flow, flow.denoise)

    def slices_shown():
        """The scan's j at three corners of each view."""
        corners = np.array([[0, 0, 0, 1], [50, 0, 0, 1], [0, 50, 0, 1]]).T
        to_ijk = [np.linalg.inv(ijk_to_ras) @ slice_to_ras(view(scene, n)) for n in range(3)]
        return np.array([(each @ corners)[1] for each in to_ijk])

    first = round(slices_shown()[0, 0])
    assert slices_shown() == pytest.approx(first, abs=1e-4)
    scroll(view(scene, 1), 2)
    assert slices_shown() == pytest.approx(first + 2, abs=1e-4)
    scroll(view(scene, 1), -0.7)
    flow.sync()
    assert slices_shown() == pytest.approx(first + 1, abs=1e-4)
    assert side_letters(slice_to_ras(view(scene, 0))[:3, 0]) == ("R", "L")


def test_views_share_zoom_and_window_and_name_their_scan(flow, scene, low):
    click(flow, flow.denoise)
    views = [view(scene, column) for column in range(3)]
    for each, size in zip(views, [(300, 500), (301, 500), (299, 400)], strict=True):
        each.SetDimensions(*size, 1)
    flow.sync()
    assert [mm_per_pixel(each) for each in views] == pytest.approx([60 / 299] * 3)

    _, result, removed = shown(scene)
    result.GetDisplayNode().SetWindowLevelMinMax(10, 90)
    removed.GetDisplayNode().SetWindowLevelMinMax(-5, 15)
    assert display.window_of(low) == (10, 90)
    assert display.window_of(removed) == (-10, 10)
    roles = ["Before", "Denoised (DAE)", "Removed by DAE"]
    assert [caption(scene, column) for column in range(3)] == [f"{role}\nlow" for role in roles]


def test_slice_and_zoom_survive_switching_scans_and_reopening(
    flow, scene, add_scan, low, small_low_field, scroll, tmp_path
):
    other = add_scan(small_low_field, "other")
    click(flow, flow.denoise)
    scroll(view(scene, 0), 5, zoom=2)

    def place():
        return [view(scene, 0).GetSliceOffset(), mm_per_pixel(view(scene, 0))]

    chosen = place()
    for scan in (other, low):
        flow.select_scan(scan)
        assert shown(scene)[0] is scan and place() == pytest.approx(chosen, rel=0.01)

    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear(0)
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    flow.sync()
    assert place() == pytest.approx(chosen, rel=0.01)
    before, after, _ = shown(scene)
    after.GetDisplayNode().SetWindowLevelMinMax(10, 90)
    assert display.window_of(before) == (10, 90)


@pytest.mark.parametrize("gain", [1, 30])
def test_the_references_window_is_left_alone(flow, scene, add_scan, low, small_head, gain):
    reference = add_scan(small_head.with_voxels(gain * small_head.voxels), "reference")
    window = display.window_of(reference)
    flow.sync()
    flow.select_reference(reference)
    flow.parameters.planes = list(PLANES)
    click(flow, flow.denoise)
    assert reference.GetDisplayNode().GetAutoWindowLevel()
    assert [display.window_of(node) for node in shown(scene)[:3]] == [pytest.approx(window)] * 3


def test_the_fades_value_caption_and_picture_agree(flow, scene, low):
    click(flow, flow.denoise)
    flow.show(Figure.FADE)
    assert (flow.views.fade, caption(scene, 0)) == (0, "Before 100%\nlow")
    layers(scene, 0).SetForegroundOpacity(0.25)
    assert (flow.views.fade, caption(scene, 0)) == (0.25, "Before 75%\nDenoised (DAE) 25%\nlow")
    assert shown(scene) == [low]
    assert layers(scene, 0).GetForegroundVolumeID() == flow.results[0].GetID()
    scene.Clear(0)
    assert flow.views.fade == 0


def test_the_users_layout_comes_back_with_the_result_in_it(flow, scene, low):
    own_layout = layouts.layout_node(scene).GetViewArrangement()
    own_layers = scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode")
    click(flow, flow.denoise)
    flow.restore_layout()
    assert layouts.layout_node(scene).GetViewArrangement() == own_layout
    assert own_layers.GetBackgroundVolumeID() == flow.results[0].GetID()
    click(flow, flow.denoise)
    assert own_layers.GetBackgroundVolumeID() == flow.results[0].GetID()
