from dataclasses import replace

import numpy as np
import pydicom
import pytest
import slicer
import vtk
from extension.panel_use import move, volume_of
from files.makers import save_series
from LowFieldDenoiseSlicer import model_list
from LowFieldDenoiseSlicer.scene import display, nodes, provenance
from LowFieldDenoiseSlicer.scene.nodes import Link
from LowFieldDenoiseSlicer.worker.job import State

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.description import load_model, shipped_models


def test_the_result_is_the_librarys_beside_its_source_and_tagged(
    operations, scene, low, small_low_field
):
    hierarchy = scene.GetSubjectHierarchyNode()
    study = hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), "study")
    hierarchy.CreateItem(study, low)
    move(low, (5, 0, 0))

    (result,) = operations.denoise(low, device="cpu").wait()

    expected = lfd.denoise(small_low_field, device="cpu")
    assert volume_of(result).grid.matches(expected.grid)
    np.testing.assert_allclose(volume_of(result).voxels, expected.voxels, atol=1e-2)
    assert result.GetName() == "low denoised (DAE)"
    assert hierarchy.GetItemParent(hierarchy.GetItemByDataNode(result)) == study
    tags = [nodes.tag(result, name) for name in ("Processed", "Model", "Device")]
    assert tags == ["denoised", "DAE", "cpu"]
    removed, uncertainty = (nodes.linked(result, each) for each in (Link.REMOVED, Link.UNCERTAINTY))
    assert volume_of(removed).grid.matches(small_low_field.grid)
    assert volume_of(uncertainty).grid.matches(expected.grid)
    for node in (result, removed, uncertainty):
        assert node.GetTransformNodeID() == low.GetTransformNodeID()


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("model", shipped_models())
def test_every_shipped_model_runs_on_pytorch(operations, low, model, device):
    if not pytest.importorskip("torch").cuda.is_available() and device == "cuda":
        pytest.skip("there is no CUDA device")
    (onnx,) = operations.denoise(low, model=model, device="cpu", backend="onnx").wait()
    (torch,) = operations.denoise(low, model=model, device=device, backend="torch").wait()
    assert nodes.tag(torch, "Device") == device
    assert lfd.compare(volume_of(torch), volume_of(onnx)).psnr > 45


def test_scores_are_the_librarys_even_through_a_parent_transform(
    operations, add_scan, low, small_head, small_low_field
):
    shifted = small_head.ijk_to_ras.copy()
    shifted[:3, 3] -= (20, 0, 10)
    reference = add_scan(lfd.Volume(small_head.voxels, shifted))
    move(reference, (20, 0, 10))
    denoised = operations.denoise(low).wait()

    table = operations.compare(denoised, reference).wait()

    expected = [lfd.compare(each, small_head) for each in (small_low_field, volume_of(denoised[0]))]
    for column, name in (("PSNR (dB)", "psnr"), ("SSIM", "ssim")):
        values = slicer.util.arrayFromTableColumn(table, column)
        np.testing.assert_allclose(values, [getattr(each, name) for each in expected], rtol=1e-4)
    difference = nodes.linked(denoised[0], Link.DIFFERENCE)
    assert difference.GetTransformNodeID() == reference.GetTransformNodeID()
    low_end, high_end = display.window_of(difference)
    assert low_end == pytest.approx(-high_end) and high_end > 0
    assert slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(difference)


def test_a_reference_in_other_units_and_elsewhere_is_aligned_unasked(
    operations, scene, add_scan, low, high, small_head
):
    shifted = small_head.ijk_to_ras.copy()
    shifted[:3, 3] += (2, -3, 1)
    reference = add_scan(lfd.Volume(small_head.voxels * 30, shifted))
    denoised = operations.denoise(low).wait()
    operations.compare(denoised, high).wait()
    in_place = provenance.scores(denoised)

    operations.compare(denoised, reference).wait()

    before, after = provenance.scores(denoised)
    assert before.psnr < after.psnr and after.psnr == pytest.approx(in_place[1].psnr, abs=2)
    assert "aligned" in nodes.tag(denoised[0], "ScoringNotes")
    for link in (Link.ALIGNED, Link.ALIGNED_SOURCE):
        assert volume_of(nodes.linked(denoised[0], link)).grid.matches(volume_of(reference).grid)
    assert scene.GetNumberOfNodesByClass("vtkMRMLTableNode") == 1


def test_denoising_again_replaces_the_result_unless_a_setting_differs(
    operations, scene, low, high, second_model
):
    (first,) = operations.denoise(low).wait()
    operations.compare([first], high).wait()
    (other,) = operations.denoise(low, model=second_model).wait()

    (again,) = operations.denoise(low).wait()

    assert other.GetScene() and not first.GetScene()
    assert again.GetName() == "low denoised (DAE)"
    assert len(nodes.volumes(scene)) == 2 + 2 * 3
    assert scene.GetNumberOfNodesByClass("vtkMRMLTableNode") == 0
    operations.denoise(low).cancel()
    assert provenance.latest_results(low) == [again]


def test_a_result_is_not_silently_denoised_twice(operations, add_scan, load_scan, low):
    (result,) = operations.denoise(low).wait()
    with pytest.raises(lfd.LowFieldError, match="already a result"):
        operations.denoise(result)
    voxels = volume_of(result)
    written = replace(voxels, metadata={"provenance": {"command": "denoise"}})
    for reloaded in (add_scan(voxels, "low denoised (DAE)"), load_scan(written, "out.nii")):
        (twice,) = operations.denoise(reloaded).wait()
        assert "a result already" in nodes.tag(twice, "Notes")


def test_the_maps_leave_out_the_air(operations, low, high):
    (result,) = operations.denoise(low).wait()
    operations.compare([result], high).wait()
    for link in (Link.REMOVED, Link.UNCERTAINTY, Link.DIFFERENCE):
        voxels = volume_of(nodes.linked(result, link)).voxels
        assert not voxels[:2].any() and voxels[-15:].all()


@pytest.mark.parametrize(("shift_mm", "is_kept"), [(0, True), (30, False)])
def test_dicom_keeps_its_frame_of_reference_only_in_place(
    operations, add_scan, small_low_field, tmp_path, shift_mm, is_kept
):
    voxels, ijk_to_ras = small_low_field.voxels.astype(np.int16), small_low_field.ijk_to_ras
    first, *rest = save_series(tmp_path / "source", voxels, ijk_to_ras)
    scan = add_scan(small_low_field)
    scan.AddDefaultStorageNode(str(first))
    for file in rest:
        scan.GetStorageNode().AddFileName(str(file))
    move(scan, (shift_mm, 0, 0))

    exported = operations.export_dicom(operations.denoise(scan).wait(), tmp_path).wait()

    source, written = (pydicom.dcmread(f) for f in (first, next(exported.folders[0].iterdir())))
    assert written.StudyInstanceUID == source.StudyInstanceUID
    assert (written.FrameOfReferenceUID == source.FrameOfReferenceUID) is is_kept
    assert exported.keeps_frame_of_reference is is_kept
    middles = [
        volume.grid.corners_ras.mean(axis=0)
        for volume in (lfd.read(exported.folders[0]), small_low_field)
    ]
    np.testing.assert_allclose(middles[0] - middles[1], [shift_mm, 0, 0], atol=0.01)


def test_a_warp_between_the_scans_is_refused(operations, scene, low, high):
    warp = vtk.vtkThinPlateSplineTransform()
    transform = scene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetAndObserveTransformToParent(warp)
    low.SetAndObserveTransformNodeID(transform.GetID())
    with pytest.raises(lfd.LowFieldError, match="Harden"):
        operations.compare([low], high)


@pytest.mark.parametrize(
    ("node_class", "reason"),
    [
        ("vtkMRMLScalarVolumeNode", "empty"),
        ("vtkMRMLLabelMapVolumeNode", "label map"),
        ("vtkMRMLModelNode", "Choose a scan"),
    ],
)
def test_what_is_not_a_scan_is_refused(operations, scene, node_class, reason):
    with pytest.raises(lfd.LowFieldError, match=reason):
        operations.denoise(scene.AddNewNodeByClass(node_class))


@pytest.mark.parametrize("reason", ["deleted", "closed"])
def test_losing_the_input_mid_run_leaves_nothing(operations, scene, low, reason):
    job = operations.denoise(low)
    process = operations.runner.process
    scene.RemoveNode(low) if reason == "deleted" else scene.Clear(0)
    assert job.state is State.CANCELLED and reason in job.message
    assert not process.alive and not process.scratch.exists()
    assert nodes.volumes(scene) == []


def test_a_failure_while_adding_nodes_takes_them_all_back(scene, add_scan, small_head):
    before = set(scene.GetNodes())
    with pytest.raises(MemoryError), nodes.all_or_nothing(scene):
        add_scan(small_head)
        raise MemoryError
    assert set(scene.GetNodes()) == before


def test_paired_training_on_nodes_plots_its_loss_and_offers_the_model(
    operations, high, low, tmp_path
):
    pytest.importorskip("monai")
    tiny = {"channels": 8, "blocks": [1, 1, 1], "patch_mm": 16, "steps": 20}
    job, plot = operations.train("dae", high_field=[high], low_field=low, device="cpu", **tiny)
    folder = job.wait()

    assert load_model(folder).kind == "dae"
    assert np.isfinite(slicer.util.arrayFromTableColumn(plot.table, "loss")).all()
    assert slicer.util.arrayFromTableColumn(plot.table, "step")[-1] == 20
    assert not operations.busy
    assert model_list.ModelList(tmp_path / "user").choices()[-1].key == str(folder)
    (result,) = operations.denoise(low, model=folder).wait()
    assert nodes.tag(result, "Model") == folder.name
