"""Giving a scan the brightness of a reference from another scanner."""

from __future__ import annotations

import numpy as np

from ..volume import Array


def intensity_matched(image: Array, reference: Array, mask: Array) -> Array:
    """The gain and offset that give the head the reference's mean and spread."""
    gain = reference[mask].std() / max(image[mask].std(), np.finfo(np.float32).tiny)
    return np.asarray((image - image[mask].mean()) * gain + reference[mask].mean())
