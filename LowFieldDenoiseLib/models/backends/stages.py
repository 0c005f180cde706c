"""A network as a chain of 2D stages, and the file that holds them."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

PLANE_AXES = ("rows", "columns")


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

    `weights` and `constants` are outputs of the whole network's graph. A `shuffled` output holds
    two planes of twice the size, eight channels to each cube of voxels.
    """

    graph: bytes
    shrink: int
    taps: Sequence[Tap]
    weights: Sequence[str]
    constants: Sequence[str]
    outputs: Sequence[str]
    shuffled: Sequence[str]


def stages_to_json(stages: Sequence[Stage]) -> bytes:
    records = [asdict(each) | {"graph": base64.b64encode(each.graph).decode()} for each in stages]
    return json.dumps(records).encode()


def stages_from_json(content: bytes) -> list[Stage]:
    stages = []
    for record in json.loads(content):
        graph, taps = base64.b64decode(record.pop("graph")), record.pop("taps")
        stages.append(Stage(graph=graph, taps=[Tap(**tap) for tap in taps], **record))
    return stages
