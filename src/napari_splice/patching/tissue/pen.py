"""Finding pen, which lies on the coverslip: out of focus, it darkens and adds no detail.

Stain, pigment and blood lie in the section, so the more they absorb, the more detail they show.
That, not colour, tells red pen from blood and black pen from melanin. Colour only decides how
much evidence is asked for.
"""

from functools import cached_property

import cv2
import numpy as np

from napari_splice.patching.raster import Mask
from napari_splice.patching.tissue.appearance import Appearance, Plane, greatest, ripple
from napari_splice.patching.tissue.morphology import Pieces, closed, grown, majority, opened, shrunk

NARROWEST_UM = 150
"""Anything thinner is left alone, as the ink on a margin must be."""
WIDEST_UM = 2400
SHORTEST_STROKE_UM = 2000
FLAT = 0.06
"""Detail, for each level absorbed, that only the smoothest tissue falls below."""

# Levels of absorption, out of 255.
_GLASS = 10
_VISIBLE = 40
_STEP = 25
_STRONG = 190
_OPAQUE = 215


def find_pen(image: Appearance) -> Mask:
    """Strokes and dots of any colour, with a margin for their blur."""
    visible = image.absorption > _VISIBLE
    if not visible.any():
        return visible
    finder = _InkFinder(image, visible)
    pen = finder.coloured_ink()
    pen |= finder.flat_ink(beside=pen)
    pen |= finder.dry_ink(pen)
    if not pen.any():
        return pen
    pen |= finder.thin_ink(pen)
    return grown(finder.with_blends(pen), finder.radius)


def edge_shadow(image: Appearance, pen: Mask) -> Mask:
    """What passed for pen, but is the slide's edge darkening the rim of the scan."""
    rim = np.ones_like(pen)
    width = image.pixels(600)
    rim[width:-width, width:-width] = False
    pieces = Pieces(pen)
    grey = pieces.fraction(image.chroma < 0.3 * image.absorption + 10) > 0.7
    # Black pen is opaque in places, and a shadow is not.
    faint = pieces.fraction(image.absorption > _STRONG) < 0.05
    return pieces.where((pieces.fraction(rim) > 0.9) & grey & faint)


class _InkFinder:
    """What speaks for pen in each pixel, and the kinds of ink that it adds up to."""

    def __init__(self, image: Appearance, visible: Mask) -> None:
        self.image = image
        self.visible = visible
        self.radius = max(1, image.pixels(NARROWEST_UM / 2))
        self.detail = _detail(image)
        broad = [_broad(plane, image.pixels(WIDEST_UM)) for plane in image.absorbed]
        lifts = [cv2.subtract(*pair) for pair in zip(image.absorbed, broad, strict=True)]
        self.raised = visible & (greatest(lifts) > _STEP)
        """What absorbs more than its surroundings, and is no wider than a stroke."""
        self.beneath = greatest(broad)
        """The absorption of what a stroke would be lying on."""
        # A blurred scan has little detail anywhere, so ink is measured against its own tissue.
        sample = self.detail[::3, ::3][(visible & ~image.ink_hue)[::3, ::3]]
        self.usual_detail = float(np.percentile(sample, 70)) if len(sample) else 0
        red, green, blue = (plane[visible] for plane in image.absorbed)
        self._colours = (red >> 4).astype(np.intp) << 8 | green & 0xF0 | blue >> 4
        self._colour_counts = np.bincount(self._colours)

    def coloured_ink(self) -> Mask:
        """Pieces in a hue that routine stains lack. A flat part tells them from special stains."""
        inky = self.visible & self.image.ink_hue
        if not inky.any():
            return inky
        pieces = Pieces(closed(inky & ~self._special_stain(), 1))
        wide = opened(pieces.mask, self.radius)
        flat = wide & (self.raised & (self.detail < 1.5 * FLAT) | (self.detail < FLAT / 3))
        smooth = wide & self.raised & (self.detail < 3 * FLAT)
        stroke = self._long(pieces) & self._outlined(pieces) & (pieces.fraction(smooth) > 0.3)
        return pieces.where(stroke | (pieces.fraction(flat) > 0.1))

    def flat_ink(self, beside: Mask) -> Mask:
        """Ink of any hue that is flatter than tissue gets, with a pen's outline and shape."""
        absorption = self.image.absorption
        limit = min(FLAT, 0.4 * self.usual_detail)
        # In these colours, flat is ink even where the tissue is no sharper.
        stark = (absorption > _STRONG) | self.visible & (self.image.chroma < absorption // 8)
        stark &= self.detail < FLAT / 3
        flattest = stark | (self.detail < limit / 2)
        only_strokes = not (self.beneath > _VISIBLE).any()
        flat = stark | (self.detail < max(limit, FLAT / 3 if only_strokes else 0))
        pieces = self._pieces(stark | self.raised & (flattest | self._mostly(flat, 0.4)))
        if not pieces.mask.any():
            return pieces.mask
        stroke = self._long(pieces) & (pieces.fraction(flat) > 0.4)
        # Colloid and a vessel full of blood are flat and round too, but not opaque or on glass.
        unlike_fluid = pieces.fraction((absorption > _OPAQUE) | (self.beneath < _GLASS)) > 0.3
        dot = unlike_fluid & (pieces.fraction(flattest) > 0.4)
        continues = pieces.fraction(grown(beside, 2)) > 0.1
        return pieces.where(self._outlined(pieces) & (stroke | dot | continues))

    def dry_ink(self, pen: Mask) -> Mask:
        """What a dry pen leaves on glass: streaks, all along the stroke and with no grain."""
        image = self.image
        marks = Pieces(closed((image.absorption > _GLASS) & ~grown(pen, self.radius), 1))
        streaks = opened(_alignment(image.darkest) > 0.7, image.pixels(100)) & marks.mask
        long = marks.area() > image.pixels(SHORTEST_STROKE_UM) * image.pixels(NARROWEST_UM)
        return marks.where(long & (marks.fraction(streaks) > 0.5))

    def thin_ink(self, pen: Mask) -> Mask:
        """Where tissue shows through a pen found elsewhere, which then only dims the detail.

        Alone, such a stroke cannot be told from a vessel or a band of lymphocytes.
        """
        dimmed = self._mostly(self.detail < 0.6 * self.usual_detail, 0.6)
        pieces = self._pieces(pen | self.raised & dimmed & (self.beneath > _GLASS))
        strokes = self._outlined(pieces) & self._long(pieces)
        continued = pieces.where(strokes & (pieces.fraction(pen) > 0.2))
        same_ink = pieces.fraction(self._mostly(continued, 0.3)) > 0.7
        return continued | pieces.where(strokes & same_ink)

    def with_blends(self, pen: Mask) -> Mask:
        """Add where thin ink and tissue mix: colours that the slide shows only beside pen."""
        near = grown(pen, self.image.pixels(300))
        dull = self.image.chroma < self.image.absorption // 2
        blends = self.raised & self._mostly(near, 0.8)
        blends &= (self.detail < 1.5 * FLAT) | dull & (self.detail < 3 * FLAT)
        pieces = Pieces(pen | opened(closed(blends, 1), 1))
        return pieces.where(pieces.area(pen) > 0) & grown(near, self.image.pixels(700))

    def _special_stain(self) -> Mask:
        """Colours that are nearly always full of detail, or that fill a broad area with some."""
        textured = majority(self.image.ink_hue & (self.detail > FLAT / 3), 3)
        pieces = Pieces(textured)
        broad = pieces.where(pieces.area(shrunk(textured, self.image.pixels(600))) > 0)
        return self._mostly(broad, 0.3) | self._mostly(self.detail > 4 * FLAT, 0.7)

    def _pieces(self, ink: Mask) -> Pieces:
        return Pieces(opened(closed(ink, 1), self.radius))

    def _outlined(self, pieces: Pieces) -> Mask:
        return pieces.area(pieces.rim & self._steps) > 0.7 * pieces.area(pieces.rim)

    @cached_property
    def _steps(self) -> Mask:
        """Where colour changes abruptly."""
        window = np.ones((5, 5), np.uint8)
        planes = self.image.absorbed
        return greatest(cv2.morphologyEx(p, cv2.MORPH_GRADIENT, window) for p in planes) > _STEP

    def _long(self, pieces: Pieces) -> Mask:
        width = pieces.width()
        return pieces.area() > width * np.maximum(4 * width, self.image.pixels(SHORTEST_STROKE_UM))

    def _mostly(self, mask: Mask, fraction: float) -> Mask:
        """The pixels of each colour of which more than `fraction` lies in `mask`.

        Pooling over a colour steadies noisy evidence and keeps outlines sharp.
        """
        counts = self._colour_counts
        inside = np.bincount(self._colours[mask[self.visible]], minlength=len(counts))
        result = np.zeros_like(mask)
        result[self.visible] = (inside > fraction * counts).take(self._colours)
        return result


def _detail(image: Appearance) -> Plane:
    """The finest ripple in the most absorbed channel, for each level that is absorbed."""
    typical = cv2.boxFilter(ripple(image.darkest), cv2.CV_32F, (3, 3))
    return typical / np.maximum(image.absorption, 1)


def _alignment(plane: Plane) -> Plane:
    """1 where all the edges near a pixel run the same way, and near 0 where they run every way."""
    across, down = (d.astype(np.float32) for d in cv2.spatialGradient(plane))
    # Every edge counts alike, so that one outline does not outweigh the grain beside it.
    strength = across**2 + down**2 + 20
    doubled_angle = (across**2 - down**2) / strength, 2 * across * down / strength
    return cv2.magnitude(*(cv2.blur(part, (9, 9)) for part in doubled_angle))


def _broad(plane: Plane, width: int) -> Plane:
    """The plane without whatever is narrower than `width`."""
    window = np.ones((width // 4 | 1,) * 2, np.uint8)
    small = cv2.medianBlur(plane[::4, ::4], 5)
    return cv2.resize(cv2.morphologyEx(small, cv2.MORPH_OPEN, window), plane.shape[::-1])
