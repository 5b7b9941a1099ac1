"""Telling tissue from glass, pen, edges and dust in an overview."""

from typing import NamedTuple

import numpy as np

from napari_splice.patching.arrays import Mask, Rgb


class Detection(NamedTuple):
    tissue: Mask
    pen: Mask
    dropped: Mask


def detect(rgb: Rgb, mpp: float) -> Detection:
    tissue = (rgb.min(axis=2) < 220) & (np.ptp(rgb, axis=2) > 8)
    return Detection(tissue, np.zeros_like(tissue), np.zeros_like(tissue))


def tissue_mask(rgb: Rgb, mpp: float) -> Mask:
    """Where an RGB overview at `mpp` µm a pixel shows tissue."""
    return detect(rgb, mpp).tissue
