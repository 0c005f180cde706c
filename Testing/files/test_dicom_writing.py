import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from files.checks import as_slicer_loads, assert_same_scan, contents, refusal
from files.makers import PATIENT, oblique, save_multiframe, save_series, speckle

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib import io
from LowFieldDenoiseLib.resampling import resample
from LowFieldDenoiseLib.volume import AxisOrder


@pytest.fixture(params=["classic", "enhanced"])
def source(request, tmp_path):
    if request.param == "enhanced":
        return [save_multiframe(tmp_path / "in/swoop.dcm")]
    with pydicom.config.disable_value_validation():
        return save_series(tmp_path / "in", PatientAge="42", EchoTime="12.34567890123456")


def processed(source, scale=1.0):
    volume = lfd.read(source[0])
    finer = volume.grid.resized((7, 6, 10))
    metadata = {**volume.metadata, "processing": "LowFieldDenoise 模型", "provenance": {"a": "ü"}}
    return lfd.Volume(volume.voxels.repeat(2, axis=2) * scale, finer.ijk_to_ras, metadata)


def written(volume, path):
    lfd.write(volume, path)
    return sorted(path.iterdir()) if path.is_dir() else [path]


@pytest.mark.parametrize("name", ["out", "out.dcm"])
def test_the_output_is_a_new_marked_series_of_the_same_study(tmp_path, source, name):
    originals = [pydicom.dcmread(file) for file in source]
    images = [pydicom.dcmread(file) for file in written(processed(source), tmp_path / name)]
    for image in images:
        for keyword in (*PATIENT, "StudyInstanceUID"):
            assert image[keyword].value == originals[0][keyword].value
        frame_of_reference = originals[0].get("FrameOfReferenceUID", images[0].FrameOfReferenceUID)
        assert image.FrameOfReferenceUID == frame_of_reference
        assert image.SeriesInstanceUID == images[0].SeriesInstanceUID
        assert image.SeriesInstanceUID != originals[0].SeriesInstanceUID
        assert image.ImageType[0] == "DERIVED"
        assert image.SeriesDescription == f"LowFieldDenoise ?? {originals[0].SeriesDescription}"
    assert len({each.SOPInstanceUID for each in images + originals}) == len(images + originals)


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dciodvfy, from dicom3tools")
@pytest.mark.parametrize("name", ["out", "out.dcm"])
@pytest.mark.parametrize("scale", [1, -1e-4])
def test_dciodvfy_accepts_the_output_of_an_imperfect_source(tmp_path, source, name, scale):
    file = written(processed(source, scale), tmp_path / name)[-1]
    result = subprocess.run(["dciodvfy", file], capture_output=True, text=True, errors="replace")
    assert "MRImage" in result.stderr
    assert [line for line in result.stderr.splitlines() if "Error" in line] == []


@pytest.mark.parametrize("name", ["out", "out.dcm"])
@pytest.mark.parametrize("scale", [1, 0.01, -100])
def test_slicer_shows_the_output_in_place_and_in_the_same_units(tmp_path, source, name, scale):
    volume = processed(source, scale)
    seen = as_slicer_loads(*written(volume, tmp_path / name))
    assert_same_scan(seen, volume.voxels, volume.ijk_to_ras, tolerance=abs(scale) * 0.06)


def test_slices_keep_the_plane_of_their_source_whatever_the_axis_order(tmp_path, source):
    shuffled = AxisOrder((2, 0, 1), (True, False, True)).of_volume(lfd.read(source[0]))
    lfd.write(shuffled, tmp_path / "out")
    np.testing.assert_allclose(lfd.read_grid(tmp_path / "out").ijk_to_ras, oblique(), atol=1e-4)


def test_the_output_has_the_echo_time_of_the_chosen_volume(tmp_path):
    for echo_ms in (20, 100):
        save_series(tmp_path / "in", prefix=str(echo_ms), EchoTime=echo_ms)
    files = written(lfd.read(tmp_path / "in", volume_index=1), tmp_path / "out")
    assert pydicom.dcmread(files[0]).EchoTime == 100


def test_overwrite_replaces_an_earlier_output_but_no_other_folder(tmp_path, source):
    lfd.write(processed(source), tmp_path / "out")
    volume = lfd.read(source[0])
    assert "--overwrite" in refusal(lfd.write, volume, tmp_path / "out")
    lfd.write(volume, tmp_path / "out", overwrite=True)
    assert_same_scan(lfd.read(tmp_path / "out"), speckle(), oblique())
    (tmp_path / "out/thesis.txt").write_text("precious")
    before = contents(tmp_path)
    assert "other data" in refusal(lfd.write, volume, tmp_path / "out", overwrite=True)
    assert "input" in refusal(lfd.write, volume, tmp_path / "in", overwrite=True)
    assert contents(tmp_path) == before


def test_a_ct_is_known_as_such_and_is_not_written_as_mr(tmp_path):
    volume = lfd.read(save_series(tmp_path / "in", Modality="CT")[0])
    assert volume.metadata["modality"] == "CT"
    assert "Only an MR scan" in refusal(lfd.write, volume, tmp_path / "out")


def test_dicom_cannot_be_written_without_its_source(tmp_path, source):
    volume = processed(source)
    bare = lfd.Volume(volume.voxels, volume.ijk_to_ras)
    assert "only a scan read from DICOM" in refusal(lfd.write, bare, tmp_path / "out")
    shutil.rmtree(tmp_path / "in")
    assert "gone" in refusal(lfd.write, volume, tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


SOURCE_FRAME = "1.2.3.4"


def frame_of(volume, path):
    (frame,) = {pydicom.dcmread(file).FrameOfReferenceUID for file in written(volume, path)}
    return frame


def moved(volume, shift_mm):
    return replace(volume, ijk_to_ras=volume.ijk_to_ras + np.eye(4, k=3) * shift_mm)


@pytest.mark.parametrize("name", ["out", "out.dcm"])
def test_the_frame_of_reference_survives_any_change_of_grid(tmp_path, name):
    scan = lfd.read(save_series(tmp_path / "in")[0])
    tilted = lfd.Grid((9, 9, 9), oblique((1, 1, 1), (40, 0, 10)))
    result = AxisOrder((2, 0, 1), (True, False, True)).of_volume(resample(scan, tilted))
    assert frame_of(result.cropped([slice(1, 6)] * 3), tmp_path / name) == SOURCE_FRAME


@pytest.mark.parametrize("shift_mm", [0.5, 30])
def test_a_moved_volume_gets_a_frame_of_its_own_which_its_maps_share(tmp_path, shift_mm):
    scan = lfd.read(save_series(tmp_path / "in")[0])
    result = moved(scan, shift_mm)
    finer_map = resample(result, result.grid.resized((14, 12, 10)))
    assert frame_of(result, tmp_path / "a") == frame_of(finer_map, tmp_path / "b.dcm")
    others = frame_of(moved(scan, 5), tmp_path / "c"), SOURCE_FRAME
    assert frame_of(result, tmp_path / "d") not in others
    assert frame_of(resample(result, scan.grid), tmp_path / "e") != SOURCE_FRAME


def test_what_slicer_loaded_keeps_the_frame_only_where_its_files_say(tmp_path):
    files = save_series(tmp_path / "in", speckle((7, 6, 9)))
    whole = replace(as_slicer_loads(*files), metadata={"dicom_files": files})
    assert io.keeps_frame_of_reference(whole)
    assert frame_of(whole, tmp_path / "whole") == SOURCE_FRAME
    assert frame_of(moved(whole, 30), tmp_path / "hardened") != SOURCE_FRAME
    files.pop(3).unlink()
    gapped = replace(as_slicer_loads(*files), metadata={"dicom_files": files})
    assert not io.keeps_frame_of_reference(gapped)
    assert frame_of(gapped, tmp_path / "gapped") != SOURCE_FRAME


def test_a_volume_aligned_to_another_series_joins_that_ones_frame(tmp_path):
    scan = lfd.read(save_series(tmp_path / "t2")[0])
    elsewhere = oblique(degrees=(0, 5, 0))
    files = save_series(tmp_path / "t1", ijk_to_ras=elsewhere, FrameOfReferenceUID="1.5")
    aligned = lfd.Volume(scan.voxels, elsewhere, {**scan.metadata, "frame_dicom_files": files})
    assert frame_of(aligned, tmp_path / "a") == "1.5"
    assert frame_of(moved(aligned, 3), tmp_path / "b") not in ("1.5", SOURCE_FRAME)


def test_a_denoised_scan_and_its_maps_keep_the_frame_on_any_grid(tmp_path):
    head = resample(lfd.sample(), lfd.sample().grid.respaced([4, 4, 6]))
    voxels = head.voxels * (3000 / head.voxels.max())
    scan = lfd.read(save_series(tmp_path / "in", voxels, head.ijk_to_ras)[0])
    slab = scan.cropped([slice(None), slice(None), slice(13, 19)])
    for like in (None, lfd.Grid((30, 30, 20), oblique((2, 2, 2)))):
        each = lfd.restore(slab, like=like)
        assert all(map(io.keeps_frame_of_reference, (each.result, each.removed, each.uncertainty)))


def test_a_fused_result_refers_to_every_scan_and_overwrites_none(tmp_path):
    scan = lfd.read(save_series(tmp_path / "axial")[0])
    other = save_multiframe(tmp_path / "coronal.dcm")
    fused = replace(scan, metadata={**scan.metadata, "other_dicom_files": [other]})
    related = pydicom.dcmread(written(fused, tmp_path / "a")[0]).RelatedSeriesSequence
    assert [each.SeriesInstanceUID for each in related] == ["1.2.3.100.3", "1.2.3.100.10"]
    (groups,) = pydicom.dcmread(
        written(fused, tmp_path / "a.dcm")[0]
    ).SharedFunctionalGroupsSequence
    assert {
        each.ReferencedSOPInstanceUID
        for each in groups.DerivationImageSequence[0].SourceImageSequence
    } == {pydicom.dcmread(file).SOPInstanceUID for file in (*scan.metadata["dicom_files"], other)}
    assert "an input" in refusal(lfd.write, fused, other, overwrite=True)
