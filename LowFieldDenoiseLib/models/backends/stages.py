"""A network as a chain of 2D stages, and the file that holds them."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from ..typed_json import decode


@dataclass(frozen=True)
class Tap:
    """To make its plane n, a stage reads plane `stride * n + offset` of `value`."""

    value: str
    stride: int
    offset: int

    @property
    def name(self) -> str:
        return f"{self.value} {self.offset:+}"


@dataclass(frozen=True)
class Stage:
    """An ONNX graph that runs once for every `shrink` planes of the image.

    `weights` and `constants` name side values. A `shuffled` output holds two planes of twice the
    size, eight channels to each cube of voxels.
    """

    graph: bytes
    shrink: int
    taps: tuple[Tap, ...]
    weights: tuple[str, ...]
    constants: tuple[str, ...]
    outputs: tuple[str, ...]
    shuffled: tuple[str, ...]


@dataclass(frozen=True)
class StagedNetwork:
    """Side values are all that does not depend on the image: the stored weights, and what
    `side_graph` makes of those and of a scan's other inputs."""

    side_graph: bytes
    stages: tuple[Stage, ...]

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), default=lambda b: base64.b64encode(b).decode()).encode()

    @classmethod
    def from_json(cls, content: bytes) -> StagedNetwork:
        return decode(cls, json.loads(content))

    @classmethod
    def from_format_1(cls, content: bytes, whole_graph: bytes) -> StagedNetwork:
        """Its side values are further outputs of the whole graph."""
        return cls(whole_graph, decode(tuple[Stage, ...], json.loads(content)))


def plane_axes(taps: Sequence[Tap], tap: Tap) -> list[str]:
    """What a stage's graph calls the two sizes of a tap's planes, which follow its stride."""
    suffix = "" if tap.stride == taps[0].stride else f" at stride {tap.stride}"
    return [f"rows{suffix}", f"columns{suffix}"]
