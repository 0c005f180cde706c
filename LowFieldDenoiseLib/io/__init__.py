"""Files in and out. A format's library is imported only when a file of that format is used."""

from . import atomic
from .destination import Inputs, check_destination, check_place
from .formats import names_dicom_folder
from .protocol import SeriesInfo
from .provenance import read_provenance
from .reading import Image, as_volume, read, read_grid
from .search import find_scans
from .source import Source, source_of
from .values import mended
from .writing import keeps_frame_of_reference, write

__all__ = [
    "Image",
    "Inputs",
    "SeriesInfo",
    "Source",
    "as_volume",
    "atomic",
    "check_destination",
    "check_place",
    "find_scans",
    "keeps_frame_of_reference",
    "mended",
    "names_dicom_folder",
    "read",
    "read_grid",
    "read_provenance",
    "source_of",
    "write",
]
