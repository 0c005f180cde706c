"""What the classic and the enhanced output share: a new series in its source's study."""

from __future__ import annotations

import re
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import DataElement, Dataset, config, uid
from pydicom.datadict import dictionary_VR
from pydicom.valuerep import format_number_as_ds

from ... import __version__
from ...errors import LowFieldError
from ...volume import LPS_TO_RAS, Array, AxisOrder, Volume
from ..protocol import PRODUCT
from ..shear import without_shear
from .frame_of_reference import file_in_same_frame
from .instance import Instance, as_list, frame_value, read_dataset, read_instance

_CAUTION = "Research use only, not for diagnosis."
_SERIES_NUMBER_OFFSET = 1000
_LONGEST_DESCRIPTION = 64
# With this many grey levels, whole numbers lose nothing that matters.
_ENOUGH_LEVELS = 1000
# Archives match a study on these, so they are copied as they are, even if malformed.
_IDENTITY = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyInstanceUID", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
    "PatientPosition",
)
_CONTEXT = (
    *("IssuerOfPatientID", "PatientAge", "PatientSize", "PatientWeight", "StudyDescription"),
    *("PatientIdentityRemoved", "InstitutionName", "ProtocolName", "BodyPartExamined"),
    *("MagneticFieldStrength", "LossyImageCompressionRatio", "LossyImageCompressionMethod"),
)


@dataclass(frozen=True)
class DerivedSeries:
    """`stored` is indexed [slice, row, column]; the strings are DICOM decimals."""

    source: Dataset
    # The images that it was made from, by the UIDs of their study and series.
    sources: dict[tuple[str, str], list[Instance]]
    processing: str
    common: Dataset
    stored: Array
    positions_lps: list[list[str]]
    orientation_lps: list[str]
    measures: Dataset
    rescale: Dataset
    window: Dataset


def derive(volume: Volume, note: str) -> DerivedSeries:
    files = *volume.metadata["dicom_files"], *volume.metadata.get("other_dicom_files", ())
    instances = _source_instances(files)
    source = read_dataset(instances[0].file)
    if instances[0].modality != "MR":
        raise LowFieldError("Only an MR scan can be written as DICOM. Write NIfTI or NRRD instead.")
    sources: dict[tuple[str, str], list[Instance]] = {}
    for instance in instances:
        sources.setdefault((instance.study_uid, instance.series_uid), []).append(instance)
    common = _study_of(source)
    common.update(_frame_of_reference(volume, source))
    volume = without_shear(_sliced_like(volume, instances[0].frames[0].orientation_lps))
    ijk_to_lps = LPS_TO_RAS @ volume.ijk_to_ras
    spacing_mm = volume.spacing_mm
    stored, slope = _quantised(volume.voxels.T)
    darkest, brightest = np.percentile(stored[:, ::2, ::2], [0.1, 99.9]) * slope
    # The source's character set may not hold the name of a user's model.
    processing = re.sub(r"[^ -~]|\\", "?", volume.metadata.get("processing") or PRODUCT)
    common.update(_new_series(source, processing, note))
    common.update(_pixel_description(stored))
    return DerivedSeries(
        source,
        sources,
        processing,
        common,
        stored,
        [decimals((ijk_to_lps @ (0, 0, k, 1))[:3]) for k in range(len(stored))],
        decimals((ijk_to_lps[:3, :2] / spacing_mm[:2]).T.ravel()),
        item(
            PixelSpacing=decimals(spacing_mm[1::-1]),
            SliceThickness=decimals(spacing_mm[2:]),
            SpacingBetweenSlices=decimals(spacing_mm[2:]),
        ),
        item(RescaleIntercept="0", RescaleSlope=decimals([slope]), RescaleType="US"),
        item(
            WindowCenter=decimals([(darkest + brightest) / 2]),
            WindowWidth=decimals([max(brightest - darkest, 1)]),
        ),
    )


def item(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def decimals(values: Iterable[float]) -> list[str]:
    return [format_number_as_ds(float(f"{value:.10g}")) for value in values]


def valid_value(source: Dataset, keyword: str, group: str = "") -> Any:
    """The source's value if all its frames share it and it obeys the standard, or else None."""
    try:
        frames = range(int(source.get("NumberOfFrames") or 1))
        stated = [frame_value(source, index, group, keyword) for index in frames] if group else []
        if any(value != stated[0] for value in stated):
            return None
        values = as_list(stated[0] if stated else source.get(keyword))
        representation = dictionary_VR(keyword)
        if representation == "DS":
            values = decimals(map(float, values))
        checked = DataElement(keyword, representation, values, validation_mode=config.RAISE)
    except (OverflowError, TypeError, ValueError):
        return None
    return checked.value if values else None


def _source_instances(files: Iterable[str]) -> tuple[Instance, ...]:
    instances = [read_instance(Path(file)) for file in dict.fromkeys(files)]
    usable = tuple(
        each for each in instances if each and each.frames and each.frames[0].has_geometry
    )
    if len(usable) < len(instances):
        raise LowFieldError(
            "The DICOM files that this scan came from are gone or unreadable, and the new series "
            "needs their study. Put them back, or write NIfTI or NRRD instead."
        )
    return usable


def _sliced_like(volume: Volume, orientation_lps: tuple[float, ...]) -> Volume:
    """Keeps an axial series axial and upright, whatever order its axes were held in since."""
    along_row, along_column = np.reshape(orientation_lps, (2, 3))
    axes_lps = np.eye(4)
    axes_lps[:3, :3] = np.transpose([along_row, along_column, np.cross(along_row, along_column)])
    return AxisOrder.between(volume.grid, LPS_TO_RAS @ axes_lps).of_volume(volume)


def _quantised(values: Array) -> tuple[Array, float]:
    """16-bit values and their slope, which is 1 where it can be since some viewers ignore it."""
    dtype = np.dtype("<i2" if values.min() < 0 else "<u2")
    peak, most = float(max(values.max(), -values.min())), np.iinfo(dtype).max
    slope = 1.0 if peak == 0 or _ENOUGH_LEVELS <= peak <= most else peak / most
    return np.rint(values / np.float32(slope)).astype(dtype, order="C"), slope


def _study_of(source: Dataset) -> Dataset:
    study = Dataset()
    if source.get("SpecificCharacterSet"):
        study.SpecificCharacterSet = source.SpecificCharacterSet
    for keyword in _IDENTITY:
        setattr(study, keyword, deepcopy(source.get(keyword)))
    for keyword in _CONTEXT:
        if (value := valid_value(source, keyword)) is not None:
            setattr(study, keyword, value)
    if study.get("PatientIdentityRemoved") == "YES":
        study.DeidentificationMethod = valid_value(source, "DeidentificationMethod") or "Unknown"
    study.LossyImageCompression = valid_value(source, "LossyImageCompression") or "00"
    if "BodyPartExamined" not in study:
        study.BodyPartExamined = "BRAIN"
    study.StudyInstanceUID = study.StudyInstanceUID or _uid_for("StudyInstanceUID", source)
    return study


def _frame_of_reference(volume: Volume, source: Dataset) -> Dataset:
    if file := file_in_same_frame(volume):
        fellow = read_dataset(file)
        frame = fellow.get("FrameOfReferenceUID") or _uid_for("FrameOfReferenceUID", fellow)
        landmark = fellow.get("PositionReferenceIndicator")
    else:
        corners_ras = sorted(np.rint(volume.grid.corners_ras * 100).astype(int).tolist())
        frame, landmark = _uid_for(str(corners_ras), source), None
    return item(FrameOfReferenceUID=frame, PositionReferenceIndicator=landmark)


def _uid_for(purpose: str, source: Dataset) -> str:
    """Not random, so that a result and its maps share it."""
    series_uid = source.get("SeriesInstanceUID") or source.get("SOPInstanceUID")
    return uid.generate_uid(entropy_srcs=[purpose, str(series_uid)])


def _new_series(source: Dataset, processing: str, note: str) -> Dataset:
    # The mark comes first, where a narrow column of a study list still shows it.
    description = f"{processing} {source.get('SeriesDescription') or ''}"
    now = datetime.now()
    date, time = now.strftime("%Y%m%d"), now.strftime("%H%M%S")
    number = int(valid_value(source, "SeriesNumber") or 0) + _SERIES_NUMBER_OFFSET
    return item(
        Modality="MR",
        SeriesInstanceUID=uid.generate_uid(None),
        SeriesNumber=min(number, 2**31 - 1),
        SeriesDescription=description.encode()[:_LONGEST_DESCRIPTION].decode(errors="ignore"),
        SeriesDate=date,
        SeriesTime=time,
        ContentDate=date,
        ContentTime=time,
        ImageComments=f"Processed by {processing}. {_CAUTION}\r\n{note}".strip(),
        Manufacturer=PRODUCT,
        ManufacturerModelName=PRODUCT,
        SoftwareVersions=__version__,
    )


def _pixel_description(stored: Array) -> Dataset:
    return item(
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        Rows=stored.shape[1],
        Columns=stored.shape[2],
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=int(stored.dtype.kind == "i"),
    )
