"""The second half of `dino-s16`'s vector: an early class token, which describes texture and stain.

The last class token was trained to name objects in photographs. The fourth block's tells tissues
apart in ways that the last has learnt to ignore, and costs nothing more to read.
"""

from functools import cache
from pathlib import Path

import numpy as np

from napari_splice.embedding.encoders.base import Floats
from napari_splice.embedding.recipe import Architecture

# Archives hold vectors made with this file and this weight: changing either needs a new format.
ORIENTATIONS = Path(__file__).with_name("orientations.npy")
_WEIGHT = 33
"""Gives the early token as much spread over tissue as the last."""


def with_texture(summary: Floats, early: Floats | None = None) -> Floats:
    """(N, D) last class tokens, followed by the (N, D) early ones if there are any."""
    if early is None:
        return summary
    centred = early - early.mean(axis=1, keepdims=True)
    return np.hstack([summary, _WEIGHT * centred / centred.std(axis=1, keepdims=True)])


def without_texture(features: Floats, network: Architecture) -> Floats:
    """The encoder's usual features, from which barcodes are made."""
    return features if network.texture_block is None else np.split(features, 2, axis=-1)[0]


def without_orientation(features: Floats, network: Architecture) -> Floats:
    """Features less the few directions that change most when tissue is turned or mirrored."""
    if network.texture_block is None:
        return features
    return features - features @ _orientations().T @ _orientations()


@cache
def _orientations() -> Floats:
    return np.load(ORIENTATIONS)
