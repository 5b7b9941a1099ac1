"""The places of an archive that are nearest to a region.

Each slide's places lie in small groups of like ones. Only the groups' centres are in memory: a
search scans them all, and reads the members of the most promising groups. Nothing is learnt from
the archive as a whole, so a slide is added or removed without touching another.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.embedding.vectors import PART_FEATURES, pack_rows, unit, unpack_tiles
from napari_splice.progress import Progress, silent
from napari_splice.search.grouping import like_groups
from napari_splice.search.index import SHORTLIST, shortlist
from napari_splice.search.labels import SlideLabels
from napari_splice.search.ranking import Ranked, with_voters
from napari_splice.search.whitening import Floats, Whitening
from napari_splice.threads import for_each

_FEWEST_READ = 400
"""Groups that a search reads, or `_READ_BY_ROOT` times the root of their number if that is more."""
_READ_BY_ROOT = 4
_GROUPS_AT_ONCE = 128
_CENTRES_AT_ONCE = 1 << 15

Indices = NDArray[np.intp]
ReadGroups = Callable[[Indices], Floats]
"""The vectors of the members of some groups, which are given in rising order."""


@dataclass(frozen=True, eq=False)
class PlaceGroups:
    """The groups of one level. Slide `i` owns `starts[i]:starts[i + 1]`, which is never empty."""

    centres: NDArray[np.uint8]
    """A row for each group, as `pack_rows` writes it."""
    sizes: NDArray[np.uint16]
    starts: Indices
    _lengths: dict[bytes, Floats] = field(default_factory=dict)

    @cached_property
    def slides(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    def cosines(self, space: Whitening, direction: Floats) -> Floats:
        """Of every centre with a direction in the archive's space."""
        from napari_splice.search.place_kernel import STEPS, dot_products

        # The damping is symmetric, so it can be done to the direction in place of every centre.
        damped = space.damp(direction)
        pairs = np.pad(damped, (0, -len(damped) % PART_FEATURES)).reshape(-1, PART_FEATURES // 2, 2)
        high, low = pairs[..., 0].copy(), pairs[..., 1].copy()
        out = np.empty(len(self.sizes), np.float32)
        for_each(lambda at: dot_products(self.centres[at], STEPS, high, low, out[at]), self._runs())
        out -= damped @ space.centre
        out /= self._lengths_in(space)
        return out

    def _lengths_in(self, space: Whitening) -> Floats:
        key = space.centre.tobytes() + space.losses.tobytes()
        if (lengths := self._lengths.get(key)) is None:
            lengths = np.empty(len(self.sizes), np.float32)

            def measure(at: slice) -> None:
                lengths[at] = space.lengths(unpack_tiles(self.centres[at], -space.centre))

            for_each(measure, self._runs(_CENTRES_AT_ONCE // 32))
            self._lengths.clear()
            self._lengths[key] = lengths
        return lengths

    def _runs(self, length: int = _CENTRES_AT_ONCE) -> list[slice]:
        return [slice(start, start + length) for start in range(0, len(self.sizes), length)]


class PlaceQuery(NamedTuple):
    """What is looked for, in the archive's space, and in which slides."""

    vector: Floats
    """Gaps are measured from it."""
    direction: Floats
    """Places are ordered by their cosine with it. Only examples turn it away from `vector`."""
    eligible: NDArray[np.bool_]


class Found(NamedTuple):
    ranked: Ranked
    """Slides, each by its nearest place."""
    groups: Indices
    """Those that were read, in rising order."""
    distances: Floats
    """To each of those groups' nearest member."""


class PlaceIndex(NamedTuple):
    groups: PlaceGroups
    read: ReadGroups

    @classmethod
    def of(cls, slides: Sequence[Floats]) -> "PlaceIndex":
        """In memory, from each slide's rows of vectors."""
        groups = [[rows[group] for group in like_groups(rows)] for rows in slides]
        members = [group for own in groups for group in own]
        centres = pack_rows(np.stack([group.mean(axis=0) for group in members]))
        sizes = np.array(list(map(len, members)), np.uint16)
        return cls(
            PlaceGroups(centres, sizes, np.cumsum([0, *map(len, groups)])),
            lambda chosen: np.concatenate([members[group] for group in chosen], dtype=np.float32),
        )

    def search(
        self,
        space: Whitening,
        queries: Sequence[PlaceQuery],
        labels: SlideLabels,
        progress: Progress = silent,
        slides: int = SHORTLIST,
    ) -> list[Found]:
        """Each query's answer, with at least so many `slides`. A group is read once for all."""
        chosen = []
        for query in queries:
            progress("Searching", 0, 0)
            chosen.append(self._promising(space, query, labels, slides))
        counts = [len(groups) for groups in chosen]
        askers = np.repeat(np.arange(len(queries)), counts)
        wanted, asked = np.unique(np.concatenate(chosen), return_inverse=True)
        by_group = np.argsort(asked, kind="stable")
        firsts = np.arange(0, len(wanted), _GROUPS_AT_ONCE)
        measured = np.empty((2, len(asked)), np.float32)
        parts = np.split(by_group, np.searchsorted(asked[by_group], firsts[1:]))
        rows = np.array([(query.direction, query.vector) for query in queries])
        damped, squares = space.damp(rows), np.square(rows[:, 1]).sum(axis=1)
        for first, pairs in zip(firsts, parts, strict=False):
            progress("Searching", int(first), len(wanted))
            who, row = np.unique(askers[pairs], return_inverse=True)
            table = self._least(space, damped[who], wanted[first : first + _GROUPS_AT_ONCE])
            measured[:, pairs] = table[:, row, asked[pairs] - first]
        measured[1] = np.sqrt(np.maximum(measured[1] + squares[askers], 0))
        return list(map(self._found, chosen, np.split(measured, np.cumsum(counts[:-1]), axis=1)))

    def nearest(
        self,
        space: Whitening,
        direction: Floats,
        found: Found,
        count: int,
        slide: int | None = None,
    ) -> tuple[Indices, Indices, Floats]:
        """The group, the member and the distance of the nearest places, in all slides or in one."""
        ends = (
            (0, None)
            if slide is None
            else found.groups.searchsorted(self.groups.starts[slide:][:2])
        )
        groups, distances = found.groups[slice(*ends)], found.distances[slice(*ends)]
        groups = np.sort(groups[np.argsort(distances, kind="stable")[:count]])
        sizes = self.groups.sizes[groups].astype(np.intp)
        distances = np.maximum(1 - unit(space.apply(self.read(groups))) @ direction, 0)
        best = np.argsort(distances, kind="stable")[:count]
        owners = np.searchsorted(sizes.cumsum(), best, "right")
        return groups[owners], best - (sizes.cumsum() - sizes)[owners], distances[best]

    def _promising(
        self, space: Whitening, query: PlaceQuery, labels: SlideLabels, slides: int
    ) -> Indices:
        """The best groups of all, and the best of each of enough slides to show and to vote."""
        groups = self.groups
        budget = max(_FEWEST_READ, int(_READ_BY_ROOT * len(groups.sizes) ** 0.5))
        cosines = groups.cosines(space, query.direction)
        best = np.maximum.reduceat(cosines, groups.starts[:-1])
        listed = with_voters(
            shortlist(-best, query.eligible, slides), -best, query.eligible, labels
        )
        bars = np.full(len(best), np.inf, np.float32)
        # The `budget` best groups can lie in no more than the `budget` best slides.
        floor = np.sort(best[query.eligible])[-budget] if query.eligible.sum() > budget else -np.inf
        bars[query.eligible] = floor
        near = np.flatnonzero(cosines >= np.repeat(bars, np.diff(groups.starts)))
        if len(near) > budget:
            near = near[np.argpartition(-cosines[near], budget)[:budget]]
        starts, stops = groups.starts[listed].tolist(), groups.starts[listed + 1].tolist()
        own = [a + cosines[a:b].argmax() for a, b in zip(starts, stops, strict=True)]
        return np.union1d(near, np.array(own, np.intp))

    def _least(self, space: Whitening, damped: Floats, groups: Indices) -> Floats:
        """From each query's direction and vector to each group: the least distance, and the least
        squared gap less the vector's own square."""
        centred = self.read(groups)
        centred -= space.centre
        lengths = space.lengths(centred)
        products = damped.reshape(2 * len(damped), -1) @ centred.T
        sizes = self.groups.sizes[groups].astype(np.intp)
        firsts = sizes.cumsum() - sizes
        distances = 1 - np.maximum.reduceat(products[::2] / lengths, firsts, axis=1)
        squares = np.minimum.reduceat(np.square(lengths) - 2 * products[1::2], firsts, axis=1)
        return np.stack([np.maximum(distances, 0), squares])

    def _found(self, groups: Indices, measured: Floats) -> Found:
        slides, firsts = np.unique(self.groups.slides[groups], return_index=True)
        least = np.minimum.reduceat(measured, firsts, axis=1).astype(np.float64)
        return Found(Ranked.sorted(slides.astype(np.intp), least), groups, measured[0])
