"""A dataset as a standard DICOM file, under pydicom 2 and 3 alike."""

from __future__ import annotations

from io import BytesIO
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset


def save(
    dataset: Dataset, file: Path, transfer_syntax: uid.UID = uid.ExplicitVRLittleEndian
) -> None:
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = transfer_syntax
    options: dict[str, Any] = {"enforce_file_format": True}
    if pydicom.__version__.startswith("2."):
        options = {"write_like_original": False}
        dataset.is_little_endian, dataset.is_implicit_VR = True, False
    # In memory first, because pydicom turns a full disk into an error with no number.
    content = BytesIO()
    pydicom.dcmwrite(content, dataset, **options)
    file.write_bytes(content.getbuffer())
