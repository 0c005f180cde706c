"""From parsed JSON to dataclasses, checked against their annotations.

Slicer's panel lists the models before it may install anything, so no package can do this for us.
"""

from __future__ import annotations

import base64
from dataclasses import is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

_annotations = cache(get_type_hints)


def decode(kind: Any, value: Any) -> Any:
    """Raises TypeError or ValueError if `value` is no `kind`. Unknown keys are passed over."""
    origin, parts = get_origin(kind), get_args(kind)
    if kind is Any or (origin is Literal and value in parts):
        return value
    if origin is UnionType:
        return None if value is None and NoneType in parts else decode(parts[0], value)
    if isinstance(value, list | tuple) and origin is tuple:
        kinds = parts[:1] * len(value) if parts[-1] is ... else parts
        return tuple(decode(*pair) for pair in zip(kinds, value, strict=True))
    if isinstance(value, dict) and origin is dict:
        return {parts[0](key): decode(parts[1], item) for key, item in value.items()}
    if isinstance(value, dict) and isinstance(kind, type) and is_dataclass(kind):
        hints = _annotations(kind)
        return kind(**{key: decode(hints[key], value[key]) for key in hints.keys() & value})
    if kind is bytes:
        return base64.b64decode(value)
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise TypeError(f"{value!r} is not a {kind}")
