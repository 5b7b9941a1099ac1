"""The patches that a slide or a region is searched with: stored, remembered or embedded."""

import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np
from cachetools import LRUCache
from numpy.typing import ArrayLike

from napari_splice.archive.queries.query import Region
from napari_splice.archive.rescans import Rescans
from napari_splice.archive.store.cases import find_case, read_identity
from napari_splice.archive.store.checksums import DamagedCaseError
from napari_splice.archive.store.collages import find_collage, read_patches
from napari_splice.archive.store.database import Connection, Database, state
from napari_splice.archive.store.inputs import (
    CollageInputs,
    corrections_for,
    read_inputs,
    read_lossy,
)
from napari_splice.archive.store.recipes import read_recipe, read_weights
from napari_splice.embedding import Patch, Recipe, embed_collage, embed_region, install_weights
from napari_splice.errors import AnnotationError
from napari_splice.patching import Corrections, as_region, bounding_box, select, survey
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide

_REMEMBERED = 8

Extent = Literal["slide", "area", "region"]
"""An area has a collage of its own, like a slide; a region is one patch."""
Outlines = tuple[tuple[tuple[float, ...], ...], ...]


@dataclass(frozen=True)
class QueryPatches:
    """A slide's patches so far, out of `total`."""

    patches: list[Patch]
    total: int
    recipe_id: int
    identity: str
    """The slide's. Its own case is looked up for each answer, as it may be indexed meanwhile."""
    extent: Extent = "slide"
    stale: bool = False
    """Whether its mask or calibration has been corrected since it was indexed."""
    lossy: bool = False
    rescans: Sequence[int] = ()
    """The cases that are the same glass slide, in another file."""
    collage_region: Sequence[ArrayLike] = ()
    """The polygons that a whole slide's collage was confined to, if any."""


class PatchSource:
    """Keeps the last few slides' patches, so that another filter or patient costs nothing."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._kept: LRUCache[Hashable, list[Patch]] = LRUCache(_REMEMBERED)
        self._lock = threading.Lock()
        self._rescans = Rescans(database)

    def of_case(self, case_id: int) -> QueryPatches:
        with self._database.reading() as connection:
            return _stored(connection, case_id)

    def of_slide(
        self, slide: Slide, region: Region | None, progress: Progress
    ) -> Iterator[QueryPatches]:
        """Growing patch by patch; at once if they are known. The archive has calibrated `slide`."""
        with self._database.reading() as connection:
            case_id = find_case(connection, slide.identity)
            stored = read_inputs(connection, slide.identity)
            inputs = CollageInputs.of(slide, stored)
            stale = case_id is not None and not inputs.give_same_collage(stored)
            known = None
            # A slide and its compressed copies are one case, but each has its own pixels.
            same_pixels = read_lossy(connection, slide.identity) == (
                slide.lossy and str(slide.lossy)
            )
            if case_id and same_pixels and not stale and region is None:
                with suppress(DamagedCaseError):
                    known = _stored(connection, case_id)
            corrections = corrections_for(connection, slide)
            recipe_id = state(connection, "recipe")
            recipe, weights = read_recipe(connection), read_weights(connection)
        place = None if region is None else _place(region, recipe, inputs.mpp)
        empty = QueryPatches(
            [],
            0,
            recipe_id,
            slide.identity,
            "region" if isinstance(place, Box) else "area" if place else "slide",
            stale,
            bool(slide.lossy),
            self._rescans.of_slide(slide),
            corrections.region if region is None else (),
        )
        key = slide.identity, slide.lossy, inputs, recipe_id, place
        with self._lock:
            patches = known.patches if known else self._kept.get(key)
        if patches is None:
            if weights is not None:
                install_weights(recipe, weights)
            patches = []
            for patch, total in _embed(slide, place, recipe, corrections, progress):
                patches.append(patch)
                if len(patches) < total:
                    yield replace(empty, patches=list(patches), total=total)
            with self._lock:
                self._kept[key] = patches
        yield replace(empty, patches=patches, total=len(patches))


def _place(region: Region, recipe: Recipe, mpp: float) -> Box | Outlines:
    """Polygons that fit in one field have no collage to speak of, and count as their box."""
    if len(region) == 4 and all(map(np.isscalar, region)):
        return Box(*map(int, cast(Box, region)))
    polygons = as_region(region)
    if not polygons:
        raise AnnotationError("The region is empty. Draw it again.")
    box = bounding_box(polygons)
    if max(box.width, box.height) * mpp <= recipe.collage.field_um:
        return box
    return tuple(tuple(map(tuple, polygon.tolist())) for polygon in polygons)


def _embed(
    slide: Slide,
    place: Box | Outlines | None,
    recipe: Recipe,
    corrections: Corrections,
    progress: Progress,
) -> Iterator[tuple[Patch, int]]:
    if isinstance(place, Box):
        yield embed_region(slide, place, recipe, progress, corrections), 1
        return
    lattice = survey(slide, recipe.collage, progress, within=place, corrections=corrections).lattice
    collage = select(lattice, recipe.collage)
    for patch in embed_collage(slide, collage, recipe, progress):
        yield patch, len(collage.fields)


def _stored(connection: Connection, case_id: int) -> QueryPatches:
    patches = read_patches(connection, find_collage(connection, case_id))
    identity = read_identity(connection, case_id)
    return QueryPatches(patches, len(patches), state(connection, "recipe"), identity)
