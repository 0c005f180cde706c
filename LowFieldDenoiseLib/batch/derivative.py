"""The outputs of a BIDS dataset, as a derivative dataset."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from .. import __version__
from ..errors import LowFieldError
from ..io import bids
from ..io.atomic import real_path
from ..io.protocol import PRODUCT
from .outputs import write_json
from .records import Records, write_text
from .sessions import split_extension

_GENERATED_BY = [{"Name": PRODUCT, "Version": __version__}]


def derivative_name(name: str, description: str) -> str:
    """With a `desc` entity, since a derivative may not have a raw scan's name."""
    stem, extension = split_extension(name)
    path = PurePosixPath(stem)
    if not (entities := bids.entities_of(path.name)):
        return name
    label = "".join(filter(str.isalnum, description))
    earlier = entities.pop("desc", "")
    entities["desc"] = earlier + label.capitalize() if earlier else label
    return f"{path.with_name(bids.name_of(entities, bids.suffix_of(path.name)))}{extension}"


def refuse_old_derivative(folder: Path) -> None:
    """Its files have other names than today's, so they would stay beside the new ones."""
    if _is_ours(fields := _description(folder)) and "DatasetLinks" not in fields:
        raise LowFieldError(
            f"{folder} holds a derivative from release 0.2.0 or before, which is not valid BIDS. "
            "Delete it, or choose another folder."
        )


def describe_derivative(source: Path, folder: Path, not_bids: Sequence[str]) -> None:
    """Keeps what users have added to the description, and leaves anyone else's alone."""
    original, fields = _description(source), _description(folder)
    if bids.is_dataset(folder) and not _is_ours(fields):
        return
    defaults = {
        "Name": f"{original.get('Name', 'Dataset')}, processed by {PRODUCT}",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
    } | {key: original[key] for key in ("License",) if key in original}
    link = Records(folder).relative(real_path(source))
    made = {"GeneratedBy": _GENERATED_BY, "DatasetLinks": {"source": link}}
    write_json(folder / bids.DESCRIPTION, defaults | fields | made)
    if not_bids and not (folder / ".bidsignore").exists():
        write_text(folder / ".bidsignore", "".join(f"{name}\n" for name in not_bids))


def _description(folder: Path) -> dict[str, object]:
    return bids.read_json(folder / bids.DESCRIPTION) or {}


def _is_ours(description: dict[str, object]) -> bool:
    match description.get("GeneratedBy"):
        case [{"Name": name}]:
            return bool(name == PRODUCT)
    return False
