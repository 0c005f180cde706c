"""Small scans made the way scanners and other programs make them, without the code under test."""

from contextlib import suppress

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from scipy.spatial.transform import Rotation

LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
PATIENT = {
    "PatientName": "Müllerova^Zdenka",
    "PatientID": "PID8675309",
    "PatientBirthDate": "19470815",
    "AccessionNumber": "ACC424242",
}
IDENTIFIERS = ("llerova", "Zdenka", "PID8675309", "19470815", "ACC424242")


def oblique(spacing_mm=(1.5, 2.0, 3.0), degrees=(10, -15, 20)):
    ijk_to_ras = np.eye(4)
    rotation = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    ijk_to_ras[:3, :3] = rotation * spacing_mm
    ijk_to_ras[:3, 3] = (-12.5, 20.25, 7)
    return ijk_to_ras


def speckle(shape=(7, 6, 5), seed=0):
    return np.random.default_rng(seed).integers(0, 3000, shape).astype(np.int16)


def save_nifti(path, voxels=None, ijk_to_ras=None, kind=nibabel.Nifti1Image):
    path.parent.mkdir(parents=True, exist_ok=True)
    voxels = speckle() if voxels is None else voxels
    kind(voxels, oblique() if ijk_to_ras is None else ijk_to_ras).to_filename(path)
    return path


def save_with_itk(path, voxels=None, ijk_to_ras=None, compressed=False):
    ijk_to_lps = LPS @ (oblique() if ijk_to_ras is None else ijk_to_ras)
    spacing_mm = np.linalg.norm(ijk_to_lps[:3, :3], axis=0)
    image = sitk.GetImageFromArray((speckle() if voxels is None else voxels).T, isVector=False)
    image.SetSpacing(spacing_mm)
    image.SetDirection((ijk_to_lps[:3, :3] / spacing_mm).ravel())
    image.SetOrigin(ijk_to_lps[:3, 3])
    sitk.WriteImage(image, str(path), compressed)
    return path


def link(path, target):
    # Windows lets only some users make links, and Wine only pretends to.
    with suppress(OSError):
        path.symlink_to(target)
    if not path.is_symlink():
        pytest.skip("needs symbolic links")
    return path


def dataset(**attributes):
    made = Dataset()
    for keyword, value in attributes.items():
        setattr(made, keyword, value)
    return made


def save_dicom(path, image, syntax=uid.ExplicitVRLittleEndian):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = syntax
    if pydicom.__version__.startswith("2."):
        image.is_little_endian, image.is_implicit_VR = True, syntax.is_implicit_VR
        image.save_as(path, write_like_original=False)
    else:
        image.save_as(path, enforce_file_format=True)
    return path


def edit_dicom(path, **attributes):
    image = pydicom.dcmread(path)
    image.update(dataset(**attributes))
    image.save_as(path)


def save_series(folder, voxels=None, ijk_to_ras=None, number=3, prefix="", **attributes):
    """A classic series. Returns its files in slice order, which their names do not follow."""
    voxels = speckle() if voxels is None else voxels
    positions, orientation, spacing = _geometry(voxels, ijk_to_ras)
    files = []
    for k, position in enumerate(positions):
        image = _image(voxels[..., k : k + 1], uid.MRImageStorage, number)
        image.ImagePositionPatient, image.ImageOrientationPatient = position, orientation
        image.PixelSpacing, image.InstanceNumber = spacing, len(positions) - k
        image.FrameOfReferenceUID = "1.2.3.4"
        image.update(dataset(**attributes))
        # Siemens puts the patient's name into each file's name.
        files.append(save_dicom(folder / f"{prefix}Zdenka.MR.{number}.{k * 37 % 101}", image))
    return files


def save_multiframe(path, voxels=None, ijk_to_ras=None, slopes=None, number=10):
    """An enhanced file with the gaps of an anonymised Hyperfine export, last slice first."""
    voxels = speckle() if voxels is None else voxels
    positions, orientation, spacing = _geometry(voxels, ijk_to_ras)
    image = _image(voxels[..., ::-1], uid.EnhancedMRImageStorage, number)
    image.NumberOfFrames = len(positions)
    image.ScanningSequence = ["SE", "IR"]
    image.SharedFunctionalGroupsSequence = [
        dataset(
            PlaneOrientationSequence=[dataset(ImageOrientationPatient=orientation)],
            PixelMeasuresSequence=[dataset(PixelSpacing=spacing)],
            MREchoSequence=[dataset(EffectiveEchoTime=194.39999999999998)],
            MRModifierSequence=[dataset(InversionTime="1400.00")],
        )
    ]
    image.PerFrameFunctionalGroupsSequence = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=position)],
            PixelValueTransformationSequence=[dataset(RescaleSlope=slope, RescaleIntercept=0)],
        )
        for position, slope in zip(positions, slopes or [1] * len(positions), strict=True)
    ][::-1]
    return save_dicom(path, image)


def _geometry(voxels, ijk_to_ras):
    ijk_to_lps = LPS @ (oblique() if ijk_to_ras is None else ijk_to_ras)
    spacing_mm = np.linalg.norm(ijk_to_lps[:3, :3], axis=0)
    positions = [_text((ijk_to_lps @ (0, 0, k, 1))[:3]) for k in range(voxels.shape[2])]
    orientation = (ijk_to_lps[:3, :2] / spacing_mm[:2]).T.ravel()
    return positions, _text(orientation), _text(spacing_mm[1::-1])


def _text(numbers):
    return [f"{number:.7f}" for number in numbers]


def _image(voxels, sop_class, number):
    image = dataset(
        SpecificCharacterSet="ISO_IR 100",
        SOPClassUID=sop_class,
        SOPInstanceUID=uid.generate_uid(),
        StudyInstanceUID="1.2.3",
        SeriesInstanceUID=f"1.2.3.100.{number}",
        SeriesNumber=number,
        SeriesDescription=f"T{number} AXI",
        Modality="MR",
        ImageType=["ORIGINAL", "PRIMARY", "M"],
        Columns=voxels.shape[0],
        Rows=voxels.shape[1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=1,
        **PATIENT,
    )
    image.add_new("PixelData", "OW", voxels.astype("<i2").T.tobytes())
    return image
