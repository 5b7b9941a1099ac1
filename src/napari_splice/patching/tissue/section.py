"""Finding the section, which is in focus and stained.

Glass, shadows and anything on the coverslip have no grain. Dust and edges have grain and no
stain. Fat has hardly any stain, but a faint grain throughout.
"""

import cv2
import numpy as np

from napari_splice.patching.raster import Mask
from napari_splice.patching.tissue.appearance import Appearance, Plane, ripple
from napari_splice.patching.tissue.morphology import Pieces, closed, grown, majority, opened, shrunk

SMALLEST_UM = 200
"""The side of the smallest fragment."""
BROAD_UM = 900
"""Grain that covers this width is tissue even without stain."""

_MESH_UM = 130  # Half the width of the narrowest strip of fat.
# Grey levels of grain.
_FAINT = 1.15
_COARSE = 5
_BLANK = 2
# Levels of absorption, out of 255.
_PALE = 20
_VIVID = 30


def find_section(image: Appearance, pen: Mask, finer: Plane | None) -> Mask:
    """All tissue that is not under `pen`. `finer` is the green at about twice the resolution."""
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
    certain = opened(certain, 1)
    grey = _grey_tissue(image, free, certain)
    body = _without_debris(image, (body | grey) & free, certain, grey)
    body = _with_gaps_filled(image, body, tinted & (image.absorption > 2))
    body = majority(body, 2) | body & stained
    if not image.small and (glass := _dirty_glass(image, body, finer)).any():
        body = _without_debris(image, body & ~glass, certain & ~glass, opened(grey & ~glass, 4))
    return (body | _scattered_cells(image, body, pen)) & free


def _dirty_glass(image: Appearance, body: Mask, finer: Plane | None) -> Mask:
    """The parts of `body` that are far paler and smoother than its well stained section."""
    section = opened(body & (image.absorption > 2 * _PALE) & image.grain_above(_COARSE), 3)
    if not section.any():
        return section
    pale = image.absorption < np.percentile(image.absorption[section], 75) / 3.5
    glass = _film(image, body, pale, smooth=min(3, np.median(image.grain[section]) / 4))
    if finer is not None:
        # Specks on the coverslip pass for fat until the power is doubled: they are out of focus.
        detail = cv2.resize(ripple(finer), body.shape[::-1], interpolation=cv2.INTER_AREA)
        blank = pale & (detail <= min(_BLANK, np.median(detail[section]) / 5))
        glass |= pale & grown(opened(majority(blank, 2), 3), 1)
    return glass & body


def _film(image: Appearance, body: Mask, pale: Mask, smooth: float) -> Mask:
    """Glass that took some stain. Fat is as pale, but has more grain for what it absorbs."""
    level = cv2.medianBlur(image.absorption, 5).astype(np.float32)
    calm = pale & (level > 2) & (image.grain < np.clip(smooth, 0.15 * level, 0.45 * level))
    # The section lends its grain to the few pixels beside it.
    areas = Pieces(pale & grown(body & opened(majority(calm, 3), 2), 4))
    # A film goes on beyond what was taken for tissue. Cartilage and faint fat end at clear glass.
    beyond = ~grown(body, 1)
    open_ended = areas.area(beyond | _border(body)) > 0.1 * areas.area(areas.rim)
    film = areas.where(open_ended & (areas.area(beyond & (level > 2)) >= 0.6 * areas.area(beyond)))
    flecked = pale & (image.grain < np.minimum(0.4 * level, 1.5 * smooth))
    return film | flecked & grown(film, image.pixels(300))


def _grey_tissue(image: Appearance, free: Mask, stained: Mask) -> Mask:
    """Silver stains and pale IHC have no colour to go by, but are solid and grainy throughout."""
    absorption = image.absorption
    solid = (absorption > 4) & image.grain_above(_FAINT) & (image.grain > absorption // 12) & free
    solid = opened(majority(solid, 2), image.pixels(150))
    # Dirt at a slide's edge is grainy too, but has no clear glass around it, or is faint there.
    areas = Pieces(grown(solid, 5))
    around = areas.rim & ~image.grain_above(2) & (absorption < _PALE / 2)
    on_glass = areas.area(around) > 0.7 * areas.area(areas.rim)
    on_glass &= (areas.area(solid & _border(solid)) == 0) | (
        areas.fraction(absorption > _PALE) > 0.25
    )
    grainy = areas.area(solid & image.grain_above(2))
    large = grainy > np.maximum(image.pixels(600) ** 2, 0.6 * areas.area(solid))
    return solid & areas.where(large & on_glass & (areas.area(stained) < grainy / 3))


def _scattered_cells(image: Appearance, body: Mask, pen: Mask) -> Mask:
    """The spot of a sparse cytospin: a broad crowd of specks, on a slide with no section."""
    section = np.count_nonzero(body & (image.absorption > _PALE / 2))
    if image.small or section > 0.05 * body.size:
        return np.zeros_like(body)
    ground = cv2.medianBlur(image.darkest, 5)
    glass = (image.absorption < _PALE) & ~grown(pen, image.pixels(400))
    window = (image.pixels(800) | 1,) * 2
    # Noise makes as many bright specks as dark ones.
    dark, bright = (
        cv2.blur((glass & (cv2.subtract(*pair) > 4)).astype(np.float32), window)
        for pair in ((ground, image.darkest), (image.darkest, ground))
    )
    density = dark - 2 * bright
    crowds = Pieces(majority(density > max(0.025, 0.4 * np.percentile(density[::4, ::4], 95)), 6))
    spot = crowds.where(crowds.area(shrunk(crowds.mask, image.pixels(900))) > 0)
    return spot & (section < 0.05 * np.count_nonzero(spot))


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


def _without_debris(image: Appearance, body: Mask, certain: Mask, grey: Mask) -> Mask:
    """The fragments that are broad, hold `grey` tissue, or have enough that is surely stained."""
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
    broad &= fragments.area() > min(2 * _broad(image), min(body.shape) / 2) ** 2  # Not a corner.
    return fragments.where(enough | broad | (fragments.area(grey) > 0))


def _with_gaps_filled(image: Appearance, body: Mask, tinted: Mask) -> Mask:
    """Add small lumina, enclosed fluid, and the faintest stretches within pale tissue."""
    trace = majority(
        (image.absorption > 1) & (image.absorption < _PALE) & image.grain_above(_FAINT / 3), 3
    )
    body = body | trace & closed(opened(body & (image.absorption < _PALE), 2), image.pixels(800))
    gap = image.pixels(70)
    enclosed = closed(body, gap)
    holes = Pieces(~enclosed)
    filled = (holes.area() < image.pixels(200) ** 2) | (holes.fraction(tinted) > 0.5)
    return enclosed | grown(holes.where(filled & (holes.area(_border(body)) == 0)), gap)


def _border(mask: Mask) -> Mask:
    border = np.ones_like(mask)
    border[1:-1, 1:-1] = False
    return border
