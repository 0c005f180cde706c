import errno
import gzip
import os

import nibabel
import numpy as np
import pytest
from files.checks import as_slicer_loads, assert_same_scan, centre_of_mass_ras, contents, refusal
from files.makers import (
    link,
    oblique,
    save_multiframe,
    save_nifti,
    save_series,
    save_with_itk,
    speckle,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib import io
from LowFieldDenoiseLib.volume import AxisOrder

EXTENSIONS = [".nii", ".NII.GZ", ".nrrd", ".mha", ".mgz", ".mgh"]


def triples(elements):
    return st.tuples(elements, elements, elements)


def as_nibabel_loads(path):
    image = nibabel.load(path)
    return lfd.Volume(image.get_fdata(), image.affine)


def negate_first_spacing(path):
    content = path.read_bytes()
    header = nibabel.Nifti1Header(content[:348])
    header["pixdim"][1] *= -1
    path.write_bytes(header.binaryblock + content[348:])


def sheared_blob():
    ijk_to_ras = oblique((1, 1, 2))
    ijk_to_ras[:3, 2] += 0.6 * ijk_to_ras[:3, 1]
    offsets = np.indices((20, 20, 20)).T - (8, 11, 10)
    return lfd.Volume(np.exp(-(offsets**2).sum(axis=-1) / 8).T, ijk_to_ras)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    extension=st.sampled_from([*EXTENSIONS, ".dcm", "/"]),
    shape=triples(st.integers(2, 7)),
    spacing_mm=triples(st.floats(0.6, 6)),
    degrees=triples(st.floats(-180, 180)),
    order=st.builds(AxisOrder, st.permutations(range(3)).map(tuple), triples(st.booleans())),
    scale=st.sampled_from([1e-9, 1, -1, 1e7]),
)
def test_what_is_written_reads_back_in_the_same_place(
    tmp_path_factory, extension, shape, spacing_mm, degrees, order, scale
):
    folder = tmp_path_factory.mktemp("round-trip")
    metadata = {"dicom_files": [save_multiframe(folder / "source.dcm")]}
    voxels, ijk_to_ras = speckle(shape) * np.float32(scale), oblique(spacing_mm, degrees)
    path = f"{folder}/new/scan{extension}"
    lfd.write(order.of_volume(lfd.Volume(voxels, ijk_to_ras, metadata)), path)
    rounding = abs(scale) * 0.05 if extension in (".dcm", "/") else 0
    assert_same_scan(lfd.read(path), voxels, ijk_to_ras, rounding)


@pytest.mark.parametrize("extension", [".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("handedness", [1, -1])
def test_slicer_and_nibabel_see_what_was_written(tmp_path, extension, handedness):
    path, ijk_to_ras = tmp_path / f"a{extension}", oblique((1.5 * handedness, 2, 3))
    lfd.write(lfd.Volume(speckle(), ijk_to_ras, {"processing": "Denoised"}), path)
    assert_same_scan(as_slicer_loads(path), speckle(), ijk_to_ras)
    if extension == ".nii.gz":
        assert_same_scan(as_nibabel_loads(path), speckle(), ijk_to_ras)
        header = nibabel.load(path).header
        np.testing.assert_allclose(header.get_qform(), header.get_sform(), atol=1e-4)
        assert (header["descrip"], header.get_data_dtype()) == (b"Denoised", np.float32)


def test_a_large_volume_is_one_valid_gzip_stream(tmp_path):
    volume = lfd.Volume(speckle((100, 90, 80)), oblique())
    for name in ("a.nii", "a.nii.gz"):
        lfd.write(volume, tmp_path / name)
    files = contents(tmp_path)
    assert gzip.decompress(files["a.nii.gz"]) == files["a.nii"]
    assert_same_scan(as_slicer_loads(tmp_path / "a.nii.gz"), volume.voxels, oblique())


@pytest.mark.parametrize("codes", [(0, 0), (1, 0), (0, 2), (1, 1), (1, 2), (2, 1), (1, 4)])
@pytest.mark.parametrize(
    "oddity", ["moved", "stretched", "mirrored", "sheared", "negative spacing"]
)
def test_an_output_lies_on_its_input_whichever_form_a_program_trusts(tmp_path, codes, oddity):
    sform = {
        "moved": oblique(degrees=(0, 30, 5)) + np.eye(4, k=3) * 9,
        "stretched": oblique((2.5, 2, 3)),
        "mirrored": oblique((-1.5, 2, 3)),
        "negative spacing": oblique(),
        "sheared": oblique() + np.eye(4, k=2) * [0, 0, 0.8, 0],
    }[oddity]
    image = nibabel.Nifti1Image(speckle(), None)
    image.set_sform(sform, codes[1])
    image.header.set_qform(oblique(), codes[0])
    source, output = tmp_path / "in.nii", tmp_path / "out.nii"
    nibabel.Nifti1Image(speckle(), None, image.header).to_filename(source)
    if oddity == "negative spacing":
        negate_first_spacing(source)
    volume = lfd.read(source)
    finer = volume.grid.resized((14, 6, 5))
    lfd.write(
        lfd.Volume(volume.voxels.repeat(2, axis=0), finer.ijk_to_ras, volume.metadata), output
    )
    # Slicer cannot open a file whose only form is sheared.
    in_slicer = [] if (oddity, codes) == ("sheared", (0, 2)) else [as_slicer_loads]
    for load in (as_nibabel_loads, lfd.read, *in_slicer):
        before = load(source)
        expected = before.grid.resized((14, 6, 5)).ijk_to_ras
        assert_same_scan(load(output), before.voxels.repeat(2, axis=0), expected)
    for load in in_slicer:
        assert_same_scan(load(source), volume.voxels, volume.ijk_to_ras)


@pytest.mark.parametrize("kind", [nibabel.AnalyzeImage, nibabel.Spm2AnalyzeImage])
def test_an_output_lies_on_its_analyze_input_in_slicer_and_in_spm(tmp_path, kind):
    source = save_nifti(tmp_path / "in.hdr", kind=kind)
    lfd.write(lfd.read(source), tmp_path / "out.nii")
    for load in (as_nibabel_loads, as_slicer_loads):
        before = load(source)
        assert_same_scan(load(tmp_path / "out.nii"), before.voxels, before.ijk_to_ras)


def test_a_sheared_grid_is_kept_in_nrrd_and_set_upright_in_nifti(tmp_path):
    blob = sheared_blob()
    for name in ("a.nrrd", "a.nii"):
        lfd.write(blob, tmp_path / name)
    for load in (lfd.read, as_slicer_loads):
        assert_same_scan(load(tmp_path / "a.nrrd"), blob.voxels, blob.ijk_to_ras)
    for load in (as_nibabel_loads, as_slicer_loads):
        seen = load(tmp_path / "a.nii")
        np.testing.assert_allclose(centre_of_mass_ras(seen), centre_of_mass_ras(blob), atol=0.01)
        assert seen.voxels.sum() == pytest.approx(blob.voxels.sum(), rel=0.01)


def test_an_existing_output_is_replaced_only_when_asked(tmp_path):
    path, volume = tmp_path / "a.nii", lfd.Volume(speckle(), oblique())
    path.write_text("precious")
    assert "--overwrite" in refusal(lfd.write, volume, path)
    assert "--overwrite" in refusal(io.check_destination, path, overwrite=False)
    assert contents(tmp_path) == {"a.nii": b"precious"}
    lfd.write(volume, path, overwrite=True)
    assert_same_scan(lfd.read(path), speckle(), oblique())


def test_an_input_is_never_an_output_under_any_alias(tmp_path):
    source = save_nifti(tmp_path / "in.nii")
    link(tmp_path / "soft.nii", source)
    (tmp_path / "hard.nii").hardlink_to(source)
    header = save_with_itk(tmp_path / "in.nhdr")
    link(tmp_path / "raw.nii", tmp_path / "in.raw")
    slices = save_series(tmp_path / "dicom")
    slices[1] = slices[1].rename(tmp_path / "dicom/second.dcm")
    for output, given_input in [
        *((tmp_path / name, source) for name in ("in.nii", "soft.nii", "hard.nii")),
        (tmp_path / "dicom/../in.nii", source),
        (tmp_path / "in.raw", header),
        (tmp_path / "raw.nii", header),
        (tmp_path / "pair.img", save_nifti(tmp_path / "pair.hdr", kind=nibabel.Nifti1Pair)),
        (slices[1], slices[0]),
        (slices[1], tmp_path / "dicom"),
        (tmp_path / "dicom", slices[0]),
        (tmp_path / "dicom/new.dcm", tmp_path / "dicom"),
    ]:
        message = refusal(io.check_destination, output, overwrite=True, inputs=[given_input])
        assert "an input" in message or "the input's" in message


def test_a_destination_that_cannot_work_is_refused_beforehand_and_nothing_is_made(tmp_path):
    source = save_nifti(tmp_path / "in.nii")
    (tmp_path / "folder.nii").mkdir()
    for name, cause in [
        ("out.png", ".nii.gz"),
        ("out.nhdr", ".nrrd"),
        ("out", "only a scan read from DICOM"),
        ("out.dcm", "only a scan read from DICOM"),
        ("folder.nii", "is a folder"),
        ("in.nii/out.nii", "Cannot write"),
        # Windows objects to a name only when the file is made.
        *([("x" * 300 + ".nii", "Cannot write")] if os.name == "posix" else []),
    ]:
        message = refusal(io.check_destination, tmp_path / name, overwrite=True, inputs=[source])
        assert cause in message
    io.check_destination(tmp_path / "new/deep/out.nii", overwrite=False, inputs=[source])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["folder.nii", "in.nii"]


def test_a_folder_that_refuses_a_file_is_asked_only_once(tmp_path, monkeypatch):
    """On Windows, tempfile takes a refusal for a name in use, and tries two billion more."""
    attempts = []

    def refuse(path, *arguments, **options):
        attempts.append(path)
        raise PermissionError(errno.EACCES, "Access is denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        message = refusal(io.check_destination, tmp_path / "a.nii", overwrite=False)
    assert "Access is denied" in message
    assert len(attempts) == 1
