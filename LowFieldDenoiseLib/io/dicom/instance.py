"""What one DICOM file says about its frames, whether it is a classic slice or multi-frame."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset, uid

from ..protocol import SeriesInfo
from ..quiet import quiet_python

TIMING = "MRTimingAndRelatedParametersSequence"
NOT_ANATOMY = ("phase", "imaginary")
_NOT_SCAN_TYPES = {"LOCALIZER", "PROJECTION IMAGE"}
# In the order of GE's private code, with the words of the standard, Siemens and Philips.
_COMPONENTS = {
    "magnitude": {"MAGNITUDE", "M"},
    "phase": {"PHASE", "P", "PHASE MAP"},
    "real": {"REAL", "R"},
    "imaginary": {"IMAGINARY", "I"},
}
_GE_COMPONENT_TAG = 0x0043102F
_PATIENT = "PatientName", "PatientID", "PatientBirthDate"
# What anonymisers give everybody.
_PLACEHOLDERS = {"anon", "anonymous", "anonymised", "anonymized", "unknown", "none", "19000101"}


@dataclass(frozen=True)
class Frame:
    """One slice. Geometry that the file leaves out is empty."""

    file: Path
    index: int
    instance_uid: str
    columns_rows: tuple[int, int]
    position_lps: tuple[float, ...]
    orientation_lps: tuple[float, ...]
    row_column_spacing_mm: tuple[float, ...]
    slope: float
    intercept: float
    component: str
    # Echo time, inversion time and b-value, each 0 if not stated. A volume's slices agree in them.
    weighting: tuple[float, ...]
    # Puts the frames that share a position into the order of their volumes.
    volume_order: tuple[Any, ...]

    @property
    def has_geometry(self) -> bool:
        stated = self.position_lps, self.orientation_lps, self.row_column_spacing_mm
        return tuple(map(len, stated)) == (3, 6, 2)


@dataclass(frozen=True)
class Instance:
    """An image file. One whose header is cut short has no frames."""

    file: Path
    series_uid: str = ""
    study_uid: str = ""
    class_uid: str = ""
    uid: str = ""
    series: SeriesInfo = SeriesInfo()  # noqa: RUF009
    frames: tuple[Frame, ...] = ()
    modality: str = "MR"
    is_scan: bool = True
    is_colour: bool = False
    is_mosaic: bool = False
    is_forbidden: bool = False


def read_instance(file: Path) -> Instance | None:
    """None for a DICOM object that is not an image, such as a report or a DICOMDIR."""
    try:
        status = file.stat()
        return _read_unchanged(file, (status.st_ino, status.st_mtime_ns, status.st_size))
    except PermissionError:
        return Instance(file, is_forbidden=True)
    except MemoryError:
        raise
    except Exception:
        # pydicom has no one exception for a damaged file.
        return Instance(file)


def read_dataset(file: Path, *, with_pixels: bool = False) -> Dataset:
    return pydicom.dcmread(file, stop_before_pixels=not with_pixels, force=True)


def frame_value(dataset: Dataset, index: int, group: str, keyword: str) -> Any:
    """An attribute from the frame's functional group, the shared one, or else the top level."""
    own = dataset.get("PerFrameFunctionalGroupsSequence") or []
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    for groups in (*own[index : index + 1], *shared[:1]):
        for item in groups.get(group) or []:
            if item.get(keyword) is not None:
                return item.get(keyword)
    return dataset.get(keyword)


def as_list(value: Any) -> list[Any]:
    if value is None or value == "":
        return []
    return [value] if isinstance(value, str | int | float) else list(value)


# Finding, checking and reading a series all ask about the same files.
@lru_cache(maxsize=20_000)
def _read_unchanged(file: Path, version: tuple[int, ...]) -> Instance | None:
    with quiet_python():
        dataset = read_dataset(file)
        series_uid = str(dataset.get("SeriesInstanceUID", ""))
        sop_class = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
        kind = uid.UID(sop_class or "").name
        if "BitsAllocated" not in dataset:
            is_other_object = "Storage" in kind and "Image" not in kind
            is_private = kind.startswith("1.") and bool(series_uid)
            return None if is_other_object or is_private else Instance(file, series_uid)
        image_type = set(as_list(dataset.get("ImageType")))
        count = int(dataset.get("NumberOfFrames") or 1)
        described = len(dataset.get("PerFrameFunctionalGroupsSequence") or [])
        if described not in (0, count):
            return Instance(file, series_uid)
        frames = tuple(_frame(file, dataset, index) for index in range(described or 1))
        if count > len(frames):
            # One position cannot place several frames.
            frames = (replace(frames[0], position_lps=()),)
        modality = str(dataset.get("Modality") or "MR")
        is_screenshot = "Secondary Capture" in kind and not frames[0].has_geometry
        return Instance(
            file,
            series_uid,
            str(dataset.get("StudyInstanceUID", "")),
            str(sop_class),
            frames[0].instance_uid,
            _series_info(file, dataset, frames[0], count > 1 and "ConcatenationUID" not in dataset),
            frames,
            modality,
            is_scan=modality == "MR"
            and image_type.isdisjoint(_NOT_SCAN_TYPES)
            and not is_screenshot
            and any(frame.component not in NOT_ANATOMY for frame in frames),
            is_colour=not dataset.PhotometricInterpretation.startswith("MONOCHROME"),
            is_mosaic="MOSAIC" in image_type,
        )


def _frame(file: Path, dataset: Dataset, index: int) -> Frame:
    def numbers(group: str, keyword: str) -> tuple[float, ...]:
        return tuple(map(float, as_list(frame_value(dataset, index, group, keyword))))

    frame_type = as_list(frame_value(dataset, index, "MRImageFrameTypeSequence", "FrameType"))
    frame_type = frame_type or as_list(dataset.get("ImageType"))
    component = _component(dataset, index, frame_type)
    weighting = (
        _number(dataset, index, "MREchoSequence", "EffectiveEchoTime")
        or _number(dataset, index, "MREchoSequence", "EchoTime"),
        _number(dataset, index, "MRModifierSequence", "InversionTimes")
        or _number(dataset, index, "MRModifierSequence", "InversionTime"),
        _number(dataset, index, "MRDiffusionSequence", "DiffusionBValue"),
    )
    return Frame(
        file,
        index,
        str(dataset.get("SOPInstanceUID", "")),
        (int(dataset.Columns), int(dataset.Rows)),
        numbers("PlanePositionSequence", "ImagePositionPatient"),
        numbers("PlaneOrientationSequence", "ImageOrientationPatient"),
        numbers("PixelMeasuresSequence", "PixelSpacing"),
        (numbers("PixelValueTransformationSequence", "RescaleSlope") or (1.0,))[0],
        (numbers("PixelValueTransformationSequence", "RescaleIntercept") or (0.0,))[0],
        component,
        weighting,
        (
            frame_type,
            component,
            numbers("FrameContentSequence", "TemporalPositionIndex"),
            numbers("FrameContentSequence", "TemporalPositionIdentifier"),
            weighting,
            numbers("FrameContentSequence", "AcquisitionNumber"),
            numbers("FrameContentSequence", "InstanceNumber"),
            index,
        ),
    )


def _number(dataset: Dataset, index: int, group: str, keyword: str) -> float:
    """0 if it is not stated, or is no number: nothing that an image needs hangs on it."""
    try:
        return float(as_list(frame_value(dataset, index, group, keyword))[0])
    except (IndexError, ValueError):
        return 0.0


def _component(dataset: Dataset, index: int, frame_type: list[str]) -> str:
    stated = frame_value(dataset, index, "MRImageFrameTypeSequence", "ComplexImageComponent")
    if str(dataset.get("Manufacturer")).startswith("GE") and _GE_COMPONENT_TAG in dataset:
        return dict(enumerate(_COMPONENTS)).get(dataset[_GE_COMPONENT_TAG].value, "magnitude")
    marks = {stated} if stated else set(frame_type[2:])
    return next((name for name, words in _COMPONENTS.items() if words & marks), "magnitude")


def _series_info(file: Path, dataset: Dataset, frame: Frame, is_multiframe: bool) -> SeriesInfo:
    def text(*keywords: str) -> str:
        return " ".join(word for key in keywords for word in str(dataset.get(key) or "").split())

    def names_patient(label: str) -> bool:
        """People type their details into descriptions, and scanners put them into file names."""
        # Within a longer word, a few Latin letters or digits match by chance.
        return any(
            word in (_words(label) if len(word) <= 3 and word.isascii() else label.casefold())
            for word in _words(text(*_PATIENT, "AccessionNumber"))
            if len(word) > 1
        )

    description = text("SeriesDescription")
    patient = " ".join(word for word in _words(text(*_PATIENT)) if word not in _PLACEHOLDERS)
    echo_ms, inversion_ms, _ = frame.weighting
    repetition_ms = _number(dataset, 0, TIMING, "RepetitionTime")
    has_agent = bool(dataset.get("ContrastBolusAgentSequence")) or (
        text("ContrastBolusAgent").casefold() not in ("", "no", "none")
    )
    flip_degrees = _number(dataset, 0, TIMING, "FlipAngle")
    contrast = text("ScanningSequence"), repetition_ms, *frame.weighting, flip_degrees, has_agent
    return SeriesInfo(
        # The label becomes part of a folder's name.
        str(int(_number(dataset, 0, "", "SeriesNumber"))),
        "" if names_patient(description) else description,
        _hashed(patient),
        _hashed(text("StudyInstanceUID")),
        contrast if repetition_ms or echo_ms else (),
        repetition_ms or None,
        echo_ms or None,
        inversion_ms or None,
        has_agent,
        is_multiframe,
        has_safe_file_name=is_multiframe and not names_patient(file.name),
    )


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _hashed(text: str) -> str:
    return text and hashlib.sha256(text.encode()).hexdigest()
