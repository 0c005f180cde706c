import logging
import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from files.checks import assert_same_scan, refusal
from files.makers import (
    IDENTIFIERS,
    dataset,
    edit_dicom,
    oblique,
    save_dicom,
    save_multiframe,
    save_series,
    speckle,
)
from pydicom import uid

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib import io


def anonymous_refusal(path, **options):
    message = refusal(lfd.read, path, **options)
    assert not [word for word in IDENTIFIERS if word in message]
    return message


def test_a_series_reads_from_its_folder_from_above_and_from_any_slice(tmp_path):
    files = save_series(tmp_path / "Ärzte 脑/series", RescaleSlope=2, RescaleIntercept=-5)
    for path in (files[0].parent, tmp_path, files[2]):
        assert_same_scan(lfd.read(path), speckle() * 2 - 5, oblique())


def test_the_clutter_of_a_hospital_export_is_passed_over(tmp_path):
    files = save_series(tmp_path)
    shutil.copy(files[1], tmp_path / "copy of a slice.dcm")
    save_series(tmp_path, number=1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    save_series(tmp_path, speckle((9, 9, 1)), oblique(degrees=(90, 0, 0)), prefix="planning")
    for kind in (uid.BasicTextSRStorage, uid.MediaStorageDirectoryStorage):
        save_dicom(tmp_path / kind.keyword, dataset(SOPClassUID=kind, SOPInstanceUID="1.2"))
    (tmp_path / "README.TXT").write_text("Viewer")
    (tmp_path / "._slice.dcm").write_bytes(bytes(200))
    assert_same_scan(lfd.read(tmp_path), speckle(), oblique())


def test_several_series_are_listed_and_one_can_be_chosen(tmp_path):
    save_series(tmp_path, number=3)
    files = save_series(tmp_path, speckle(seed=1), number=12)
    save_series(tmp_path, number=20, SeriesDescription="repeat for ZDENKA")
    message = anonymous_refusal(tmp_path)
    assert message.endswith(
        "--series: 3 (T3 AXI, 5 slices), 12 (T12 AXI, 5 slices), 20 (5 slices)."
    )
    assert "no such" in anonymous_refusal(tmp_path, series="4")
    for choice in (12, "12", "t12 axi", "1.2.3.100.12"):
        assert_same_scan(lfd.read(tmp_path, series=choice), speckle(seed=1), oblique())
    assert_same_scan(lfd.read(files[0]), speckle(seed=1), oblique())


def test_two_studies_that_share_a_series_number_stay_apart(tmp_path):
    save_series(tmp_path / "a")
    save_series(tmp_path / "b", speckle(seed=1), SeriesInstanceUID="1.9")
    assert "3-2 (" in anonymous_refusal(tmp_path, series=3)
    assert_same_scan(lfd.read(tmp_path, series="3-2"), speckle(seed=1), oblique())


def test_a_missing_slice_is_named(tmp_path):
    save_series(tmp_path)[2].unlink()
    assert "missing slice or uneven slices: the gap after slice 2" in anonymous_refusal(tmp_path)


@pytest.mark.parametrize("kept_bytes", [0, 100, 200, 420, 560, 700, -20])
def test_a_last_slice_that_is_cut_short_does_not_pass_for_a_shorter_scan(tmp_path, kept_bytes):
    last = save_series(tmp_path)[-1]
    last.write_bytes(last.read_bytes()[:kept_bytes])
    assert "cut short" in anonymous_refusal(tmp_path)


def test_echoes_in_one_series_are_volumes_to_choose_from(tmp_path):
    save_series(tmp_path, speckle(seed=1), prefix="a", EchoTime=100)
    files = save_series(tmp_path, prefix="b", EchoTime=20)
    assert "--volume" in anonymous_refusal(tmp_path)
    assert "--volume" in anonymous_refusal(files[0])
    assert_same_scan(lfd.read(tmp_path, volume_index=1), speckle(seed=1), oblique())
    files[0].unlink()
    assert "missing" in anonymous_refusal(tmp_path, volume_index=0)


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"PhotometricInterpretation": "RGB", "SamplesPerPixel": 3}, "colour"),
        ({"PixelSpacing": None}, "no geometry"),
        ({"PixelSpacing": [0, 0]}, "spacing"),
        ({"ImageOrientationPatient": [0] * 6}, "no geometry"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "MOSAIC"]}, "dcm2niix"),
        ({"Rows": 60000, "Columns": 60000}, "too large"),
    ],
)
def test_a_series_that_cannot_be_denoised_is_refused_for_its_cause(tmp_path, attributes, cause):
    save_series(tmp_path, **attributes)
    assert cause in anonymous_refusal(tmp_path)


def test_a_lone_slice_and_an_empty_folder_are_refused(tmp_path):
    assert "no DICOM images" in anonymous_refusal(tmp_path)
    assert "single 2D slice" in anonymous_refusal(save_series(tmp_path, speckle((7, 6, 1)))[0])


def test_a_tilted_stack_keeps_its_tilt_but_rounding_is_no_tilt(tmp_path):
    tilted = oblique()
    tilted[:3, 2] += 0.4 * tilted[:3, 1]
    save_series(tmp_path / "tilted", ijk_to_ras=tilted)
    assert_same_scan(lfd.read(tmp_path / "tilted"), speckle(), tilted)
    for file in save_series(tmp_path / "rounded"):
        position = pydicom.dcmread(file).ImagePositionPatient
        edit_dicom(file, ImagePositionPatient=[f"{value:.1f}" for value in position])
    volume = lfd.read(tmp_path / "rounded")
    directions = volume.ijk_to_ras[:3, :3] / volume.spacing_mm
    np.testing.assert_allclose(directions.T @ directions, np.eye(3), atol=1e-9)


def test_each_frame_of_an_enhanced_file_has_its_own_place_and_scale(tmp_path):
    path = save_multiframe(tmp_path / "swoop.dcm", slopes=[1, 2, 3, 4, 5])
    save_multiframe(tmp_path / "other.dcm", number=11)
    assert_same_scan(lfd.read(path), speckle() * np.arange(1, 6), oblique())


def test_an_enhanced_file_without_geometry_is_refused(tmp_path):
    path = save_multiframe(tmp_path / "a.dcm")
    edit_dicom(path, SharedFunctionalGroupsSequence=[], PerFrameFunctionalGroupsSequence=[])
    assert "no geometry" in anonymous_refusal(path)


@pytest.mark.parametrize("codec", ["JPEG", "JPEG2000"])
@pytest.mark.parametrize("multiframe", [False, True])
def test_compressed_pixels_read_like_plain_ones(tmp_path, monkeypatch, codec, multiframe):
    voxels, folder = speckle((40, 36, 3)), tmp_path / "series"
    if multiframe:
        files = [save_multiframe(folder / "a.dcm", voxels, slopes=[2] * 3)]
    else:
        files = save_series(folder, voxels, RescaleSlope=2, RescaleIntercept=0)
    for file in files:
        image = pydicom.dcmread(file)
        pixels = sitk.GetImageFromArray(image.pixel_array.astype(np.uint16))
        sitk.WriteImage(pixels, tmp_path / "x.dcm", useCompression=True, compressor=codec)
        packed = pydicom.dcmread(tmp_path / "x.dcm")
        assert packed.file_meta.TransferSyntaxUID.is_compressed
        image["PixelData"] = packed["PixelData"]
        save_dicom(file, image, packed.file_meta.TransferSyntaxUID)
    (temporary := tmp_path / "Müller 脑").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    assert_same_scan(lfd.read(folder), voxels * 2, oblique())


def test_old_files_with_no_preamble_or_file_meta_are_read(tmp_path):
    for file in save_series(tmp_path):
        content = save_dicom(file, pydicom.dcmread(file), uid.ImplicitVRLittleEndian).read_bytes()
        file.write_bytes(content[content.index(b"\x08\0\x05\0") :])
    assert_same_scan(lfd.read(tmp_path), speckle(), oblique())


def test_malformed_patient_details_reach_no_warning_or_log(tmp_path, caplog, recwarn, capfd):
    for file in save_series(tmp_path / "in"):
        file.write_bytes(file.read_bytes().replace(b"ISO_IR 100", b"ISO_IR 192"))
    with caplog.at_level(logging.DEBUG):
        lfd.write(lfd.read(tmp_path / "in"), tmp_path / "out")
    assert (caplog.text, list(recwarn), capfd.readouterr()) == ("", [], ("", ""))


PHASE = ["ORIGINAL", "PRIMARY", "P", "ND"]


@pytest.mark.parametrize(
    ("slices", "attributes", "named"),
    [
        ([2], {"ImageType": PHASE}, "1 (phase, TE 20 ms)"),
        ([4], {"ImageType": ["ORIGINAL", "PRIMARY", "R"]}, "1 (real, TE 20 ms)"),
        ([1, 3], {"EchoTime": 100}, "2 (magnitude, TE 100 ms)"),
        ([0], {"InversionTime": 300}, "TI 300 ms"),
        ([3, 4], {"DiffusionBValue": 900}, "b 900"),
    ],
)
def test_slices_of_different_kinds_are_never_stacked(tmp_path, slices, attributes, named):
    files = save_series(tmp_path, EchoTime=20)
    for k in slices:
        edit_dicom(files[k], **attributes)
    assert named in anonymous_refusal(tmp_path)


def test_frames_of_different_kinds_in_an_enhanced_file_are_never_stacked(tmp_path):
    image = pydicom.dcmread(save_multiframe(tmp_path / "a.dcm"))
    frame = image.PerFrameFunctionalGroupsSequence[1]
    frame.MRImageFrameTypeSequence = [dataset(ComplexImageComponent="PHASE")]
    assert "1 (phase" in anonymous_refusal(save_dicom(tmp_path / "a.dcm", image))


def test_timing_that_varies_a_little_from_slice_to_slice_is_one_scan(tmp_path):
    edit_dicom(save_series(tmp_path, EchoTime=100)[2], EchoTime=100.6)
    assert_same_scan(lfd.read(tmp_path), speckle(), oblique())


@pytest.mark.parametrize(
    "mark",
    [
        {"ImageType": PHASE},
        {"ImageType": ["ORIGINAL", "PRIMARY", "PHASE MAP", "P", "FFE"]},
        {"ComplexImageComponent": "PHASE"},
        {"Manufacturer": "GE MEDICAL SYSTEMS"},
    ],
)
def test_a_phase_series_is_refused_by_name_and_passed_over_beside_a_scan(tmp_path, mark):
    for file in save_series(tmp_path, speckle(seed=1), number=4, RescaleIntercept=-4096, **mark):
        image = pydicom.dcmread(file)
        image.private_block(0x43, "GEMS_PARM_01", create=True).add_new(0x2F, "SS", 1)
        save_dicom(file, image, uid.ImplicitVRLittleEndian)
    assert "phase" in anonymous_refusal(tmp_path)
    assert "phase" in refusal(io.find_scans(tmp_path)[0].read)
    save_series(tmp_path)
    assert_same_scan(lfd.read(tmp_path), speckle(), oblique())
    assert [scan.name for scan in io.find_scans(tmp_path)] == ["series 3 (T3 AXI)"]
    assert "4 (T4 AXI, phase, 5 slices)" in anonymous_refusal(tmp_path, series=9)


def test_each_volume_on_offer_is_described(tmp_path):
    save_series(tmp_path, prefix="a", EchoTime=20, TemporalPositionIdentifier=1)
    save_series(tmp_path, speckle(seed=1), prefix="b", EchoTime=20, TemporalPositionIdentifier=2)
    save_series(tmp_path, prefix="c", EchoTime=20, ImageType=PHASE)
    assert (
        "0 (magnitude, TE 20 ms, time point 1), 1 (magnitude, TE 20 ms, time point 2), "
        "2 (phase, TE 20 ms)"
    ) in anonymous_refusal(tmp_path)
    assert_same_scan(lfd.read(tmp_path, volume_index=1), speckle(seed=1), oblique())
    assert "phase" in anonymous_refusal(tmp_path, volume_index=2)


@pytest.mark.parametrize("extension", [".img", ".IMG", ".hdr", ".nii"])
def test_slices_are_known_by_their_content_under_another_formats_name(tmp_path, extension):
    files = [file.rename(f"{file}{extension}") for file in save_series(tmp_path)]
    (scan,) = io.find_scans(tmp_path)
    for image in (tmp_path, files[1], scan):
        assert_same_scan(io.as_volume(image), speckle(), oblique())


def test_an_empty_last_slice_named_img_does_not_pass_for_a_shorter_scan(tmp_path):
    files = [file.rename(f"{file}.img") for file in save_series(tmp_path)]
    files[-1].write_bytes(b"")
    assert "cut short" in anonymous_refusal(tmp_path)
