import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from files.checks import assert_same_scan, refusal
from files.makers import oblique, save_nifti, save_with_itk, speckle
from geometries import grids
from hypothesis import given, settings

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib import io

CONVERSIONS = ["to_nibabel", "to_simpleitk", "to_metatensor"]


@pytest.fixture(scope="module")
def monai():
    return pytest.importorskip("monai")


@pytest.fixture(params=CONVERSIONS, scope="module")
def convert(request):
    if request.param == "to_metatensor":
        request.getfixturevalue("monai")
    return getattr(lfd.Volume, request.param)


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(grid=grids())
def test_a_volume_comes_back_from_each_package_as_it_went(convert, grid):
    volume = lfd.Volume(speckle(grid.shape), grid.ijk_to_ras)
    back = io.as_volume(convert(volume))
    assert back.grid.matches(grid)
    np.testing.assert_array_equal(back.voxels, volume.voxels)
    assert not np.shares_memory(back.voxels, volume.voxels)


def test_write_takes_another_packages_image_and_its_nans_are_mended(tmp_path, convert):
    voxels = np.full((7, 6, 5), 3.0)
    voxels[3, 3, 3] = np.nan
    lfd.write(convert(lfd.Volume(voxels, oblique())), tmp_path / "a.nii")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "a.nii").get_fdata(), 3)


@pytest.mark.parametrize("load", [str, nibabel.load, sitk.ReadImage])
@pytest.mark.parametrize(
    "voxels",
    [speckle(), speckle()[..., None], (speckle() * (0.6 - 0.8j)).astype(np.complex64)],
    ids=["plain", "4d", "complex"],
)
def test_a_file_lies_in_one_place_whichever_package_loaded_it(tmp_path, load, voxels):
    image = load(save_nifti(tmp_path / "a.nii.gz", voxels))
    assert_same_scan(io.as_volume(image), speckle(), oblique())


@pytest.mark.parametrize("channel_first", [False, True])
def test_what_monai_loads_and_transforms_stays_in_place(tmp_path, monai, channel_first):
    load = monai.transforms.LoadImage(ensure_channel_first=channel_first)
    image = load(save_nifti(tmp_path / "a.nii"))
    assert_same_scan(io.as_volume(image), speckle(), oblique())
    assert "2 volumes" in refusal(
        io.as_volume, load(save_nifti(tmp_path / "b.nii", speckle((7, 6, 5, 2))))
    )
    assert "2D" in refusal(io.as_volume, load(save_nifti(tmp_path / "c.nii", speckle((7, 6)))))
    if channel_first:
        turned = monai.transforms.Orientation("PIL", labels=None)(image).requires_grad_()
        for each in (turned, monai.data.list_data_collate([turned])):
            assert_same_scan(io.as_volume(each), speckle(), oblique())


def test_a_metatensor_in_lps_space_is_not_mirrored(monai):
    affine, meta = np.diag([-1, -1, 1, 1]) @ oblique(), {"space": monai.utils.SpaceKeys.LPS}
    image = monai.data.MetaTensor(speckle()[None], affine=affine, meta=meta)
    assert_same_scan(io.as_volume(image), speckle(), oblique())


def test_a_nibabel_image_in_metres_becomes_millimetres():
    image = nibabel.Nifti1Image(speckle(), np.diag([1e-3] * 3 + [1]) @ oblique())
    image.header.set_xyzt_units("meter")
    assert_same_scan(io.as_volume(image), speckle(), oblique())


def test_a_nibabel_result_lies_on_nibabels_reading_of_a_file_with_two_spaces(tmp_path):
    image = nibabel.Nifti1Image(speckle(), oblique())
    image.header.set_qform(oblique(degrees=(0, 0, 0)), 1)
    image.to_filename(tmp_path / "a.nii")
    np.testing.assert_allclose(
        lfd.read(tmp_path / "a.nii").to_nibabel().affine, oblique(), atol=1e-4
    )


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (speckle(), "Volume(voxels, ijk_to_ras)"),
        (nibabel.Nifti1Image(speckle(), None), "no geometry"),
        (nibabel.Nifti1Image(speckle((7, 6, 5, 3)), oblique()), "3 volumes"),
        (nibabel.Nifti1Image(speckle((7, 6)), oblique()), "2D"),
        (nibabel.Nifti1Image(speckle(), oblique((900, 1, 1))), "too large"),
        (sitk.Image([5, 6], sitk.sitkInt16), "2D"),
        (sitk.Image([4, 5, 6], sitk.sitkVectorUInt8, 3), "colour"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_one_placed_volume_is_refused(image, cause):
    assert cause in refusal(io.as_volume, image)


def test_complex_arrays_and_files_become_magnitudes(tmp_path):
    voxels = (speckle() * (0.6 - 0.8j)).astype(np.complex64)
    assert_same_scan(lfd.Volume(voxels, oblique()), speckle(), oblique())
    assert_same_scan(lfd.read(save_with_itk(tmp_path / "a.nrrd", voxels)), speckle(), oblique())
