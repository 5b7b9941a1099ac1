"""Patches of a slide as vectors and barcodes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from napari_splice.embedding.colour import slide_colour
from napari_splice.embedding.encoders.base import Floats, Pulse, Rgb
from napari_splice.embedding.encoders.early_token import without_orientation, without_texture
from napari_splice.embedding.encoders.loading import load_encoder
from napari_splice.embedding.recipe import Recipe
from napari_splice.embedding.tiles import (
    FIELD_LEVEL,
    TILE_UM,
    cover,
    in_image,
    surrounding,
    with_tissue,
)
from napari_splice.embedding.vectors import minmax_barcodes
from napari_splice.errors import SlideError
from napari_splice.patching import Collage
from napari_splice.progress import Progress, silent
from napari_splice.slide import Box, Slide

THUMBNAIL = 160
_FETCHED_AHEAD = 16


@dataclass(frozen=True, eq=False)
class Patch:
    """An embedded field or region. Boxes are in level-0 pixels; tiles hold tissue."""

    box: Box
    share: float
    """The fraction of the slide's tissue that it stands for."""
    vector: NDArray[np.float16]
    barcode: NDArray[np.uint8]
    tile_boxes: list[Box]
    tile_vectors: NDArray[np.float16]
    thumbnail: Rgb
    level: int = FIELD_LEVEL
    """The level of the places that it is compared with."""


def tile_side(slide: Slide) -> float:
    """The side of a tile in the slide's level-0 pixels."""
    return TILE_UM / slide.require_analysable()


def embed_collage(
    slide: Slide, collage: Collage, recipe: Recipe, progress: Progress = silent
) -> Iterator[Patch]:
    """The collage's patches, largest share first. One that is wholly damaged is left out."""
    side, boxes = tile_side(slide), collage.boxes
    load_encoder(recipe, progress)
    grids = [cover(box, side) for box in boxes]
    coverage = collage.lattice.tissue.coverage([tile for grid in grids for tile in grid])
    coverages = np.split(coverage, np.cumsum([len(grid) for grid in grids]))
    found, order = False, np.argsort(-collage.shares, kind="stable")
    for done, index in enumerate(order):
        if done % _FETCHED_AHEAD == 0:
            ahead = [boxes[n] for n in order[done : done + 2 * _FETCHED_AHEAD]]
            slide.prefetch(ahead, recipe.mpp / slide.require_analysable())
        pulse = partial(progress, "Describing the patches", done, len(boxes))
        pulse()
        tiles = with_tissue(grids[index], coverages[index])
        if patch := _embed(slide, boxes[index], tiles, collage.shares[index], recipe, pulse):
            found = True
            yield patch
    if not found:
        raise SlideError(f"Every patch of {slide.name} is damaged. Copy or scan it again.")
    progress("Describing the patches", len(boxes), len(boxes))


def embed_tiles(
    slide: Slide, tiles: Sequence[Box], recipe: Recipe, pulse: Pulse, field: Box | None = None
) -> tuple[list[Box], Floats]:
    """Those of the scattered tiles that are undamaged, and their vectors.

    With the `field` that they lie in, they are seen at the lower powers too, as a collage's are.
    """
    kept, features = _scattered_features(slide, field, tiles, recipe, pulse)
    return kept, without_orientation(features, recipe.network) if kept else features


def embed_image(
    slide: Slide, image: Rgb, box: Box, tiles: list[Box], share: float, recipe: Recipe, pulse: Pulse
) -> Patch:
    """A patch from a picture of the slide's `box`, as scanned, at the recipe's resolution."""
    encoder, seen = load_encoder(recipe), _in_recipes_colour(slide, image, recipe, pulse)
    places = [in_image(tile, box, image.shape) for tile in tiles]
    vector, features = encoder.encode_patch(seen, places, pulse)

    def encode_wider(wider: Sequence[Box], power: int) -> tuple[list[Box], Floats]:
        kept = [tile for tile in wider if not slide.is_damaged(tile)]
        parts = [in_image(tile, box, image.shape) for tile in kept]
        return kept, encoder.encode_tiles([seen[y : y + h, x : x + w] for x, y, w, h in parts])

    if recipe.lower_powers:
        features = _with_lower_powers(slide, box, tiles, features, recipe, encode_wider)
        vector = features.mean(axis=0)
    return make_patch(box, share, vector, tiles, features, image, recipe)


def _embed(
    slide: Slide, box: Box, tiles: list[Box], share: float, recipe: Recipe, pulse: Pulse
) -> Patch | None:
    image = slide.read(*box, mpp=recipe.mpp)
    tiles = [tile for tile in tiles if not slide.is_damaged(tile)]
    return embed_image(slide, image, box, tiles, share, recipe, pulse) if tiles else None


def _scattered_features(
    slide: Slide, box: Box | None, tiles: Sequence[Box], recipe: Recipe, pulse: Pulse
) -> tuple[list[Box], Floats]:
    encode = partial(_read_and_encode, slide, recipe, pulse)
    kept, features = encode(tiles)
    if kept and box:
        features = _with_lower_powers(slide, box, kept, features, recipe, encode)
    return kept, features


def _read_and_encode(
    slide: Slide, recipe: Recipe, pulse: Pulse, tiles: Sequence[Box], power: int = 1
) -> tuple[list[Box], Floats]:
    images = {}
    for tile in tiles:
        pulse()
        image = slide.read(*tile, mpp=recipe.mpp * power)
        if not slide.is_damaged(tile):
            images[tile] = _in_recipes_colour(slide, image, recipe, pulse)
    return list(images), load_encoder(recipe).encode_tiles(list(images.values()), pulse)


def _with_lower_powers(
    slide: Slide,
    box: Box,
    tiles: list[Box],
    features: Floats,
    recipe: Recipe,
    encode: Callable[[Sequence[Box], int], tuple[list[Box], Floats]],
) -> Floats:
    """Each tile's features averaged with those of the wider tiles of `box` that it lies in."""
    sums, counts = features.copy(), np.ones((len(tiles), 1), np.float32)
    for power in recipe.lower_powers:
        around = surrounding(tiles, box, power * tile_side(slide))
        wider = dict(zip(*encode(sorted(set(around)), power), strict=True))
        for row, tile in enumerate(around):
            if tile in wider:
                sums[row] += wider[tile]
                counts[row] += 1
    return sums / counts


def _in_recipes_colour(slide: Slide, image: Rgb, recipe: Recipe, pulse: Pulse) -> Rgb:
    if recipe.colour == "as scanned":
        return image
    return slide_colour(slide, lambda *_: pulse()).apply(image)


def make_patch(
    box: Box,
    share: float,
    vector: Floats,
    tiles: list[Box],
    tile_vectors: Floats,
    image: Rgb,
    recipe: Recipe,
) -> Patch:
    thumbnail = Image.fromarray(image)
    thumbnail.thumbnail((THUMBNAIL, THUMBNAIL))
    return Patch(
        box,
        float(share),
        without_orientation(vector, recipe.network).astype(np.float16),
        minmax_barcodes(without_texture(vector[None], recipe.network))[0],
        tiles,
        without_orientation(tile_vectors, recipe.network).astype(np.float16),
        np.asarray(thumbnail),
    )
