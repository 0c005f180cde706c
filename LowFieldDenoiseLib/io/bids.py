"""The Brain Imaging Data Structure: its names, its sidecars and a derivative's description."""

from __future__ import annotations

import json
import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .formats import stem

DESCRIPTION = "dataset_description.json"

_NAME = re.compile(r"sub-[a-zA-Z0-9+]+(_[a-z]+-[a-zA-Z0-9+]+)*_[a-zA-Z0-9]+")
_SUBJECT = re.compile(r"(?<![a-zA-Z0-9])sub-[a-zA-Z0-9+]+(?![^_/.])")
_FOLDERS_ASIDE = {"code", "derivatives", "sourcedata", "stimuli"}
_OTHER_DATATYPES = {"dwi", "eeg", "fmap", "func", "ieeg", "meg", "micr", "mrs", "perf", "pet"}
_NOT_MAGNITUDE = {"part-phase", "part-real", "part-imag"}
_NOT_SCAN_SUFFIXES = ("mask", "dseg", "probseg", "map", "roi")
# What stays true of a scan once processed, and says nothing of the person, the place or the day.
_ACQUISITION_FIELDS = (
    *("Modality", "Manufacturer", "ManufacturersModelName", "SoftwareVersions"),
    *("MagneticFieldStrength", "ImagingFrequency", "ReceiveCoilName"),
    *("MRAcquisitionType", "PulseSequenceType", "ScanningSequence", "SequenceVariant"),
    *("RepetitionTime", "RepetitionTimeExcitation", "RepetitionTimePreparation"),
    *("EchoTime", "InversionTime", "FlipAngle", "EchoTrainLength", "MTState", "ScanOptions"),
    *("PixelBandwidth", "NumberOfAverages", "ParallelReductionFactorInPlane", "PartialFourier"),
    *("ContrastBolusIngredient", "NonlinearGradientCorrection", "SkullStripped"),
)

logger = logging.getLogger(__name__)


def is_dataset(folder: Path) -> bool:
    return os.path.lexists(folder / DESCRIPTION)


def is_aside(folder: Path) -> bool:
    """Whether this is a part of a dataset that holds no raw scans."""
    return folder.name in _FOLDERS_ASIDE and is_dataset(folder.parent)


def is_other_data(image: Path) -> bool:
    """Whether BIDS naming says that this image is not an anatomical magnitude scan."""
    parts = stem(image).split("_")
    return parts[0].startswith("sub-") and (
        image.parent.name in _OTHER_DATATYPES
        or not _NOT_MAGNITUDE.isdisjoint(parts)
        or parts[-1].endswith(_NOT_SCAN_SUFFIXES)
    )


def subject_in(path: str) -> str | None:
    found = _SUBJECT.search(path)
    return found[0] if found else None


def entities_of(name: str) -> dict[str, str]:
    """Empty unless `name`, which has no extension, is a BIDS name."""
    parts = name.split("_")[:-1] if _NAME.fullmatch(name) else []
    return {key: value for key, _, value in (part.partition("-") for part in parts)}


def suffix_of(name: str) -> str:
    return name.rpartition("_")[2]


def name_of(entities: Mapping[str, str], suffix: str) -> str:
    return "_".join([*(f"{key}-{value}" for key, value in entities.items()), suffix])


def without_description(name: str) -> str:
    return re.sub(r"_desc-[a-zA-Z0-9+]+(?=_)", "", name)


def sidecars_of(image: Path, root: Path) -> list[Path]:
    """The image's own sidecar, after those that it inherits from its dataset or from `root`."""
    name = stem(image)
    if not entities_of(name):
        return [file for file in [image.with_name(f"{name}.json")] if os.path.lexists(file)]
    *entities, suffix = name.split("_")
    folders = []
    for folder in image.absolute().parents:
        folders.append(folder)
        if is_dataset(folder):
            break
    else:
        folders = [each for each in folders if each.is_relative_to(root.absolute())] or folders[:1]
    return [
        file
        for folder in reversed(folders)
        for file in sorted(folder.glob(f"*{suffix}.json"), key=lambda file: len(file.name))
        if suffix_of(file.stem) == suffix and set(file.stem.split("_")[:-1]) <= set(entities)
    ]


def acquisition_fields(sidecars: Sequence[Path]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for file in sidecars:
        if (content := read_json(file)) is None:
            logger.warning("%s is not a readable JSON object, so its fields are not used.", file)
        fields |= content or {}
    return {key: fields[key] for key in _ACQUISITION_FIELDS if key in fields}


def read_json(file: Path) -> dict[str, Any] | None:
    """None unless the file holds a JSON object."""
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    return content if isinstance(content, dict) else None
