"""The tissue inside a click, a box or an outline, as one vector at the level of its size."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_splice.embedding.colour import slide_colour
from napari_splice.embedding.encoders.base import Floats, Rgb
from napari_splice.embedding.encoders.loading import load_encoder
from napari_splice.embedding.patches import THUMBNAIL, Patch, make_patch, tile_side
from napari_splice.embedding.places import (
    LEVELS,
    is_worth_a_view,
    prefetch,
    read_for_encoder,
    view_levels,
)
from napari_splice.embedding.recipe import Recipe
from napari_splice.embedding.tiles import in_image, spread
from napari_splice.errors import AnnotationError, NoTissueError, SlideError
from napari_splice.patching import (
    Corrections,
    as_region,
    bounding_box,
    covered_area,
    load_corrections,
    survey,
    tissue_mask,
)
from napari_splice.patching.raster import Mask, Polygon, rasterise, resample
from napari_splice.progress import Progress, silent
from napari_splice.slide import Box, Slide

Region = Box | Sequence[ArrayLike]
"""A box, or polygons as (n, 2) arrays of x, y, in level-0 pixels."""

REGION_TILES = 32
"""The most tiles that stand for a region. Each wider view has a quarter as many."""
_CLICK = 1 / 8
_STRETCH = 0.8
"""A region of this much of a tile is enlarged to fill it."""
_MASK_MPP = 4
_MASK_SIDE = 1024
_REFLECTIONS = 6


class _Outline(NamedTuple):
    box: Box
    polygons: Sequence[Polygon]

    def mask(self, box: Box, shape: Sequence[int]) -> Mask:
        """The pixels inside, in an image of `box`."""
        scale = np.divide(shape[1::-1], box[2:])
        return rasterise([(p - box[:2]) * scale for p in self.polygons], tuple(shape[:2]), 1)


class _Masks(NamedTuple):
    """What is outlined, and the tissue in that, in a coarse image of `box`."""

    box: Box
    downsample: float
    inside: Mask
    tissue: Mask

    def shares(self, boxes: NDArray[np.intp]) -> tuple[NDArray[np.floating], ...]:
        local = boxes - np.array([*self.box[:2], 0, 0], float)
        masks = self.inside, self.tissue
        return tuple(covered_area(m, self.downsample, local) / local[0, 2:].prod() for m in masks)


def frozen_region(region: Region) -> Box | tuple[tuple[tuple[float, ...], ...], ...]:
    """The region as a value that can be compared and hashed."""
    if len(region) == 4 and all(map(np.isscalar, region)):
        return Box(*map(int, cast(Box, region)))
    if not len(region):
        raise AnnotationError("The region is empty. Draw it again.")
    return tuple(tuple(map(tuple, polygon.tolist())) for polygon in as_region(region))


def embed_region(
    slide: Slide,
    box: Region,
    recipe: Recipe,
    progress: Progress = silent,
    corrections: Corrections | None = None,
) -> Patch:
    """The tissue in a box or in polygons as one patch. No pixel outside them is seen.

    A region under 16 µm is a click, and grows to one tile. Of a large one, `REGION_TILES` tiles are
    taken, spread over its tissue, so a lobe takes little longer than a field.
    """
    side = tile_side(slide)
    outline = _outline(slide, box, round(side))
    encoder = load_encoder(recipe, progress)
    pulse = partial(progress, "Describing the region", 0, 0)
    masks, thumbnail = _look_over(slide, outline, round(2 * side), progress)
    if not masks.tissue.any() and (corrections := corrections or load_corrections(slide)).digest:
        tissue = survey(slide, recipe.collage, progress, corrections=corrections).tissue
        place = masks.inside.shape, masks.downsample, masks.box[:2]
        painted = resample(tissue.analysed, tissue.downsample, *place)
        masks = masks._replace(tissue=painted & masks.inside)
    if not masks.tissue.any():
        raise NoTissueError(f"That region of {slide.name} holds no tissue. Choose another.")
    if recipe.colour == "normalised":
        slide_colour(slide, progress)
    level = level_for(math.sqrt(masks.tissue.sum()) * masks.downsample / side)

    def view(level: int) -> tuple[list[Box], Floats]:
        pictures = {}
        tiles = _tiles(slide, outline.box, masks, side, level)
        prefetch(slide, tiles, recipe, level)
        for tile in tiles:
            pulse()
            picture = read_for_encoder(slide, tile, recipe, level)
            if not slide.is_damaged(tile):
                pictures[tile] = _mirrored_outwards(picture, outline.mask(tile, picture.shape))
        return list(pictures), encoder.encode_tiles(list(pictures.values()), pulse)

    (tiles, rows), *wider = (view(n) for n in view_levels(recipe) if n <= level)
    if not tiles:
        raise SlideError(f"That region of {slide.name} is damaged. Choose another.")
    vector = np.mean([part.mean(axis=0) for kept, part in [(tiles, rows), *wider] if kept], axis=0)
    return replace(make_patch(outline.box, 1, vector, tiles, rows, thumbnail, recipe), level=level)


def level_for(tiles_across: float) -> int:
    """The level whose places are nearest in size to a square that is so many tiles wide."""
    return min(LEVELS - 1, round(math.log2(max(1, tiles_across))))


def _outline(slide: Slide, region: Region, side: int) -> _Outline:
    frozen = frozen_region(region)
    polygons = () if isinstance(frozen, Box) else as_region(frozen)
    asked = frozen if isinstance(frozen, Box) else bounding_box(polygons)
    box = _on_slide(slide, asked, side)
    if polygons and min(asked[2:]) >= _CLICK * side:
        return _Outline(box, polygons)
    return _Outline(box, [np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float) * box[2:] + box[:2]])


def _on_slide(slide: Slide, box: Box, side: int) -> Box:
    if min(box.width, box.height) < 0:
        raise SlideError("A region's width and height cannot be negative.")
    asked = Box(box.x, box.y, max(1, box.width), max(1, box.height))
    inside = asked.intersection(Box(0, 0, *slide.size))
    if inside is None:
        width, height = slide.size
        raise SlideError(f"That region lies outside {slide.name}, which is {width} × {height} px.")
    spans = [
        _span(start, length, side if length < _CLICK * side else length, limit)
        for start, length, limit in zip(inside[:2], inside[2:], slide.size, strict=True)
    ]
    (x, width), (y, height) = spans
    return Box(x, y, width, height)


def _span(start: int, length: int, wanted: int, limit: int) -> tuple[int, int]:
    """The start and length of a span of the `wanted` length about the same middle, on the slide."""
    wanted = min(wanted, limit)
    return max(0, min(start - (wanted - length) // 2, limit - wanted)), wanted


def _look_over(
    slide: Slide, outline: _Outline, margin: int, progress: Progress
) -> tuple[_Masks, Rgb]:
    """The masks, whose tissue is judged with its surroundings, and a view of the outline's box."""
    around = outline.box.grown(margin, Box(0, 0, *slide.size))
    slide_mpp = slide.require_analysable()
    mpp = max(_MASK_MPP, slide_mpp * max(around[2:]) / _MASK_SIDE)
    if mpp > _MASK_MPP:
        slide.prepare(progress)
    image = slide.read(*around, mpp=mpp)
    inside = outline.mask(around, image.shape)
    masks = _Masks(around, mpp / slide_mpp, inside, inside & tissue_mask(image, mpp))
    if (downsample := max(outline.box[2:]) / THUMBNAIL) < masks.downsample:
        return masks, slide.read(*outline.box, downsample=max(1, downsample))
    x, y, width, height = in_image(outline.box, around, image.shape)
    return masks, image[y : y + height, x : x + width]


def _tiles(slide: Slide, box: Box, masks: _Masks, side: float, level: int) -> list[Box]:
    """Overlapping tiles of a level that lie best inside the outline, and on its tissue."""
    wide, axes = round(side * 2**level), []
    for start, length, limit in zip(box[:2], box[2:], slide.size, strict=True):
        if length < _STRETCH * wide:
            start, length = _span(start, length, wide, limit)
        extent = min(wide, length)
        count = 1 + round(2 * (length - extent) / wide + 0.3)
        axes.append((start + np.linspace(0, length - extent, count).round().astype(int), extent))
    (columns, width), (rows, height) = axes
    x, y = (corners.ravel() for corners in np.meshgrid(columns, rows))
    boxes = np.stack(np.broadcast_arrays(x, y, width, height), axis=1)
    inside, filled = masks.shares(boxes)
    if level:
        kept = (inside >= 0.7) & is_worth_a_view(filled, boxes, wide)
    else:
        kept = filled >= 0.5 * filled.max()
        kept &= inside >= 0.8 * inside[kept].max()
    chosen = np.flatnonzero(kept)
    chosen = chosen[np.sort(spread(len(chosen))[: REGION_TILES // (4 if level else 1)])]
    return [Box(*row) for row in boxes[chosen].tolist()]


def _mirrored_outwards(picture: Rgb, inside: Mask) -> Rgb:
    """The picture with what is inside mirrored over the rest, as a blank would read as glass."""
    if inside.all() or not inside.any():
        return picture
    from scipy.ndimage import distance_transform_edt

    nearest = distance_transform_edt(~inside, return_distances=False, return_indices=True)
    at, last = np.indices(inside.shape), np.array(inside.shape)[:, None, None] - 1
    for _ in range(_REFLECTIONS):
        at = (2 * nearest[:, *at] - at).clip(0, last)
    return picture[*nearest[:, *at]]
