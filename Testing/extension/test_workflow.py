import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer
from extension.panel_use import caption, click, shown, view
from LowFieldDenoiseSlicer import summaries
from LowFieldDenoiseSlicer.activity import Status, Tone
from LowFieldDenoiseSlicer.scene import display, images, nodes, provenance
from LowFieldDenoiseSlicer.scene.figures import Figure
from LowFieldDenoiseSlicer.scene.nodes import Link
from LowFieldDenoiseSlicer.scene.planes import PLANES
from LowFieldDenoiseSlicer.worker.messages import Image, Picture
from LowFieldDenoiseSlicer.workflow import Workflow

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.card import LesionTest
from LowFieldDenoiseLib.models.description import load_model


def test_a_loaded_scan_is_selected_and_one_click_shows_what_was_removed(flow, scene, low):
    click(flow, flow.denoise)

    (result,) = flow.results
    assert shown(scene) == [low, result, nodes.linked(result, Link.REMOVED)]
    assert "CPU" in flow.status.text or "CUDA" in flow.status.text
    before, after = provenance.scores(flow.results)
    assert before.psnr is None and after.snr > before.snr
    assert Figure.REFERENCE not in flow.figures


def test_the_picture_comes_before_the_maps_and_cancelling_then_takes_it_back(flow, scene, low):
    pictures = []

    def cancel_once_shown(job):
        if job.running and flow.views.showing:
            pictures.append(shown(scene))
            flow.cancel()

    flow.sync()
    flow.denoise()
    flow.job.watch(cancel_once_shown)
    with pytest.raises(lfd.LowFieldError, match="Cancelled"):
        flow.job.wait()
    ((before, after, removed),) = pictures
    assert (before, after.GetName(), removed) == (low, "low denoised (DAE)", None)
    assert nodes.volumes(scene) == [low] and not flow.views.showing


def test_simulate_then_denoise_scores_with_no_further_choice(flow, scene, high):
    click(flow, flow.simulate)
    low = flow.parameters.scan
    assert flow.parameters.reference is high and shown(scene) == [low, high]

    click(flow, flow.denoise)

    (result,) = flow.results
    assert shown(scene) == [low, high, result, nodes.linked(result, Link.DIFFERENCE)]
    before, after = provenance.scores(flow.results)
    assert after.psnr > before.psnr + 1 and after.ssim > before.ssim


def test_simulating_again_starts_from_the_clean_scan_with_the_chosen_spacing(flow, high):
    click(flow, flow.simulate)
    flow.parameters.spacing_mm, flow.parameters.snr = [2, 3, 4], 7
    click(flow, flow.simulate)
    assert flow.parameters.reference is high
    np.testing.assert_allclose(flow.parameters.scan.GetSpacing(), [2, 3, 4])
    flow.select_preset("thick")
    assert flow.parameters.snr is None


def test_two_models_make_the_seven_column_figure(flow, scene, low, high, second_model):
    first, second = flow.operations.denoise(low, model=["dae", second_model]).wait()
    flow.select_scan(low)
    flow.parameters.reference, flow.parameters.planes = high, list(PLANES)
    click(flow, flow.score)

    differences = [nodes.linked(each, Link.DIFFERENCE) for each in (second, first)]
    between = nodes.linked(first, Link.BETWEEN)
    assert shown(scene) == [low, high, second, first, between, *differences]
    assert [view(scene, 6, row).GetOrientation() for row in range(3)] == list(PLANES)
    assert len({display.window_of(each) for each in differences}) == 1
    assert display.window_of(between) != display.window_of(differences[0])
    assert caption(scene, 4) == "&lt;site - DAE\nlow"


def test_results_and_choices_survive_saving_and_reopening(flow, scene, high, tmp_path):
    click(flow, flow.simulate)
    click(flow, flow.denoise)
    flow.parameters.seed = 5
    scores, names = provenance.scores(flow.results), [node.GetName() for node in shown(scene)]
    voxels = slicer.util.arrayFromVolume(flow.results[0]).copy()
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear(0)
    assert not flow.views.showing and flow.results == []

    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    flow.sync()

    assert provenance.scores(flow.results) == scores and flow.parameters.seed == 5
    assert [node.GetName() for node in shown(scene)] == names
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(flow.results[0]), voxels)
    colours = shown(scene)[-1].GetDisplayNode().GetColorNode().GetLookupTable()
    assert colours.GetTableValue(0)[2] > colours.GetTableValue(255)[2]


def test_a_scene_of_release_0_2_0_opens_whole(flow, scene):
    assert scene.ReadFromMRB(str(Path(__file__).with_name("stored") / "scene-0.2.0.mrb"), True)
    flow.sync()

    chosen = flow.parameters
    assert (chosen.model, chosen.seed, chosen.reference.GetName()) == ("both", 5, "head")
    psnrs = {row.label: round(row.psnr, 2) for row in provenance.scores(flow.results)}
    assert psnrs == {"Before": 24.69, "DAE": 27.37, "Cycle-GAN": 26.57}
    assert "denoised on CPU" in flow.status.text and flow.figure is Figure.REFERENCE
    assert len(shown(scene)) == 7 and caption(scene, 3).startswith("Denoised (DAE)")
    seen = set()
    for figure in flow.figures:
        flow.show(figure)
        seen.update(shown(scene))
    assert seen == set(nodes.volumes(scene)) and all(node.GetImageData() for node in seen)
    chosen.scan = flow.results[0]
    click(flow, flow.denoise)
    assert chosen.scan.GetName() == "head simulated low field"
    assert all(node.GetScene() for node in seen)


def test_loading_a_reference_changes_no_choice_and_buttons_say_why_not(
    flow, load_scan, low, high, small_head
):
    flow.sync()
    assert "Reference" in flow.why_not_score and "no result" in flow.why_not_export
    flow.select_reference(high)
    assert "Denoise first" in flow.why_not_score

    load_scan(small_head, "3T.nii")
    flow.sync()

    assert (flow.parameters.scan, flow.parameters.reference) == (low, high)
    assert "Choose it as Scan or Reference" in flow.status.text
    click(flow, flow.denoise)
    assert not flow.why_not_score and "did not come from DICOM" in flow.why_not_export


def test_status_and_reference_stay_with_their_scan(flow, add_scan, low, high, small_low_field):
    other = add_scan(small_low_field, "other")
    flow.sync()
    flow.select_reference(high)
    click(flow, flow.denoise)
    status = flow.status
    assert status.text.startswith("low denoised") and "against high" in status.text

    flow.select_scan(other)
    assert (flow.status.text, flow.parameters.reference, flow.results) == ("", None, [])
    flow.select_scan(low)
    assert (flow.status, flow.parameters.reference) == (status, high)


def test_a_reference_that_cannot_be_aligned_is_refused(flow, scene, add_scan, low, small_head):
    noise = np.random.default_rng(0).rayleigh(9, small_head.voxels.shape)
    flow.sync()
    flow.select_reference(add_scan(small_head.with_voxels(noise)))
    click(flow, flow.denoise)
    assert flow.status.tone is Tone.WARNING and "Not scored" in flow.status.text
    assert provenance.scores(flow.results)[-1].psnr is None and len(shown(scene)) == 3


def test_a_fallback_is_plain_to_see(flow, scene, low):
    click(flow, flow.denoise)
    (result,) = flow.results
    findings = replace(
        provenance.findings_of(result), fallback="It strayed.", notes=("It strayed.",)
    )
    provenance.record(result, Picture(None, findings, 1.0), [])
    flow.show()
    assert flow.status == Status(
        "low was not denoised, only interpolated. It strayed.", Tone.WARNING
    )
    assert caption(scene, 1) == "Not denoised, only interpolated\nlow"
    assert flow.visit_rows[0].problem == "It strayed."


def test_lesion_figures_are_those_for_the_scans_thickness_and_noise(
    flow, add_scan, small_head, monkeypatch
):
    tests = [([1.5] * 3, 10, {4: 0.9}), ([1.5] * 3, 5, {4: 0.7}), ([1.6, 1.6, 5], 15, {4: 0.4})]
    model = load_model("dae")
    tested = replace(model.description, lesion_tests=[LesionTest(*each) for each in tests])
    monkeypatch.setattr(summaries, "load_model", lambda name: replace(model, description=tested))
    for settings, quoted in [
        ({"snr": 12}, "90% at 4 mm."),
        ({"preset": "noisy"}, "70% at 4 mm."),
        ({"preset": "thick-coronal"}, "40% at 4 mm."),
        ({"preset": "thick", "spacing_mm": (2, 2, 9)}, "so expect less."),
    ]:
        flow.select_scan(add_scan(lfd.simulate(small_head, **settings)))
        assert flow.model_summary.endswith(quoted)


def test_a_device_that_this_computer_lacks_is_not_kept(flow):
    flow.parameters.device = "cuda" if sys.platform == "darwin" else "mps"
    flow.sync()
    assert flow.parameters.device == "auto"


def test_a_model_folder_is_added_and_forgotten_when_it_is_gone(flow, second_model, tmp_path):
    flow.add_model(tmp_path)
    assert flow.status.is_error and "not a model" in flow.status.text
    flow.add_model(second_model)
    flow.sync()
    assert flow.parameters.model == str(second_model) and "&lt;site" in flow.model_summary
    second_model.rename(tmp_path / "moved")
    flow.sync()
    assert flow.parameters.model == "dae"


def test_a_declined_installation_starts_nothing(operations, low):
    def decline(device):
        raise lfd.LowFieldError(f"Not on {device}.")

    flow = Workflow(operations, prepare=decline)
    flow.sync()
    flow.parameters.device = "cuda"
    flow.denoise()
    flow.close()
    assert (flow.status.text, flow.status.is_error, flow.job) == ("Not on cuda.", True, None)


@pytest.mark.parametrize("shape", [(20, 20, 20), (30, 30, 1), (1, 1, 1)])
@pytest.mark.parametrize("value", [0, -5, np.nan])
def test_the_panel_describes_any_volume_without_failing(flow, scene, shape, value):
    image = Image(np.full(shape, value, np.float32), np.eye(4))
    node = images.add_volume(scene, image, "odd")
    empty = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    for scan in (node, empty):
        flow.select_scan(scan)
        flow.sync()
        assert "DAE" in flow.model_summary and len(flow.visit_rows) == 2
