"""The two ways of comparing: a collage with collages, and a region with every place."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive.queries.patches import QueryPatches
from napari_splice.archive.queries.query import Example, Query
from napari_splice.archive.queries.result import Sought
from napari_splice.archive.queries.snapshot import View
from napari_splice.archive.store.cases import read_case
from napari_splice.archive.store.collages import find_collage, read_signature
from napari_splice.archive.store.places import CodedPlaces, cells_of, mean_within
from napari_splice.archive.store.recipes import read_recipe
from napari_splice.embedding import Patch, minmax_barcodes
from napari_splice.embedding.encoders.base import Floats
from napari_splice.embedding.encoders.early_token import without_texture
from napari_splice.embedding.regions import level_for
from napari_splice.embedding.tiles import FIELD_LEVEL, TILE_UM
from napari_splice.embedding.vectors import unit
from napari_splice.errors import NoTissueError
from napari_splice.search import (
    SHORTLIST,
    PlaceQuery,
    QueryKind,
    Ranked,
    Ranker,
    Signature,
    SlideLabels,
    pair_patches,
)
from napari_splice.search.refinement import moved_from, pooled, refined_direction
from napari_splice.search.windows import Windows, even_pose, poses_of
from napari_splice.slide import Box

HITS = 5
_PLACES_TRIED = {1: 64, 2: 64, 3: 16}
"""By level: the places of a slide around which the best window is looked for."""


class Hit(NamedTuple):
    """A patch of the query, and the place in a match that is like it."""

    patch: Patch
    box: Box
    distance: float


class CollageComparison:
    """`ranked` decides the vote, and `listed` holds at least the slides to show."""

    kind: QueryKind = "slide"

    def __init__(
        self,
        view: View,
        query: Query,
        found: QueryPatches,
        eligible: NDArray[np.bool_],
        labels: SlideLabels,
        shown: int,
    ) -> None:
        statistics = view.statistics()
        space, self._scale = statistics.whitening, query.ranking
        self._ranker = ranker = Ranker(view.catalogue.barcodes, space, view.load)
        self._patches, self._own = found.patches, space.project(Signature.of(found.patches))
        liked, unliked = (
            [space.project(one) for one in _signatures(view, examples, found)]
            for examples in (query.like, query.unlike)
        )
        asked = pooled([self._own, *liked]) if liked else self._own

        def rank(size: int) -> Ranked:
            ranked = ranker.rank(asked, query.ranking, eligible, labels, size)
            if not unliked:
                return ranked
            return moved_from(ranked, ranker.projected(ranked.slides.tolist()), pooled(unliked))

        self.ranked = rank(SHORTLIST)
        self.listed = rank(shown) if shown > SHORTLIST else self.ranked
        self.sought = Sought(space, asked.vectors.astype(np.float32), FIELD_LEVEL)

    def hits(self, slide: int, patch_boxes: list[Box]) -> list[Hit]:
        pairs = pair_patches(self._own, self._ranker.projected([slide])[0], self._scale)
        return [Hit(self._patches[p.query], patch_boxes[p.match], p.distance) for p in pairs]


class RegionComparison:
    """As `CollageComparison`."""

    def __init__(
        self,
        view: View,
        query: Query,
        found: QueryPatches,
        eligible: NDArray[np.bool_],
        labels: SlideLabels,
        shown: int,
    ) -> None:
        (self._patch,) = found.patches
        self.kind = level = self._patch.level
        statistics = view.statistics(level)
        self._view, self._space = view, statistics.whitening
        self._index = view.places(level)
        liked, unliked = (
            self._space.apply(np.reshape(rows, (-1, len(self._patch.vector))))
            for rows in (
                [self._patch.vector, *map(_mean, _signatures(view, query.like, found))],
                [*map(_mean, _signatures(view, query.unlike, found))],
            )
        )
        self._direction = refined_direction(liked, unliked)
        asked = [PlaceQuery(liked.mean(axis=0), self._direction, eligible)]
        (self._found,) = self._index.search(self._space, asked, labels)
        self.ranked = self._found.ranked
        if shown > SHORTLIST:
            (self._found,) = self._index.search(self._space, asked, labels, slides=shown)
        self.listed = self._found.ranked
        self.sought = Sought(self._space, self._direction[None], level)
        if query.examples:  # What is looked for is then no longer just these tiles.
            self._tiles, self._poses = self._direction[None], even_pose(1, 2**level)
        else:
            self._tiles = unit(self._space.apply(self._patch.tile_vectors))
            self._poses = poses_of(self._patch.box, self._patch.tile_boxes, 2**level)

    def hits(self, slide: int, patch_boxes: list[Box]) -> list[Hit]:
        view, level = self._view, self._patch.level
        collage_id = int(view.catalogue.collage_ids[slide])
        tiles = CodedPlaces.find(view.connection, collage_id, 0) if level else None
        count = _PLACES_TRIED[level] if tiles else HITS
        *places, distances = self._index.nearest(
            self._space, self._direction, self._found, count, slide
        )
        boxes = view.stored_places(level).boxes(view.connection, *places)
        if tiles:
            boxes, distances = self._windows(tiles, boxes)
        found = zip(boxes.tolist(), distances.tolist(), strict=True)
        return [Hit(self._patch, Box(*box), distance) for box, distance in found]

    def _windows(
        self, tiles: CodedPlaces, boxes: NDArray[np.intp]
    ) -> tuple[NDArray[np.intp], Floats]:
        """Places lie on a coarse grid, which seldom frames a lesion."""
        rows, level = tiles.rows(), self._patch.level
        corners = np.ceil(boxes[:, 1::-1] / tiles.grid.side - 0.1).astype(np.intp)
        windows = Windows(cells_of(rows), corners, 2**level)
        vectors = tiles.vectors(rows, windows.needed)
        first, distances = windows.best(
            unit(self._space.apply(vectors)), self._tiles, self._poses, HITS
        )
        return tiles.grid.boxes(first / 2**level, level), distances


def _signatures(
    view: View, examples: Sequence[Example], found: QueryPatches
) -> Iterator[Signature]:
    connection = view.connection
    for example in examples:
        if example.case_id is None:
            yield Signature.of([found.examples[example]])
            continue
        collage_id, box = find_collage(connection, example.case_id), example.region
        if not isinstance(box, Box):
            yield read_signature(connection, collage_id)
            continue
        case = read_case(connection, example.case_id)
        level = level_for(max(box[2:]) * case.mpp / TILE_UM)
        # One level finer, as the box need not lie on that level's grid.
        vector = mean_within(connection, collage_id, max(0, level - 1), box)
        if vector is None:
            raise NoTissueError(f"No tissue of {case.name} is indexed in that example's box.")
        barcode = minmax_barcodes(without_texture(vector[None], read_recipe(connection).network))
        yield Signature(barcode, vector[None], np.ones(1))


def _mean(signature: Signature) -> NDArray[np.floating]:
    return np.average(signature.vectors.astype(np.float32), axis=0, weights=signature.shares)
