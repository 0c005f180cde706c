"""A derived series as classic MR images, one file a slice, which every archive accepts."""

from __future__ import annotations

from pathlib import Path

from pydicom import Dataset, uid

from .derived import DerivedSeries, decimals, item, valid_value
from .instance import TIMING, as_list
from .saving import save


def write(series: DerivedSeries, folder: Path) -> None:
    folder.mkdir()
    image = _shared_by_slices(series)
    for k, position_lps in enumerate(series.positions_lps):
        image.SOPInstanceUID = uid.generate_uid(None)
        image.InstanceNumber = k + 1
        image.ImagePositionPatient = position_lps
        image.add_new("PixelData", "OW", series.stored[k].tobytes())
        save(image, folder / f"derived-{k + 1:04d}.dcm")


def _shared_by_slices(series: DerivedSeries) -> Dataset:
    image = item(
        SOPClassUID=uid.MRImageStorage,
        ImageType=["DERIVED", "SECONDARY", "PROCESSED"],
        DerivationDescription=series.processing,
        ImageOrientationPatient=series.orientation_lps,
        # Every slice draws on many; listing all of them in each would dwarf the pixels.
        RelatedSeriesSequence=[
            item(
                StudyInstanceUID=study_uid or series.common.StudyInstanceUID,
                SeriesInstanceUID=series_uid,
                PurposeOfReferenceCodeSequence=[],
            )
            for study_uid, series_uid in series.sources
        ],
    )
    for part in (series.common, series.measures, series.window, _acquisition(series.source)):
        image.update(part)
    if float(series.rescale.RescaleSlope) != 1:
        image.update(series.rescale)
    return image


def _acquisition(source: Dataset) -> Dataset:
    """The pulse sequence, by which viewers tell a T1 from a FLAIR."""
    echo_ms = valid_value(source, "EffectiveEchoTime", "MREchoSequence")
    acquisition = item(
        ScanningSequence=valid_value(source, "ScanningSequence") or "RM",
        SequenceVariant=valid_value(source, "SequenceVariant") or "NONE",
        ScanOptions=None,
        MRAcquisitionType=valid_value(source, "MRAcquisitionType"),
        RepetitionTime=valid_value(source, "RepetitionTime", TIMING),
        EchoTime=valid_value(source, "EchoTime") or decimals(as_list(echo_ms)),
        EchoTrainLength=valid_value(source, "EchoTrainLength", TIMING),
        FlipAngle=valid_value(source, "FlipAngle", TIMING),
    )
    if "IR" in as_list(acquisition.ScanningSequence):
        acquisition.InversionTime = valid_value(source, "InversionTime", "MRModifierSequence")
    return acquisition
