"""A quantised block's layers in a stage. Planes of bytes have their channels last."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from ..integers import FEATURE_STEP, LEAST_WEIGHT_RANGE, WEIGHT_LEVELS, ZERO_BYTE
from .stage_draft import RUNTIME_DOMAIN, StageDraft


def to_bytes(draft: StageDraft, plane: str, gains: str, channels: int) -> str:
    made = draft.add("QuantizeLinear", [plane, *_by_channel(draft, "Div", gains, channels)])
    return draft.add("Transpose", [made], perm=[0, 2, 3, 1])


def from_bytes(draft: StageDraft, plane: str, gains: str, channels: int) -> str:
    turned = draft.add("Transpose", [plane], perm=[0, 3, 1, 2])
    return draft.add("DequantizeLinear", [turned, *_by_channel(draft, "Mul", gains, channels)])


def leak(draft: StageDraft, plane: str, slope: float) -> str:
    units = _units(draft)
    return draft.add(
        "QLinearLeakyRelu", [plane, *units, *units], domain=RUNTIME_DOMAIN, alpha=slope
    )


def convolve(
    draft: StageDraft, planes: Sequence[str], kernel: str, bias: str, shape: Sequence[int]
) -> str:
    """The planes go in together as channels. The weights become integers as the stage loads."""
    filters, _, _, rows, columns = shape
    by_plane = draft.add("Transpose", [kernel], perm=[0, 2, 1, 3, 4])
    kernel = draft.reshape(by_plane, [filters, -1, rows, columns])
    ranges = draft.add("ReduceMax", [draft.add("Abs", [kernel])], axes=[1, 2, 3])
    ranges = draft.add("Max", [ranges, draft.array(np.float32(LEAST_WEIGHT_RANGE))])
    steps = draft.add("Div", [ranges, draft.array(np.float32(WEIGHT_LEVELS))])
    filter_steps, units = draft.reshape(steps, [-1]), _units(draft)

    def counted(values: str, step: str, number_type: int) -> str:
        whole = draft.add("Round", [draft.add("Div", [values, step])])
        return draft.add("Cast", [whole], to=number_type)

    operands = [
        draft.add("Concat", planes, axis=3) if len(planes) > 1 else planes[0],
        *units,
        counted(kernel, steps, TensorProto.INT8),
        filter_steps,
        draft.array(np.zeros(filters, np.int8)),
        *units,
        counted(bias, draft.add("Mul", [filter_steps, units[0]]), TensorProto.INT32),
    ]
    pads = [rows // 2, columns // 2] * 2
    return draft.add("QLinearConv", operands, domain=RUNTIME_DOMAIN, channels_last=1, pads=pads)


def _units(draft: StageDraft) -> list[str]:
    return [draft.array(np.float32(FEATURE_STEP)), draft.array(np.uint8(ZERO_BYTE))]


def _by_channel(draft: StageDraft, operation: str, gains: str, channels: int) -> list[str]:
    steps = draft.add(operation, [draft.array(np.float32(FEATURE_STEP)), gains])
    return [draft.reshape(steps, [-1]), draft.array(np.full(channels, ZERO_BYTE, np.uint8))]
