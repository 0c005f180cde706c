import gzip
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from files.checks import assert_same_scan, refusal
from files.makers import oblique, save_nifti, save_with_itk, speckle
from scipy.io import netcdf_file

import LowFieldDenoiseLib as lfd

WRITERS = {
    "scan.nii": save_nifti,
    "scan.nii.gz": save_nifti,
    "two.nii": lambda path: save_nifti(path, kind=nibabel.Nifti2Image),
    "scan.hdr": lambda path: save_nifti(path, kind=nibabel.Nifti1Pair),
    "scan.img.gz": lambda path: save_nifti(path, kind=nibabel.Nifti1Pair),
    "scan.mgz": lambda path: save_nifti(path, kind=nibabel.MGHImage),
    "scan.nrrd": save_with_itk,
    "scan.nhdr": save_with_itk,
    "zipped.nrrd": lambda path: save_with_itk(path, compressed=True),
    "scan.mha": save_with_itk,
    "scan.mhd": save_with_itk,
    "zipped.mha": lambda path: save_with_itk(path, compressed=True),
    "zipped.mhd": lambda path: save_with_itk(path, compressed=True),
}


def edit_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_scan_on_any_path_and_in_any_letter_case(tmp_path, name):
    WRITERS[name](tmp_path / name)
    folder = tmp_path / "Müller [1] 脑部 50%"
    folder.mkdir()
    for file in tmp_path.glob("*.*"):
        file.rename(folder / file.name)
    stem, extension = name.split(".", 1)
    path = (folder / name).rename(folder / f"{stem}.{extension.upper()}")
    assert_same_scan(lfd.read(str(path)), speckle(), oblique())
    assert lfd.read_grid(path).matches(lfd.read(path).grid)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kept", [0, 0.3, 0.9])
def test_a_file_cut_short_is_refused_without_chatter(tmp_path, capfd, name, kept):
    WRITERS[name](tmp_path / name)
    for file in tmp_path.iterdir():
        if file.suffix not in (".nhdr", ".mhd"):
            file.write_bytes(file.read_bytes()[: int(file.stat().st_size * kept)])
    assert "cut short" in refusal(lfd.read, tmp_path / name)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "name", ["scan.nii.gz", "scan.mgz", "zipped.nrrd", "zipped.mha", "zipped.mhd"]
)
def test_a_flipped_bit_in_compressed_voxels_is_noticed(tmp_path, name):
    WRITERS[name](tmp_path / name)
    file = next(tmp_path.glob("*.zraw"), tmp_path / name)
    content = bytearray(file.read_bytes())
    content[-60] ^= 1
    file.write_bytes(content)
    assert "damaged" in refusal(lfd.read, tmp_path / name)


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha", "a.mgz", "a.mnc", "a.dcm", "a.txt"])
def test_text_under_any_name_is_not_an_image(tmp_path, name):
    (tmp_path / name).write_text("<html>Please sign in</html>\n" * 40)
    assert "image" in refusal(lfd.read, tmp_path / name)


def test_a_missing_file_and_a_missing_partner_are_named(tmp_path):
    assert "does not exist" in refusal(lfd.read, tmp_path / "scan.nii")
    for header, voxels in [("scan.hdr", "scan.img"), ("scan.nhdr", "scan.raw")]:
        WRITERS[header](tmp_path / header)
        (tmp_path / voxels).unlink()
        assert f"Put {voxels} beside it" in refusal(lfd.read, tmp_path / header)


@pytest.mark.parametrize("dtype", ["<u2", ">i2", ">i4", "<i8", ">f4", "<f8", "<c8"])
def test_any_number_type_and_byte_order_gives_the_same_values(tmp_path, dtype):
    voxels = (speckle() * (1j if "c" in dtype else 1)).astype(dtype)
    header = nibabel.Nifti1Header(endianness=dtype[0])
    nibabel.Nifti1Image(voxels, oblique(), header, dtype=dtype).to_filename(tmp_path / "a.nii")
    assert_same_scan(lfd.read(tmp_path / "a.nii"), speckle(), oblique())


def test_stored_values_are_scaled_as_the_header_says(tmp_path):
    image = nibabel.Nifti1Image(speckle(), oblique())
    image.header.set_slope_inter(0.5, -20)
    image.to_filename(tmp_path / "a.nii")
    assert_same_scan(lfd.read(tmp_path / "a.nii"), speckle() * 0.5 - 20, oblique())


@pytest.mark.parametrize(
    ("nifti_unit", "nrrd_unit", "mm"), [("meter", "m", 1e3), ("micron", "um", 1e-3)]
)
def test_other_spatial_units_become_millimetres(tmp_path, nifti_unit, nrrd_unit, mm):
    ijk_to_unit = np.diag([1 / mm] * 3 + [1]) @ oblique()
    image = nibabel.Nifti1Image(speckle(), ijk_to_unit)
    image.header.set_xyzt_units(nifti_unit)
    image.to_filename(tmp_path / "a.nii")
    nrrd = save_with_itk(tmp_path / "a.nhdr", ijk_to_ras=ijk_to_unit)
    edit_text(nrrd, "kinds:", "space units:" + f' "{nrrd_unit}"' * 3 + "\nkinds:")
    for path in (tmp_path / "a.nii", nrrd):
        assert_same_scan(lfd.read(path), speckle(), oblique())


def test_metres_labelled_as_millimetres_are_refused(tmp_path):
    path = save_nifti(tmp_path / "a.nii", ijk_to_ras=oblique((0.0015, 0.0015, 0.005)))
    assert "unit" in refusal(lfd.read, path)


def test_a_header_without_spacing_is_refused_and_not_guessed(tmp_path):
    image = nibabel.Nifti1Image(speckle(), None)
    image.header["pixdim"][1:4] = 0
    image.to_filename(tmp_path / "a.nii")
    edit_text(save_with_itk(tmp_path / "a.mhd"), "ElementSpacing", "Comment")
    edit_text(save_with_itk(tmp_path / "a.nhdr"), "space directions", "# space directions")
    for name in ("a.nii", "a.mhd", "a.nhdr"):
        assert "no geometry" in refusal(lfd.read, tmp_path / name)


@pytest.mark.parametrize("name", ["a.nhdr", "a.mhd"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "  \n", "\n \n"])
def test_a_hand_edited_header_reads_like_a_clean_one(tmp_path, name, line_end):
    path = save_with_itk(tmp_path / name)
    path.write_bytes(line_end.join(path.read_text().splitlines()).encode())
    assert_same_scan(lfd.read(path), speckle(), oblique())


def test_a_download_that_the_browser_unzipped_still_reads(tmp_path):
    path = save_nifti(tmp_path / "a.nii.gz")
    path.write_bytes(gzip.decompress(path.read_bytes()))
    assert_same_scan(lfd.read(path), speckle(), oblique())


@pytest.mark.parametrize("name", ["a.nii.gz", "a.mgz", "a.nrrd", "list.nrrd", "a.mha"])
def test_a_4d_series_needs_a_choice_of_volume(tmp_path, name):
    path, volumes = tmp_path / name, [speckle(seed=seed) for seed in range(3)]
    if name.endswith("z"):
        kind = nibabel.MGHImage if name == "a.mgz" else nibabel.Nifti1Image
        save_nifti(path, np.stack(volumes, axis=-1), kind=kind)
    else:
        images = [sitk.ReadImage(save_with_itk(path, voxels)) for voxels in volumes]
        sitk.WriteImage((sitk.Compose if name == "list.nrrd" else sitk.JoinSeries)(images), path)
    for index in (None, -1, 3):
        assert "--volume N, from 0 to 2" in refusal(lfd.read, path, volume_index=index)
    assert_same_scan(lfd.read(path, volume_index=1), volumes[1], oblique())
    assert lfd.read_grid(path).shape == speckle().shape


def test_4d_with_one_volume_is_simply_that_volume(tmp_path):
    path = save_nifti(tmp_path / "a.nii", speckle()[..., None])
    assert_same_scan(lfd.read(path), speckle(), oblique())


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha"])
def test_colour_and_2d_images_are_refused_as_such(tmp_path, name):
    sitk.WriteImage(sitk.Image([5, 6], sitk.sitkInt16), tmp_path / name)
    assert "2D" in refusal(lfd.read, tmp_path / name)
    if name == "a.nii":
        save_nifti(tmp_path / name, np.zeros((4, 5, 6), [(band, "u1") for band in "RGB"]))
    else:
        sitk.WriteImage(sitk.Image([4, 5, 6], sitk.sitkVectorUInt8, 3), tmp_path / name)
    assert "colour" in refusal(lfd.read, tmp_path / name)


def test_minc1_is_read_in_its_own_axis_order(tmp_path):
    with netcdf_file(tmp_path / "a.mnc", "w") as minc:
        names = ("zspace", "yspace", "xspace")
        for name, size, step in zip(names, speckle().shape, (3.0, 2.0, 1.5), strict=True):
            minc.createDimension(name, size)
            axis = minc.createVariable(name, "i", ())
            axis.spacing, axis.step, axis.start = "regular__", step, -10 * step
        minc.createVariable("image", "f", names)[:] = speckle()
        for name in ("image-min", "image-max"):
            minc.createVariable(name, "d", ())
    ijk_to_ras = np.array([[0, 0, 1.5, -15], [0, 2, 0, -20], [3, 0, 0, -30], [0, 0, 0, 1]])
    assert_same_scan(lfd.read(tmp_path / "a.mnc"), speckle(), ijk_to_ras)


def test_minc2_is_read_with_h5py_and_asks_for_it_otherwise(tmp_path, monkeypatch):
    pytest.importorskip("h5py")
    path = save_with_itk(tmp_path / "a.mnc", speckle().astype(np.float32), np.diag([-1, -2, 3, 1]))
    volume = lfd.read(path)
    np.testing.assert_array_equal(volume.voxels, speckle().T)
    np.testing.assert_allclose(volume.spacing_mm, (3, 2, 1))
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert "h5py" in refusal(lfd.read, path)


def test_nifti_in_and_out_loads_no_other_format_library(tmp_path):
    script = (
        "import sys, LowFieldDenoiseLib as lfd; lfd.write(lfd.read(sys.argv[1]), sys.argv[2]);"
        "print({'SimpleITK', 'matplotlib', 'h5py'} & set(sys.modules))"
    )
    paths = save_nifti(tmp_path / "a.nii.gz"), tmp_path / "b.nii.gz"
    root = Path(lfd.__file__).parents[1]
    assert (
        subprocess.check_output([sys.executable, "-c", script, *paths], cwd=root).strip()
        == b"set()"
    )


def test_a_nan_in_a_file_is_mended(tmp_path):
    voxels = np.full((7, 6, 5), 3, np.float32)
    voxels[2, 2, 2], voxels[4, 4, 3] = np.nan, np.inf
    assert (lfd.read(save_nifti(tmp_path / "a.nii", voxels)).voxels == 3).all()
