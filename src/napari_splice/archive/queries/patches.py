"""The patches that a slide or a region is searched with: stored, remembered or embedded."""

import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from cachetools import LRUCache
from numpy.typing import ArrayLike

from napari_splice.archive.queries.query import MAX_EXAMPLES, Example, Query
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
from napari_splice.archive.store.places import holds_whole_slides
from napari_splice.archive.store.recipes import read_recipe, read_weights
from napari_splice.embedding import (
    Patch,
    Recipe,
    embed_collage,
    embed_region,
    install_weights,
    load_encoder,
    tile_side,
)
from napari_splice.embedding.regions import Region, frozen_region
from napari_splice.errors import ModelError
from napari_splice.patching import select, survey
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide

_REMEMBERED_PATCHES = 4 * MAX_EXAMPLES
_PHOTOGRAPH_TILES = 12
"""The longest side of an image that is searched for as a region, if the archive's are larger."""


@dataclass(frozen=True)
class QueryPatches:
    """A slide's patches so far, out of `total`."""

    patches: list[Patch]
    total: int
    recipe_id: int
    identity: str
    """The slide's. Its own case is looked up for each answer, as it may be indexed meanwhile."""
    is_region: bool = False
    stale: bool = False
    """Whether its mask or calibration has been corrected since it was indexed."""
    lossy: bool = False
    rescans: Sequence[int] = ()
    """The cases that are the same glass slide, in another file."""
    collage_region: Sequence[ArrayLike] = ()
    """The polygons that a whole slide's collage was confined to, if any."""
    examples: Mapping[Example, Patch] = field(default_factory=dict)
    """Those that lie on this slide."""


class PatchSource:
    """Keeps the last few slides' patches, so that another filter or patient costs nothing."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._kept: LRUCache[Hashable, list[Patch]] = LRUCache(
            _REMEMBERED_PATCHES, lambda patches: min(len(patches), MAX_EXAMPLES)
        )
        self._lock = threading.Lock()
        self._rescans = Rescans(database)

    def of_case(self, case_id: int) -> QueryPatches:
        with self._database.reading() as connection:
            return _stored(connection, case_id)

    def of_slide(self, slide: Slide, query: Query, progress: Progress) -> Iterator[QueryPatches]:
        """Growing patch by patch; at once if they are known. The archive has calibrated `slide`."""
        region = query.region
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
            recipe_id, recipe = state(connection, "recipe"), read_recipe(connection)
            collage_region = corrections.region if region is None else ()
            if not case_id and region is None and _is_photograph(connection, slide, query):
                region = frozen_region(corrections.region or Box(0, 0, *slide.size))
        key = slide.identity, slide.lossy, inputs, recipe_id

        def embedded(region: Region) -> Patch:
            if not (patches := self._recall((key, region))):
                self.load_encoder(recipe, progress)
                patches = [embed_region(slide, region, recipe, progress, corrections)]
                self._remember((key, region), patches)
            return patches[0]

        empty = QueryPatches(
            [],
            0,
            recipe_id,
            slide.identity,
            region is not None,
            stale,
            bool(slide.lossy),
            self._rescans.of_slide(slide),
            collage_region,
            {e: embedded(e.region) for e in query.examples if e.case_id is None and e.region},
        )
        patches = [embedded(region)] if region else known.patches if known else self._recall(key)
        if not patches:
            self.load_encoder(recipe, progress)
            lattice = survey(slide, recipe.collage, progress, corrections=corrections).lattice
            collage, patches = select(lattice, recipe.collage), []
            for patch in embed_collage(slide, collage, recipe, progress):
                patches.append(patch)
                if len(patches) < len(collage.fields):
                    yield replace(empty, patches=list(patches), total=len(collage.fields))
            self._remember(key, patches)
        yield replace(empty, patches=patches, total=len(patches))

    def load_encoder(self, recipe: Recipe, progress: Progress) -> None:
        """From the archive's own copy only if this computer has none."""
        try:
            load_encoder(recipe, progress)
        except ModelError:
            with self._database.reading() as connection:
                weights = read_weights(connection)
            if weights is None:
                raise
            install_weights(recipe, weights)

    def _recall(self, key: Hashable) -> list[Patch] | None:
        with self._lock:
            return self._kept.get(key)

    def _remember(self, key: Hashable, patches: list[Patch]) -> None:
        with self._lock:
            self._kept[key] = patches


def _is_photograph(connection: Connection, slide: Slide, query: Query) -> bool:
    """A lone field would be lost beside whole slides' collages, but can be found in their tiles."""
    return (
        query.ranking == "refined"
        and max(slide.size) <= _PHOTOGRAPH_TILES * tile_side(slide)
        and holds_whole_slides(connection, 2 * _PHOTOGRAPH_TILES)
    )


def _stored(connection: Connection, case_id: int) -> QueryPatches:
    patches = read_patches(connection, find_collage(connection, case_id))
    identity = read_identity(connection, case_id)
    return QueryPatches(patches, len(patches), state(connection, "recipe"), identity)
