"""A search: from a slide or region to its patches, and from those to a result."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from napari_splice.archive.basis import Basis, current_basis, read_basis
from napari_splice.archive.cases import find_case
from napari_splice.archive.collages import read_patches
from napari_splice.archive.database import Connection, Database, read_recipe, read_weights, state
from napari_splice.archive.fidelity import mark_of, read_mark
from napari_splice.archive.records import Case
from napari_splice.embedding import Patch, Recipe, embed_collage, embed_region, install_weights
from napari_splice.errors import AnnotationError, ArchiveError
from napari_splice.patching import bounding_box, select, survey
from napari_splice.patching.corrections import as_region
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide, open_slide
from napari_splice.slide.readers.source import Lossy

_REMEMBERED_QUERIES = 8

Region = Box | Sequence[ArrayLike]
"""A box, or polygons as (n, 2) arrays of x, y, in level-0 pixels."""
Part = Literal["slide", "area", "region"]
Outlines = tuple[tuple[tuple[float, ...], ...], ...]


@dataclass(frozen=True)
class Query:
    """A slide's patches so far, out of `total`."""

    patches: list[Patch]
    total: int
    recipe_id: int
    identity: str
    """The slide's. Its own case is looked up for each answer, as it may be indexed meanwhile."""
    part: Part = "slide"
    """An area has a collage of its own, like a slide; a region is one patch."""
    stale: bool = False
    """Whether its mask or calibration has been corrected since it was indexed."""
    lossy: bool = False


class _Key(NamedTuple):
    identity: str
    lossy: Lossy | None
    basis: Basis
    recipe_id: int
    place: Box | Outlines | None


class Queries:
    """Makes queries, and keeps the last few so that another filter or patient costs nothing."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._kept: OrderedDict[_Key, list[Patch]] = OrderedDict()
        self._lock = threading.Lock()

    def of_case(self, case: Case) -> Query:
        with self._database.reading() as connection:
            return _stored_query(connection, case.id)

    def of_slide(self, slide: Slide, region: Region | None, progress: Progress) -> Iterator[Query]:
        """The query as it grows, patch by patch; at once if its patches are known."""
        with self._database.reading() as connection:
            case_id = find_case(connection, slide.identity)
            stored = read_basis(connection, slide.identity)
            basis = current_basis(slide, stored)
            stale = case_id is not None and not basis.gives_same_collage(stored)
            known = None
            # A slide and its compressed copies are one case, but each has its own pixels.
            same_pixels = read_mark(connection, slide.identity) == mark_of(slide.lossy)
            if case_id and same_pixels and not stale and region is None:
                known = _stored_query(connection, case_id)
            recipe_id = state(connection, "recipe")
            recipe, weights = Recipe.from_json(read_recipe(connection)), read_weights(connection)
        if known:
            yield replace(known, lossy=bool(slide.lossy))
            return
        place = None if region is None else _place(region, recipe, basis.mpp)
        key = _Key(slide.identity, slide.lossy, basis, recipe_id, place)

        def query(patches: list[Patch], total: int) -> Query:
            part: Part = "region" if isinstance(place, Box) else "area" if place else "slide"
            return Query(patches, total, recipe_id, slide.identity, part, stale, bool(slide.lossy))

        if patches := self._kept.get(key):
            yield query(patches, len(patches))
            return
        if weights is not None:
            install_weights(recipe, weights)
        with ExitStack() as stack:
            if basis.mpp and basis.mpp != slide.mpp:
                slide = stack.enter_context(open_slide(slide.path, mpp=basis.mpp))
            patches = []
            for patch, total in _embed(slide, place, recipe, progress):
                patches.append(patch)
                if len(patches) < total:
                    yield query(list(patches), total)
        self._keep(key, patches)
        yield query(patches, len(patches))

    def _keep(self, key: _Key, patches: list[Patch]) -> None:
        with self._lock:
            self._kept[key] = patches
            if len(self._kept) > _REMEMBERED_QUERIES:
                self._kept.popitem(last=False)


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
    slide: Slide, place: Box | Outlines | None, recipe: Recipe, progress: Progress
) -> Iterator[tuple[Patch, int]]:
    if isinstance(place, Box):
        yield embed_region(slide, place, recipe, progress), 1
        return
    lattice = survey(slide, recipe.collage, progress, within=place).lattice
    collage = select(lattice, recipe.collage)
    for patch in embed_collage(slide, collage, recipe, progress):
        yield patch, len(collage.fields)


def _stored_query(connection: Connection, case_id: int) -> Query:
    recipe_id = state(connection, "recipe")
    query = (
        "SELECT collages.id, identity FROM collages JOIN cases ON cases.id = case_id "
        "WHERE case_id = ? AND recipe_id = ?"
    )
    row = connection.execute(query, (case_id, recipe_id)).fetchone()
    if row is None:
        raise ArchiveError(f"Case {case_id} is not in the archive. It may have been removed.")
    patches = read_patches(connection, row[0])
    return Query(patches, len(patches), recipe_id, row[1])
