"""Finding the section, which is in focus and stained.

Glass, shadows and anything on the coverslip have no grain. Dust and edges have grain and no
stain. Fat has hardly any stain, but a faint grain throughout.
"""

import cv2
import numpy as np

from napari_splice.patching.appearance import Appearance
from napari_splice.patching.arrays import Mask
from napari_splice.patching.morphology import Pieces, closed, grown, majority, opened, shrunk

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


def find_section(look: Appearance, pen: Mask) -> Mask:
    """All tissue that is not under `pen`."""
    pixels, free = look.pixels, ~pen
    _, green, blue = look.absorbed
    # Haematoxylin and eosin both spare blue; mountant, dirt and stray DAB do not.
    counterstained = green > blue
    coloured = look.chroma > np.maximum(4, look.depth // 7)
    vivid = look.chroma > _VIVID
    beyond_glare = ~grown(pen, pixels(400))
    tinted = counterstained & (look.chroma > 1) & beyond_glare
    grainy = look.grain_above(_FAINT) | tinted & look.grain_above(0.65 * _FAINT)
    grainy = majority(grainy, 4)
    coarse = look.grain_above(_COARSE)

    stained = coloured & (coarse | vivid | counterstained & (grainy | (look.chroma > 10))) & free
    body = stained | _pigment(look, grainy & ~coloured & free, stained)
    pale = _pale_tissue(look, grainy) & (counterstained | ~coloured) & free
    body |= opened(closed(body | pale, 1), pixels(_MESH_UM))

    certain = stained & (vivid | counterstained & (look.chroma > 6) & beyond_glare)
    body = _without_debris(look, body & free, opened(certain, 1))
    body = _with_gaps_filled(look, body, tinted & (look.depth > 2))
    return (majority(body, 2) | body & stained) & free


def _pigment(look: Appearance, grey: Mask, stained: Mask) -> Mask:
    """Grey grain is dust or an edge, unless it lies within stained tissue or is broad."""
    grey = grey & (look.depth >= _PALE)
    if not look.small:
        grey &= look.grain_above(_COARSE / 2)
    within = grey & closed(stained, look.pixels(150))
    return within | opened(closed(grey | stained, 1), _broad(look))


def _pale_tissue(look: Appearance, grainy: Mask) -> Mask:
    """Fat and the like, but not the rim of glass to which well stained tissue lends its grain."""
    pale = shrunk(grainy, 2) & (look.depth < _PALE)
    return pale & grown(opened(pale & ~grown(look.depth > 2 * _PALE, 3), 1), 6)


def _broad(look: Appearance) -> int:
    """Half the width from which grain alone makes tissue."""
    return min(look.depth.shape) // 4 if look.small else look.pixels(BROAD_UM / 2)


def _without_debris(look: Appearance, body: Mask, certain: Mask) -> Mask:
    """The fragments that are broad, or of which enough is certainly stained."""
    if np.count_nonzero(certain & look.foreign) < 0.3 * np.count_nonzero(certain):
        certain = certain & ~look.foreign  # Splashes of ink, unless it is the slide's stain.
    fragments = Pieces(body)
    _, green, blue = look.absorbed
    # Dirt is brown too, so it takes six times as much of that.
    brown = certain & (cv2.subtract(blue, green) > look.depth // 16)
    areas = fragments.area(certain & ~brown) + fragments.area(brown) / 6
    # A crumb counts only on a slide that holds nothing larger.
    least = min(look.pixels(SMALLEST_UM / 2) ** 2, body.size / 64)
    smallest = np.clip(areas[1:].max(initial=0), least, look.pixels(SMALLEST_UM) ** 2)
    enough = areas >= np.maximum(smallest, 0.05 * fragments.area())
    broad = fragments.area(shrunk(body, _broad(look))) > 0
    return fragments.where(enough | broad)


def _with_gaps_filled(look: Appearance, body: Mask, tinted: Mask) -> Mask:
    """Add small lumina, enclosed fluid, and the faintest stretches within pale tissue."""
    trace = majority((look.depth > 1) & (look.depth < _PALE) & look.grain_above(_FAINT / 3), 3)
    body = body | trace & closed(opened(body & (look.depth < _PALE), 2), look.pixels(800))
    gap = look.pixels(70)
    enclosed = closed(body, gap)
    holes = Pieces(~enclosed)
    border = np.ones_like(body)
    border[1:-1, 1:-1] = False
    filled = (holes.area() < look.pixels(200) ** 2) | (holes.fraction(tinted) > 0.5)
    return enclosed | grown(holes.where(filled & (holes.area(border) == 0)), gap)
