"""The values of DICOM frames, decompressed and rescaled."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from ...volume import Array
from ..quiet import calling_itk, quiet_python
from .instance import Frame, read_dataset
from .saving import save

_PIXEL_KEYWORDS = (
    *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "PixelRepresentation"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelData"),
)


def load_frames(frames: Sequence[Frame]) -> Array:
    """The frames as one array indexed [column, row, frame]."""
    columns, rows = frames[0].columns_rows
    voxels = np.empty((len(frames), rows, columns), np.float32)
    by_file = defaultdict(list)
    for k, frame in enumerate(frames):
        by_file[frame.file].append((k, frame))
    for file, wanted in by_file.items():
        with quiet_python():
            stored = _stored_values(read_dataset(file, with_pixels=True)).reshape(-1, rows, columns)
        for k, frame in wanted:
            voxels[k] = stored[frame.index] * frame.slope + frame.intercept
    return voxels.T


def _stored_values(dataset: Dataset) -> Array:
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    compressed = dataset.file_meta.TransferSyntaxUID.is_compressed
    stored = _decompressed(dataset) if compressed else dataset.pixel_array
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        brightest = -1 if dataset.PixelRepresentation else 2**dataset.BitsStored - 1
        return np.asarray(brightest - stored)
    return stored


def _decompressed(dataset: Dataset) -> Array:
    """pydicom needs plug-ins for the JPEG family, while ITK has every codec built in.

    ITK gets a file of the pixels alone, since it would rescale all frames as it does the first.
    """
    import SimpleITK as sitk

    bare = Dataset()
    bare.SOPClassUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.SOPInstanceUID = uid.generate_uid(None)
    bare.PhotometricInterpretation = "MONOCHROME2"
    for keyword in _PIXEL_KEYWORDS:
        if keyword in dataset:
            bare.add(dataset[keyword])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "pixels.dcm")
        save(bare, file, dataset.file_meta.TransferSyntaxUID)
        with calling_itk():
            return np.asarray(sitk.GetArrayFromImage(sitk.ReadImage(file, imageIO="GDCMImageIO")))
