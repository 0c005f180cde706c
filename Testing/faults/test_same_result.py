import nibabel
import numpy as np
import pytest
from faults.harness import HEAD_IJK_TO_RAS, head, run
from files.checks import as_slicer_loads, assert_same_scan, centre_of_mass_ras
from files.makers import save_multiframe, save_nifti, save_series, save_with_itk

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.cli import main
from LowFieldDenoiseLib.volume import AxisOrder

WHITE_MATTER = 900


def denoised(source, output):
    assert main(["denoise", str(source), str(output)]) == 0
    return lfd.read(output)


def assert_only_rounded_otherwise(voxels, expected):
    """A change in the last bit of its input is enough to round the network's bytes otherwise."""
    difference = voxels - expected
    assert abs(difference.mean()) < WHITE_MATTER * 1e-4
    assert difference.std() < WHITE_MATTER * 5e-3


@pytest.fixture(scope="module")
def expected():
    return lfd.denoise(lfd.Volume(head(), HEAD_IJK_TO_RAS))


def reordered(axes, flips):
    def make(folder):
        turned = AxisOrder(axes, flips).of_volume(lfd.Volume(head(), HEAD_IJK_TO_RAS))
        return save_nifti(folder / "a.nii", turned.voxels, turned.ijk_to_ras)

    return make


def big_endian_doubles(folder):
    header = nibabel.Nifti1Header(endianness=">")
    nibabel.Nifti1Image(head(), HEAD_IJK_TO_RAS, header, dtype=">f8").to_filename(folder / "a.nii")
    return folder / "a.nii"


def nrrd(folder):
    """On Windows SimpleITK cannot write into a folder with such a name."""
    made = save_with_itk(folder.with_name("a.nrrd"), head(), HEAD_IJK_TO_RAS)
    return made.rename(folder / made.name)


def in_metres(folder):
    image = nibabel.Nifti1Image(head(), np.diag([1e-3] * 3 + [1]) @ HEAD_IJK_TO_RAS)
    image.header.set_xyzt_units("meter")
    image.to_filename(folder / "a.nii")
    return folder / "a.nii"


@pytest.mark.parametrize(
    "make",
    [
        reordered((2, 0, 1), (True, False, False)),
        reordered((1, 0, 2), (True, True, True)),
        big_endian_doubles,
        in_metres,
        lambda folder: save_nifti(folder / "4D.NII.GZ", head()[..., None], HEAD_IJK_TO_RAS),
        nrrd,
        lambda folder: save_series(folder / "series", head(), HEAD_IJK_TO_RAS)[0].parent,
        lambda folder: save_multiframe(folder / "a.dcm", head(), HEAD_IJK_TO_RAS),
    ],
)
def test_however_and_wherever_a_scan_is_stored_the_result_is_the_same(tmp_path, expected, make):
    folder = tmp_path / "Jörg's scans 脑部"
    folder.mkdir()
    result = denoised(make(folder), folder / "sauber ü.NII.GZ")
    assert_same_scan(result, expected.voxels, expected.ijk_to_ras, WHITE_MATTER * 1e-3)


@pytest.mark.parametrize("scale", [1e-12, 1e-3, 1e12])
def test_the_intensity_scale_only_scales_the_result(tmp_path, expected, scale):
    source = save_nifti(tmp_path / "a.nii", head() * scale, HEAD_IJK_TO_RAS)
    result = denoised(source, tmp_path / "out.nii")
    assert_only_rounded_otherwise(result.voxels / scale, expected.voxels)


def test_a_job_with_one_thread_gives_the_same_result(tmp_path, expected):
    source = save_nifti(tmp_path / "a.nii", head(), HEAD_IJK_TO_RAS)
    assert run("denoise", source, tmp_path / "out.nii").returncode == 0
    assert_only_rounded_otherwise(lfd.read(tmp_path / "out.nii").voxels, expected.voxels)


def test_a_few_nans_hardly_change_the_result(tmp_path, expected):
    voxels = head().astype(np.float32)
    voxels[(0, 12, 18), (0, 20, 12), (0, 12, 12)] = np.nan, np.inf, np.nan
    result = denoised(save_nifti(tmp_path / "a.nii", voxels, HEAD_IJK_TO_RAS), tmp_path / "out.nii")
    assert np.abs(result.voxels - expected.voxels).mean() < WHITE_MATTER * 5e-3


@pytest.mark.parametrize("sform_code", [1, 2])
@pytest.mark.parametrize("name", ["out.nii.gz", "out.nrrd"])
def test_the_result_lies_on_its_input_in_slicer_when_the_forms_disagree(tmp_path, sform_code, name):
    image = nibabel.Nifti1Image(head(), None)
    image.set_qform(HEAD_IJK_TO_RAS, 1)
    image.set_sform(HEAD_IJK_TO_RAS + 40 * np.eye(4, k=3), sform_code)
    image.to_filename(tmp_path / "a.nii")
    denoised(tmp_path / "a.nii", tmp_path / name)
    centres = [centre_of_mass_ras(as_slicer_loads(tmp_path / file)) for file in ("a.nii", name)]
    np.testing.assert_allclose(*centres, atol=0.3)
