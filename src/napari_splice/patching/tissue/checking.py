"""A second look, at a higher power, at the squares that the overview leaves in doubt.

From afar, dirt passes for fat and a pale crumb for dirt. Only a few squares can be read, so the
most doubtful go first, and then the neighbours of those that were wrong.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, zip_longest

import cv2
import numpy as np

from napari_splice.patching.raster import Floats, Mask, Rgb
from napari_splice.patching.tissue import network
from napari_splice.patching.tissue.appearance import greatest, least
from napari_splice.patching.tissue.detection import SMALL_IMAGE_UM, Tissue
from napari_splice.patching.tissue.morphology import Pieces, grown
from napari_splice.slide import Box, Slide
from napari_splice.threads import for_each

MOST_SQUARES = 120
_FIRST_SQUARES = 48
_FURTHER_SQUARES = 24
# Fractions of a square.
_ENOUGH = 0.2
_TRACE = 0.06

Place = tuple[int, int]


def checked(
    slide: Slide,
    mpp: float,
    overview: Rgb,
    downsample: float,
    tissue: Tissue,
    pulse: Callable[[], None],
) -> Tissue:
    """`tissue`, which was found in `overview`, mended where a closer look disagrees."""
    power = network.downsample_for(mpp)
    if power < 1 or max(slide.size) * mpp <= SMALL_IMAGE_UM:
        return tissue
    squares = _Squares(tissue, overview, downsample, mpp)

    def look(place: Place) -> None:
        light = network.read_light(slide, squares.box(place), power, tissue.glass)
        squares.seen[place] = network.classify(light[None])[0]

    places = squares.doubtful()[:_FIRST_SQUARES]
    while places:
        pulse()
        slide.prefetch(map(squares.box, places), power)
        for_each(look, places)
        allowed = min(_FURTHER_SQUARES, MOST_SQUARES - len(squares.seen))
        places = squares.doubtful(near=squares.mend())[:allowed]
    mask = squares.without_remnants()
    return replace(tissue, mask=mask, dropped=tissue.dropped & ~mask)


class _Squares:
    """A grid over the tissue's mask. Its arrays have a number for each square."""

    def __init__(self, tissue: Tissue, overview: Rgb, downsample: float, mpp: float) -> None:
        self.seen: dict[Place, Floats] = {}
        self._tissue, self._mask = tissue, tissue.mask.copy()
        self._side = round(network.SQUARE_UM / mpp / tissue.downsample)
        # The mask's pixels are whole numbers of the overview's.
        step = round(tissue.downsample / downsample)
        absorbed = [
            cv2.subtract(np.full_like(plane, level), plane)
            for plane, level in zip(cv2.split(overview), tissue.glass, strict=True)
        ]
        deepest = greatest(absorbed)
        detail = cv2.blur(cv2.absdiff(deepest, cv2.blur(deepest, (3, 3))), (3, 3)) >= 2
        self._detail, self._firm = (
            _means(plane, step) > 0.4 for plane in (detail, detail & (deepest > 28))
        )
        self._tinted = _means(deepest - least(absorbed) > 6, step) > 0.5
        self._deep = _means(deepest > 60, step) > 0.5
        self._clean = self._share(tissue.spoiled) == 0

    def box(self, place: Place) -> Box:
        side = self._side * self._tissue.downsample
        return Box(*(round(n * side) for n in (place[1], place[0], 1, 1)))

    def doubtful(self, near: Mask | None = None) -> list[Place]:
        """Unseen squares that may be wrongly kept or dropped, in turn; the likeliest first."""
        cover, detail = self._share(self._mask), self._share(self._detail & self._mask)
        missed = self._share(self._detail & ~grown(self._mask, 1))
        unseen = self._clean & (True if near is None else near)
        for place in self.seen:
            unseen[place] = False
        # However little of a square a crumb fills, it is given a field.
        crumb = self._share(self._crumbs()) > 0.02
        weak = (cover >= _ENOUGH) & (self._share(self._firm & self._mask) < _TRACE) | crumb
        # Dirt lies beside a section, and fat mostly within it.
        exposed = 1 - cv2.blur(cover, (3, 3))
        short = (missed >= _TRACE) & (cover + missed >= 0.6 * _ENOUGH)
        if (near is not None and self._is_cytology()) or not self._mask.any():
            short = missed > 0
        wrongly_kept = _ranked(unseen & weak, exposed - detail)
        wrongly_dropped = _ranked(unseen & short & (cover < 0.25) & ~weak, cover + 2 * missed)
        return [place for place in chain(*zip_longest(wrongly_kept, wrongly_dropped)) if place]

    def mend(self) -> Mask:
        """Follow what has been seen. Gives the squares around those that changed."""
        before, cytology = self._mask.copy(), self._is_cytology()
        spared = self._smooth_tissue()
        for (row, column), classes in self.seen.items():
            at = np.s_[
                row * self._side : (row + 1) * self._side,
                column * self._side : (column + 1) * self._side,
            ]
            mask = self._mask[at]
            tissue, cells = (
                cv2.resize(classes[kind], (self._side,) * 2)[: len(mask), : mask.shape[1]]
                for kind in (network.TISSUE, network.CELLS)
            )
            if cytology and (tissue + cells).mean() > 0.5:
                mask[:] = True
            elif (tissue > 0.7).mean() >= 0.6 * _ENOUGH:
                mask |= tissue > 0.5
            elif (tissue > 0.3).mean() < _TRACE and cells.mean() < (0.1 if cytology else 0.5):
                mask &= (tissue > 0.3) | spared[at]
        changed = self._share(self._mask ^ before) > _TRACE
        return grown(changed, 1)

    def without_remnants(self) -> Mask:
        """Of an area that proved to be dirt, what is left in the squares around is dirt too."""
        cut = grown(self._tissue.mask & ~self._mask, 1)
        seen = np.zeros_like(self._clean)
        for place in self.seen:
            seen[place] = True
        confirmed = seen.repeat(self._side, 0).repeat(self._side, 1)[: len(cut), : cut.shape[1]]
        crumbs = Pieces(self._crumbs())
        unproven = crumbs.fraction(confirmed | self._firm) < 0.3
        unproven |= crumbs.area() < _TRACE * self._side**2
        return self._mask & ~crumbs.where(unproven & (crumbs.area(cut) > 0))

    def _crumbs(self) -> Mask:
        pieces = Pieces(self._mask)
        return pieces.where(pieces.area() < self._side**2)

    def _smooth_tissue(self) -> Mask:
        """What is stained and may show no cells: colloid, mucin, a section that is out of focus."""
        blank = all(classes[network.GLASS].mean() > 1 - _ENOUGH for classes in self.seen.values())
        if blank and np.count_nonzero(self._firm & self._mask) < self._side**2:
            return self._tinted  # Nothing on the slide is sharp.
        return self._tinted & (self._enclosed() | self._deep & ~self._crumbs())

    def _enclosed(self) -> Mask:
        """What has well stained tissue all round it."""
        gaps = Pieces(np.pad(~grown(self._firm & self._tissue.mask, 2), 1, constant_values=True))
        corner = np.zeros_like(gaps.mask)
        corner[0, 0] = True
        return ~gaps.where(gaps.area(corner) > 0)[1:-1, 1:-1]

    def _is_cytology(self) -> bool:
        """Beside a section, scattered cells are only what floated off it."""
        shares = np.array([classes.mean(axis=(1, 2)) for classes in self.seen.values()])
        if not len(shares):
            return False
        solid = (self._share(self._firm & self._mask) > 0.5).sum()
        return (shares[:, network.CELLS] > 0.5).sum() > 4 + 2 * (
            solid + (shares[:, network.TISSUE] > _ENOUGH).sum()
        )

    def _share(self, mask: Mask) -> Floats:
        return _means(mask, self._side)


def _means(mask: Mask, side: int) -> Floats:
    """Over squares of `side` pixels, counted from the origin."""
    whole = np.pad(mask, [(0, -length % side) for length in mask.shape]).view(np.uint8) * np.uint8(
        255
    )
    means = cv2.resize(whole, None, fx=1 / side, fy=1 / side, interpolation=cv2.INTER_AREA)
    return means / np.float32(255)


def _ranked(chosen: Mask, priority: Floats) -> list[Place]:
    order = np.argsort(-priority[chosen], kind="stable")
    return [(row, column) for row, column in np.argwhere(chosen)[order].tolist()]
