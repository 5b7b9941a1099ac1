"""Finding the section, which is in focus and stained.

Glass, shadows and anything on the coverslip have no grain. Dust and edges have grain and no
stain. Fat has hardly any stain, but a faint grain throughout.
"""

import cv2
import numpy as np

from napari_splice.patching.raster import Mask
from napari_splice.patching.tissue.appearance import Appearance
from napari_splice.patching.tissue.morphology import Pieces, closed, grown, majority, opened, shrunk

SMALLEST_UM = 200
"""The side of the smallest fragment."""
BROAD_UM = 900
"""Grain that covers this width is tissue even without stain."""

_MESH_UM = 130  # Half the width of the narrowest strip of fat.
# Grey levels of grain.
_FAINT = 1.15
_COARSE = 5
# Levels of absorption, out of 255.
_PALE = 20
_VIVID = 30


def find_section(image: Appearance, pen: Mask) -> Mask:
    """All tissue that is not under `pen`."""
    pixels, free = image.pixels, ~pen
    _, green, blue = image.absorbed
    # Haematoxylin and eosin both spare blue; mountant, dirt and stray DAB do not.
    counterstained = green > blue
    coloured = image.chroma > np.maximum(4, image.absorption // 7)
    vivid = image.chroma > _VIVID
    beyond_glare = ~grown(pen, pixels(400))
    tinted = counterstained & (image.chroma > 1) & beyond_glare
    grainy = image.grain_above(_FAINT) | tinted & image.grain_above(0.65 * _FAINT)
    grainy = majority(grainy, 4)
    coarse = image.grain_above(_COARSE)

    stained = coloured & (coarse | vivid | counterstained & (grainy | (image.chroma > 10))) & free
    body = stained | _pigment(image, grainy & ~coloured & free, stained)
    pale = _pale_tissue(image, grainy) & (counterstained | ~coloured) & free
    body |= opened(closed(body | pale, 1), pixels(_MESH_UM))

    certain = stained & (vivid | counterstained & (image.chroma > 6) & beyond_glare)
    body = _without_debris(image, body & free, opened(certain, 1))
    body = _with_gaps_filled(image, body, tinted & (image.absorption > 2))
    return (majority(body, 2) | body & stained) & free


def _pigment(image: Appearance, grey: Mask, stained: Mask) -> Mask:
    """Grey grain is dust or an edge, unless it lies within stained tissue or is broad."""
    grey = grey & (image.absorption >= _PALE)
    if not image.small:
        grey &= image.grain_above(_COARSE / 2)
    within = grey & closed(stained, image.pixels(150))
    return within | opened(closed(grey | stained, 1), _broad(image))


def _pale_tissue(image: Appearance, grainy: Mask) -> Mask:
    """Fat and the like, but not the rim of glass to which well stained tissue lends its grain."""
    pale = shrunk(grainy, 2) & (image.absorption < _PALE)
    return pale & grown(opened(pale & ~grown(image.absorption > 2 * _PALE, 3), 1), 6)


def _broad(image: Appearance) -> int:
    """Half the width from which grain alone makes tissue."""
    return min(image.absorption.shape) // 4 if image.small else image.pixels(BROAD_UM / 2)


def _without_debris(image: Appearance, body: Mask, certain: Mask) -> Mask:
    """The fragments that are broad, or of which enough is certainly stained."""
    if np.count_nonzero(certain & image.ink_hue) < 0.3 * np.count_nonzero(certain):
        certain = certain & ~image.ink_hue  # Splashes of ink, unless it is the slide's stain.
    fragments = Pieces(body)
    _, green, blue = image.absorbed
    # Dirt is brown too, so it takes six times as much of that.
    brown = certain & (cv2.subtract(blue, green) > image.absorption // 16)
    areas = fragments.area(certain & ~brown) + fragments.area(brown) / 6
    # A crumb counts only on a slide that holds nothing larger.
    least = min(image.pixels(SMALLEST_UM / 2) ** 2, body.size / 64)
    smallest = np.clip(areas[1:].max(initial=0), least, image.pixels(SMALLEST_UM) ** 2)
    enough = areas >= np.maximum(smallest, 0.05 * fragments.area())
    broad = fragments.area(shrunk(body, _broad(image))) > 0
    return fragments.where(enough | broad)


def _with_gaps_filled(image: Appearance, body: Mask, tinted: Mask) -> Mask:
    """Add small lumina, enclosed fluid, and the faintest stretches within pale tissue."""
    trace = majority(
        (image.absorption > 1) & (image.absorption < _PALE) & image.grain_above(_FAINT / 3), 3
    )
    body = body | trace & closed(opened(body & (image.absorption < _PALE), 2), image.pixels(800))
    gap = image.pixels(70)
    enclosed = closed(body, gap)
    holes = Pieces(~enclosed)
    border = np.ones_like(body)
    border[1:-1, 1:-1] = False
    filled = (holes.area() < image.pixels(200) ** 2) | (holes.fraction(tinted) > 0.5)
    return enclosed | grown(holes.where(filled & (holes.area(border) == 0)), gap)
