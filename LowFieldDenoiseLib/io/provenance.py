"""How an output was made, as one line in its header."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import LowFieldError
from ..volume import Volume
from .atomic import AnyPath
from .formats import output_extension
from .loading import explaining_read_errors
from .protocol import PRODUCT
from .registry import format_for


def note_of(volume: Volume) -> str:
    """Nothing else of the metadata is written out: the rest can name files and the patient."""
    processing = volume.metadata.get("processing")
    provenance = volume.metadata.get("provenance") or (processing and {"Description": processing})
    return f"{PRODUCT} {json.dumps(provenance)}" if provenance else ""


def read_provenance(path: AnyPath) -> dict[str, Any] | None:
    """What an output says of its making. None for another program's file or an unreadable one."""
    with suppress(LowFieldError), explaining_read_errors(path):
        note = format_for(output_extension(path)).read_note(Path(path))
        if record := re.search(rf"{PRODUCT} (\{{.*\}})", note):
            return dict(json.loads(record[1]))
        # Releases up to 0.2.0 wrote only a description.
        if description := re.search(f"{PRODUCT}.*", note):
            return {"Description": description[0]}
    return None
