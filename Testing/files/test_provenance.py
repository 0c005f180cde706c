import gzip
from dataclasses import replace

import nibabel
import pytest
import SimpleITK as sitk
from files.checks import as_slicer_loads, assert_same_scan, contents
from files.makers import IDENTIFIERS, oblique, save_nifti, save_series, speckle

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib import io

IMAGE_FILES = ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.mgz", "a.mgh"]
PROVENANCE = {
    "Sources": ['Müller "脑"\n\nElementDataFile = LIST\n\\n.nii', "x := y"],
    "Settings": {"resolution_mm": [1.5, 1.5, 5], "long": "x" * 7000},
}


@pytest.fixture
def result(tmp_path):
    scan = lfd.read(save_series(tmp_path / "private-folder")[0])
    return replace(scan, metadata={**scan.metadata, "provenance": PROVENANCE})


@pytest.mark.parametrize("name", [*IMAGE_FILES, "a.dcm", "a"])
def test_every_format_carries_provenance_which_a_further_step_does_not_inherit(
    tmp_path, result, name
):
    lfd.write(result, tmp_path / name)
    assert io.read_provenance(tmp_path / name) == PROVENANCE
    assert_same_scan(lfd.read(tmp_path / name), speckle(), oblique())
    lfd.write(tmp_path / name, tmp_path / f"copy-{name}")
    assert "Sources" not in (io.read_provenance(tmp_path / f"copy-{name}") or {})


@pytest.mark.parametrize("name", IMAGE_FILES)
def test_other_programs_open_an_output_and_find_no_trace_of_the_dicom(tmp_path, result, name):
    lfd.write(result, path := tmp_path / "out" / name)
    if "mg" in name or "nii" in name:
        assert_same_scan(io.as_volume(nibabel.load(path)), speckle(), oblique())
    if "mg" not in name:
        assert_same_scan(io.as_volume(sitk.ReadImage(path)), speckle(), oblique())
        assert_same_scan(as_slicer_loads(path), speckle(), oblique())
    (content,) = contents(path.parent).values()
    text = (gzip.decompress(content) if name.endswith("z") else content).decode("latin-1")
    secrets = *IDENTIFIERS, "1.2.3", "private-folder", result.metadata["patient"]
    assert not [secret for secret in secrets if secret in text]


def test_only_our_outputs_have_provenance_and_early_ones_only_a_description(tmp_path):
    (tmp_path / "damaged.nrrd").write_bytes(b"\xff" * 9)
    early = nibabel.load(save_nifti(tmp_path / "scan.nii"))
    save_series(tmp_path / "slices")
    for name in ("scan.nii", "slices", "damaged.nrrd", "missing.mgz", "missing", "notes.txt"):
        assert io.read_provenance(tmp_path / name) is None
    early.header["descrip"] = "LowFieldDenoise dae"
    early.to_filename(tmp_path / "early.nii")
    assert io.read_provenance(tmp_path / "early.nii") == {"Description": "LowFieldDenoise dae"}
