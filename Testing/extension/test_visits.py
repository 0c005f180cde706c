import numpy as np
import pytest
from extension.panel_use import caption, click, move, shown, volume_of
from files.makers import save_series
from LowFieldDenoiseSlicer.activity import Tone
from LowFieldDenoiseSlicer.scene import display, nodes, provenance
from LowFieldDenoiseSlicer.scene.nodes import Link

import LowFieldDenoiseLib as lfd


@pytest.fixture(scope="module")
def planes(brain):
    return [lfd.simulate(brain, preset=p, seed=n) for n, p in enumerate(["thick", "thick-coronal"])]


@pytest.fixture
def visit(flow, load_scan, planes):
    axial, coronal = planes
    scans = [
        load_scan(axial, "ann/T2_axial.nii"),
        load_scan(coronal, "ann/T2_coronal.nii"),
        load_scan(axial.with_voxels(9 * axial.voxels), "ann/T1.nii"),
        load_scan(coronal, "bob/T2_sagittal.nii"),
    ]
    flow.sync()
    return scans


def rows(flow):
    return [(row.scan.GetName(), row.is_ticked, row.use) for row in flow.visit_rows]


def test_one_click_restores_a_visit_and_shows_every_contrast(flow, scene, visit, planes):
    axial, coronal, t1, stranger = visit
    assert flow.visit.to_denoise == [[axial, coronal], [t1]]
    assert rows(flow)[0] == ("T2_axial", True, "T2w, fused") and not rows(flow)[3][1]

    click(flow, flow.denoise)

    (fused,), (single,) = map(provenance.latest_results, (coronal, t1))
    expected = lfd.denoise(planes[0], others=planes[1:])
    np.testing.assert_allclose(volume_of(fused).voxels, expected.voxels, atol=0.05)
    assert shown(scene) == [axial, t1, fused, single] and not provenance.latest_results(stranger)
    assert caption(scene, 2) == "2 scans fused and denoised (DAE)\nT2_axial"
    assert len(nodes.all_linked(fused, Link.REMOVED)) == 2
    assert display.window_of(t1) == display.window_of(single) != display.window_of(fused)

    volumes = len(nodes.volumes(scene))
    flow.select_scan(t1)
    click(flow, flow.denoise)
    assert len(nodes.volumes(scene)) == volumes and not fused.GetScene()


def test_a_scan_is_not_called_a_stranger_for_getting_its_file_late(
    flow, add_scan, visit, planes, tmp_path
):
    file = tmp_path / "ann" / "FLAIR.nii"
    lfd.write(planes[0], file)
    flair = add_scan(planes[0], "FLAIR")
    flow.sync()
    assert flow.status.text.startswith("FLAIR is not of this visit")
    flair.AddDefaultStorageNode(str(file))
    flow.sync()
    assert [flair] in flow.visit.to_denoise and not flow.status.text


def test_scans_can_be_unticked_and_others_joined(flow, visit):
    axial, coronal, t1, stranger = visit
    flow.set_ticked(coronal, False)
    flow.set_ticked(stranger, True)
    assert flow.visit.to_denoise == [[axial, stranger], [t1]]
    flow.set_ticked(stranger, False)
    flow.select_reference(t1)
    assert flow.visit.to_denoise == [[axial]] and flow.visit.unrelated == [stranger]
    flow.select_scan(stranger)
    assert flow.visit.to_denoise == [[stranger]]


def test_patients_stay_apart_when_a_saved_scene_puts_them_in_one_folder(
    flow, scene, visit, tmp_path
):
    before = rows(flow)
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    flow.sync()
    assert rows(flow) == before


def test_dicom_series_are_sorted_by_their_headers_and_exported_together(
    flow, add_scan, tmp_path, planes
):
    described = [
        ("T2 (AXI)", "1.2.3"),
        ("T2 (COR)", "1.2.3"),
        ("T1 (AXI)", "1.2.3"),
        ("T2", "1.2.4"),
    ]
    scans = []
    for number, (description, study) in enumerate(described, 1):
        fields = {"SeriesDescription": description, "StudyInstanceUID": study}
        files = save_series(tmp_path, number=number, **fields)
        scans.append(add_scan(planes[0], "unnamed"))
        scans[-1].AddDefaultStorageNode(str(files[0]))
    flow.sync()
    assert flow.visit.to_denoise == [scans[:2], scans[2:3]]
    flow.set_ticked(scans[1], False)
    click(flow, flow.denoise)
    click(flow, lambda: flow.export_dicom(tmp_path))
    assert len(list(tmp_path.glob("LowFieldDenoise-*"))) == 2
    assert flow.status.tone is Tone.WARNING and "frame of reference" in flow.status.text


def test_a_copy_of_a_scan_is_not_another_measurement(flow, scene, visit):
    clone = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    clone.CopyContent(visit[0])
    assert clone in flow.visit.unrelated


def test_volumes_without_files_go_by_their_names(flow, add_scan, planes):
    names = ["ann T2 axial", "ann T2 coronal", "ann FLAIR", "bob T2 axial", "scan", "scan"]
    scans = [add_scan(planes[0], name) for name in names]
    flow.sync()
    assert flow.visit.to_denoise == [scans[:2], scans[2:3]]
    flow.select_scan(scans[4])
    assert flow.visit.to_denoise == [scans[4:5]]
    flow.set_ticked(scans[5], True)
    assert flow.visit.to_denoise == [scans[4:]]


def test_a_scan_left_out_and_a_contrast_that_fails_are_plain_to_see(flow, load_scan, planes):
    noise = planes[1].with_voxels(np.random.default_rng(0).rayleigh(9, planes[1].voxels.shape))
    load_scan(planes[0], "T2_axial.nii")
    load_scan(planes[1], "T2_coronal.nii")
    load_scan(noise, "T2_sagittal.nii")
    load_scan(noise.with_voxels(0 * noise.voxels), "T1.nii")
    flair = load_scan(planes[0], "FLAIR.nii")

    click(flow, flow.denoise)

    assert [use for *_, use in rows(flow)][2:] == ["Left out", "Failed", "FLAIR"]
    assert flow.status.tone is Tone.WARNING
    assert "T2_sagittal" in flow.status.text and "T1: " in flow.status.text
    flow.select_scan(flair)
    assert flow.status.text.startswith("FLAIR denoised") and "T1" not in flow.status.text


def test_cancelling_stops_the_rest_of_the_visit(flow, scene, visit):
    flow.denoise()
    flow.cancel()
    assert not flow.busy and nodes.volumes(scene) == visit


def test_others_are_fused_where_their_parent_transforms_put_them(operations, add_scan, planes):
    elsewhere = planes[1].ijk_to_ras.copy()
    elsewhere[0, 3] -= 300
    scan, other = add_scan(planes[0]), add_scan(lfd.Volume(planes[1].voxels, elsewhere))
    move(other, (300, 0, 0))
    (result,) = operations.denoise(scan, others=[other]).wait()
    assert np.linalg.norm(provenance.findings_of(result).scans[1].shift_mm) < 1
    removed = nodes.all_linked(result, Link.REMOVED)[1]
    assert volume_of(removed).grid.matches(volume_of(other).grid)
    assert removed.GetTransformNodeID() == other.GetTransformNodeID()
