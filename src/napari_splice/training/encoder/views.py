"""The same tissue as another section, stain and scanner might show it."""

import cv2
import numpy as np
import simplejpeg

from napari_splice.embedding.colour import STAIN_AXES, ColourMap, fit_colour, glass_colour
from napari_splice.training.encoder.examples import SIDE
from napari_splice.vae import Pixels

_LEVELS = np.arange(256) / 255


def view(picture: Pixels, colour: ColourMap, random: np.random.Generator) -> Pixels:
    """A normalised tile from about the middle of a picture, whose slide's map is `colour`."""
    tile = _refocused(_turned(picture, random), random)
    if random.random() < 0.25:
        quality = int(random.integers(45, 90))
        tile = simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(tile, quality, colorsubsampling="420"))
    return _restained(tile, colour, random)


def middle(picture: Pixels) -> Pixels:
    """What the teacher saw of a picture."""
    margin = max(0, len(picture) - SIDE) // 2
    return np.asarray(cv2.resize(picture[margin:, margin:][:SIDE, :SIDE], (SIDE, SIDE)), np.uint8)


def _turned(picture: Pixels, random: np.random.Generator) -> Pixels:
    # Any other angle softens the picture, so some keep their pixels as they are.
    exact = random.random() < 0.35
    angle = random.integers(4) * np.pi / 2 if exact else random.uniform(0, 2 * np.pi)
    scale = 1 if exact else 1.2 ** random.uniform(-1, 1)
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    turn = np.array([[cos, -sin], [sin, cos]]) * [random.choice([-1, 1]), 1]
    corner = (len(picture) - 1) / 2 + random.integers(-10, 11, 2) - turn.sum(1) * (SIDE - 1) / 2
    matrix, flags = np.c_[turn, corner.round()], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    turned = cv2.warpAffine(picture, matrix, (SIDE, SIDE), None, flags, cv2.BORDER_REFLECT)
    return np.asarray(turned, np.uint8)


def _refocused(tile: Pixels, random: np.random.Generator) -> Pixels:
    if random.random() < 0.25:
        return tile
    soft, sharpening = (
        cv2.GaussianBlur(tile, (5, 5), random.uniform(0.6, 1)),
        random.uniform(-1, 1.2),
    )
    return np.asarray(cv2.addWeighted(tile, 1 + sharpening, soft, -sharpening, 0), np.uint8)


def _restained(tile: Pixels, colour: ColourMap, random: np.random.Generator) -> Pixels:
    if random.random() < 0.2:  # As a lone photograph, which knows nothing of its slide.
        few = tile[::4, ::4]
        colour = fit_colour(few, glass_colour(few))
    # Scanners differ in their tone curves, which no linear map undoes.
    gamma = 1.35 ** random.uniform(-1, 1)
    curve = np.rint(255 * _LEVELS**gamma).astype(np.uint8)
    white = 255 * (colour.white / 255) ** gamma * random.normal(1, 0.008, 3)
    gains = np.exp(random.normal(0, [0.18, 0.3, 0.35])) / gamma
    change = np.diag(gains)
    change[0, 1:] = random.normal(0, 0.06, 2)  # The hue of all that is stained.
    change[1, ::2] = random.normal(0, [0.6, 0.25])  # The balance of the two stains.
    matrix = colour.matrix @ STAIN_AXES.T @ change @ STAIN_AXES
    return ColourMap(white, matrix).apply(np.asarray(cv2.LUT(tile, curve), np.uint8))
