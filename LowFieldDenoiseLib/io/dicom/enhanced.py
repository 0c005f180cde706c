"""A derived series as one enhanced multi-frame MR file."""

from __future__ import annotations

from pathlib import Path

from pydicom import Dataset, uid
from pydicom.tag import Tag

from .derived import DerivedSeries, item, valid_value
from .instance import Instance
from .saving import save

# The standard allows only PRIMARY as an enhanced image's second value.
_IMAGE_TYPE = ("DERIVED", "PRIMARY", "VOLUME", "RESAMPLED")


def write(series: DerivedSeries, file: Path) -> None:
    organization = uid.generate_uid(None)
    image = item(
        SOPClassUID=uid.EnhancedMRImageStorage,
        SOPInstanceUID=uid.generate_uid(None),
        InstanceNumber=1,
        ImageType=list(_IMAGE_TYPE),
        DeviceSerialNumber="0",
        ContentQualification="RESEARCH",
        ApplicableSafetyStandardAgency=valid_value(series.source, "ApplicableSafetyStandardAgency")
        or "IEC",
        BurnedInAnnotation="NO",
        PresentationLUTShape="IDENTITY",
        AcquisitionContextSequence=[],
        SourceImageEvidenceSequence=[
            item(
                StudyInstanceUID=study_uid or series.common.StudyInstanceUID,
                ReferencedSeriesSequence=[
                    item(SeriesInstanceUID=series_uid, ReferencedSOPSequence=_references(images))
                ],
            )
            for (study_uid, series_uid), images in series.sources.items()
        ],
        DimensionOrganizationSequence=[item(DimensionOrganizationUID=organization)],
        DimensionIndexSequence=[
            item(
                DimensionOrganizationUID=organization,
                DimensionIndexPointer=Tag(keyword),
                FunctionalGroupPointer=Tag("FrameContentSequence"),
            )
            for keyword in ("StackID", "InStackPositionNumber")
        ],
        NumberOfFrames=len(series.stored),
        SharedFunctionalGroupsSequence=[_shared_groups(series)],
        PerFrameFunctionalGroupsSequence=[
            item(
                FrameContentSequence=[
                    item(StackID="1", InStackPositionNumber=k, DimensionIndexValues=[1, k])
                ],
                PlanePositionSequence=[item(ImagePositionPatient=position_lps)],
            )
            for k, position_lps in enumerate(series.positions_lps, start=1)
        ],
    )
    image.update(series.common)
    image.update(_frame_description(series.source))
    image.add_new("PixelData", "OW", series.stored.tobytes())
    save(image, file)


def _references(images: list[Instance]) -> list[Dataset]:
    return [
        item(ReferencedSOPClassUID=image.class_uid, ReferencedSOPInstanceUID=image.uid)
        for image in images
    ]


def _shared_groups(series: DerivedSeries) -> Dataset:
    frame_type = _frame_description(series.source)
    frame_type.FrameType = list(_IMAGE_TYPE)
    sources = _references([image for images in series.sources.values() for image in images])
    for source in sources:
        source.PurposeOfReferenceCodeSequence = _code(
            "121322", "DCM", "Source image for image processing operation"
        )
    derivation = item(
        DerivationDescription=series.processing,
        DerivationCodeSequence=_code("113085", "DCM", "Spatial resampling"),
        SourceImageSequence=sources,
    )
    anatomy = item(AnatomicRegionSequence=_code("12738006", "SCT", "Brain"), FrameLaterality="U")
    return item(
        PixelMeasuresSequence=[series.measures],
        PlaneOrientationSequence=[item(ImageOrientationPatient=series.orientation_lps)],
        PixelValueTransformationSequence=[series.rescale],
        FrameVOILUTSequence=[series.window],
        FrameAnatomySequence=[anatomy],
        DerivationImageSequence=[derivation],
        MRImageFrameTypeSequence=[frame_type],
    )


def _frame_description(source: Dataset) -> Dataset:
    contrast = valid_value(source, "AcquisitionContrast", "MRImageFrameTypeSequence")
    return item(
        PixelPresentation="MONOCHROME",
        VolumetricProperties="VOLUME",
        VolumeBasedCalculationTechnique="NONE",
        ComplexImageComponent="MAGNITUDE",
        AcquisitionContrast=contrast or "UNKNOWN",
    )


def _code(value: str, scheme: str, meaning: str) -> list[Dataset]:
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]
