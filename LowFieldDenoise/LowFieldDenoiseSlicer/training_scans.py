"""Scans for training, which may be folders, files or nodes, in the form that the worker takes."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from LowFieldDenoiseLib.io.formats import stem

from .scene import images
from .scene.mrml import VolumeNode
from .worker.messages import Image

Scan: TypeAlias = str | os.PathLike[str] | VolumeNode
Scans: TypeAlias = Scan | Sequence[Scan]


def listed(scans: Scans) -> list[Path | VolumeNode]:
    given = scans if isinstance(scans, list | tuple) else [scans]
    return [Path(scan) if isinstance(scan, str | os.PathLike) else scan for scan in given]


def for_worker(
    scans: Mapping[str, Sequence[Path | VolumeNode]], *, paired: bool
) -> dict[str, list[Path | Image]]:
    """Training pairs scans by name, so in two lists of equal length nodes take their partner's.

    A node without a partner keeps its own name.
    """
    high, low = scans["high_field"], scans.get("low_field", ())
    partners_names: dict[VolumeNode, str] = {}
    if paired and len(high) == len(low):
        for number, pair in enumerate(zip(high, low, strict=True), 1):
            files = [scan for scan in pair if isinstance(scan, Path)]
            if not any(file.is_dir() for file in files):
                partners_names |= dict.fromkeys(pair, stem(files[0]) if files else f"sub-{number}")

    def as_image(node: VolumeNode) -> Image:
        image = images.world_image_of(node)
        return replace(image, name=partners_names.get(node) or re.sub(r"[^\w-]", "_", image.name))

    return {
        role: [scan if isinstance(scan, Path) else as_image(scan) for scan in given]
        for role, given in scans.items()
    }
