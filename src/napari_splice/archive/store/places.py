"""The places of a slide, as they are stored: every tile's codes, or else its collage's tiles."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive.store.checksums import checked, checksum, damage, is_sound
from napari_splice.archive.store.collages import CollagePlaces, case_of_collage, count_features
from napari_splice.archive.store.database import Connection, count_change, state
from napari_splice.embedding import Recipe, unpack_tiles
from napari_splice.embedding.encoders.base import Floats
from napari_splice.embedding.places import LEVELS, Cells, PlaceGrid, Places, Views, places_of
from napari_splice.embedding.vectors import pack_rows
from napari_splice.search import PlaceGroups, like_groups
from napari_splice.slide import Box

_CELL_BYTES = 4

Indices = NDArray[np.intp]


class PackedLevel(NamedTuple):
    """Little-endian arrays. `codes` has a row for each place, and the others one for each group."""

    sizes: bytes
    checks: bytes
    """The CRC-32 of the group's rows of `codes`, which are read alone."""
    centres: bytes
    codes: bytes
    """A place's row and column, then its difference from its group's centre."""

    @classmethod
    def of(cls, places: Places) -> "PackedLevel":
        groups, origin = like_groups(places.vectors), np.zeros(places.vectors.shape[1])
        sizes, order = np.array([len(group) for group in groups]), np.concatenate(groups)
        centres = pack_rows(np.stack([places.vectors[group].mean(axis=0) for group in groups]))
        rest = places.vectors[order] - unpack_tiles(centres, origin).repeat(sizes, axis=0)
        return cls.of_codes(places.cells[order], pack_rows(rest), sizes, centres)

    @classmethod
    def of_codes(
        cls, cells: Cells, codes: NDArray[np.uint8], sizes: Indices, centres: NDArray[np.uint8]
    ) -> "PackedLevel":
        rows = np.hstack([cells.astype("<u2", order="C").view(np.uint8), codes])
        groups = np.split(rows, sizes.cumsum()[:-1])
        checks = np.array([zlib.crc32(group.tobytes()) for group in groups], "<u4")
        return cls(*(part.tobytes() for part in (sizes.astype("<u2"), checks, centres, rows)))


class PackedPlaces(NamedTuple):
    grid: PlaceGrid
    levels: list[PackedLevel]

    @classmethod
    def of(cls, grid: PlaceGrid, views: Views) -> "PackedPlaces":
        return cls(grid, [PackedLevel.of(places_of(views, level)) for level in range(LEVELS)])


def write_places(connection: Connection, collage_id: int, places: PackedPlaces) -> None:
    connection.execute("DELETE FROM tile_codes WHERE collage_id = ?", (collage_id,))
    for level, packed in enumerate(places.levels):
        covered = collage_id, level, float(places.grid.side), *places.grid[1:], *packed[:-1]
        query = f"INSERT INTO tile_codes ({checked('tile_codes')}, codes) VALUES (?{', ?' * 9})"
        connection.execute(query, (*covered, checksum(*covered), packed.codes))
    count_change(connection, "collages")


class CodedPlaces:
    """One level of a slide that has every tile indexed."""

    def __init__(self, connection: Connection, collage_id: int, row: tuple[Any, ...]) -> None:
        self._connection, self._collage_id = connection, collage_id
        self.row_id, _, self._level, side, width, height, sizes, checks, centres, _ = row
        if not is_sound(row[1:]):
            raise damage(connection, case_of_collage(connection, collage_id))
        self.grid = PlaceGrid(side, width, height)
        self.sizes, self.checks = np.frombuffer(sizes, "<u2"), np.frombuffer(checks, "<u4")
        self.centres = np.frombuffer(centres, np.uint8).reshape(len(self.sizes), -1)

    @classmethod
    def find(cls, connection: Connection, collage_id: int, level: int) -> "CodedPlaces | None":
        query = (
            f"SELECT id, {checked('tile_codes')} FROM tile_codes WHERE collage_id = ? AND level = ?"
        )
        row = connection.execute(query, (collage_id, level)).fetchone()
        return row and cls(connection, collage_id, row)

    def rows(self) -> NDArray[np.uint8]:
        """All of `codes`, verified."""
        width = _CELL_BYTES + self.centres.shape[1]
        query = "SELECT CAST(codes AS BLOB) FROM tile_codes WHERE id = ?"
        data = memoryview(self._connection.execute(query, (self.row_id,)).fetchone()[0])
        spans = pairwise([0, *(self.sizes.cumsum(dtype=np.intp) * width).tolist()])
        if [zlib.crc32(data[start:stop]) for start, stop in spans] != self.checks.tolist():
            raise damage(self._connection, case_of_collage(self._connection, self._collage_id))
        return np.frombuffer(data, np.uint8, int(self.sizes.sum()) * width).reshape(-1, width)

    def vectors(self, rows: NDArray[np.uint8], chosen: Indices) -> Floats:
        """Of those of the `rows()` that are `chosen`."""
        groups = np.searchsorted(self.sizes.cumsum(), chosen, "right")
        origin = np.zeros(count_features(self._connection, self._collage_id), np.float32)
        centres = unpack_tiles(self.centres, origin)[groups]
        return unpack_tiles(rows[chosen, _CELL_BYTES:], origin) + centres


def cells_of(rows: NDArray[np.uint8]) -> Cells:
    return rows[:, :_CELL_BYTES].copy().view("<u2").astype(np.intp)


class ArchivePlaces:
    """The groups of one level of some collages' slides, and how to read their members."""

    def __init__(self, connection: Connection, collage_ids: Sequence[int], level: int) -> None:
        self._collage_ids, self._level = collage_ids, level
        self._origin = np.zeros(count_features(connection, collage_ids[0]), np.float32)
        self._row_ids: list[int | None] = []
        centres, sizes, checks, counts = bytearray(), bytearray(), bytearray(), [0]
        for collage_id in collage_ids:
            coded = CodedPlaces.find(connection, collage_id, level)
            slide = coded or CollagePlaces(connection, collage_id, level)
            self._row_ids.append(coded.row_id if coded else None)
            centres += slide.centres.tobytes()
            sizes += slide.sizes.astype("<u2").tobytes()
            checks += coded.checks.tobytes() if coded else bytes(4 * len(slide.sizes))
            counts.append(len(slide.sizes))
        self.groups = PlaceGroups(
            np.frombuffer(centres, np.uint8).reshape(sum(counts), -1),
            np.frombuffer(sizes, "<u2"),
            np.cumsum(counts),
        )
        self.complete = np.array([row_id is not None for row_id in self._row_ids])
        """Which slides have every tile indexed."""
        self._checks = np.frombuffer(checks, "<u4")
        before = self.groups.sizes.cumsum(dtype=np.int64) - self.groups.sizes
        self._first_rows = (before - before[self.groups.starts[:-1]].repeat(counts[1:])).astype(
            "u4"
        )

    def read(self, connection: Connection, groups: Indices) -> Floats:
        """The vectors of the members of groups, which are given in rising order."""
        coded = self.complete[self.groups.slides[groups]]
        if coded.all():
            return self._decoded(connection, groups)
        sizes = self.groups.sizes[groups]
        vectors, is_coded = np.empty((sizes.sum(), len(self._origin)), "f4"), coded.repeat(sizes)
        if coded.any():
            vectors[is_coded] = self._decoded(connection, groups[coded])
        vectors[~is_coded] = np.concatenate(
            [
                self._collage(connection, slide).vectors(np.array(own) - self.groups.starts[slide])
                for slide, own in self._by_slide(groups[~coded])
            ]
        )
        return vectors

    def boxes(self, connection: Connection, groups: Indices, members: Indices) -> Indices:
        """Of some members of groups that belong to one slide."""
        slide, rows = int(self.groups.slides[groups[0]]), self._first_rows[groups] + members
        if (row_id := self._row_ids[slide]) is None:
            return self._collage(connection, slide).boxes[rows]
        query = "SELECT side, width, height FROM tile_codes WHERE id = ?"
        grid = PlaceGrid(*connection.execute(query, (row_id,)).fetchone())
        sizes = self.groups.sizes[groups].astype(np.intp)
        cells = cells_of(self._rows(connection, groups))[sizes.cumsum() - sizes + members]
        return grid.boxes(cells, self._level)

    def _collage(self, connection: Connection, slide: int) -> CollagePlaces:
        return CollagePlaces(connection, self._collage_ids[slide], self._level)

    def _decoded(self, connection: Connection, groups: Indices) -> Floats:
        centres = unpack_tiles(self.groups.centres[groups], self._origin)
        vectors = unpack_tiles(self._rows(connection, groups)[:, _CELL_BYTES:], self._origin)
        vectors += centres.repeat(self.groups.sizes[groups], axis=0)
        return vectors

    def _rows(self, connection: Connection, groups: Indices) -> NDArray[np.uint8]:
        width, parts = _CELL_BYTES + self.groups.centres.shape[1], []
        for slide, own in self._by_slide(groups):
            row_id = self._row_ids[slide] or 0
            with connection.blobopen("tile_codes", "codes", row_id, readonly=True) as codes:
                for group in own:
                    codes.seek(min(int(self._first_rows[group]) * width, len(codes)))
                    parts.append(codes.read(int(self.groups.sizes[group]) * width))
                    if zlib.crc32(parts[-1]) != self._checks[group]:
                        case_id = case_of_collage(connection, self._collage_ids[slide])
                        raise damage(connection, case_id)
        return np.frombuffer(b"".join(parts), np.uint8).reshape(-1, width)

    def _by_slide(self, groups: Indices) -> Iterator[tuple[int, list[int]]]:
        pairs = zip(self.groups.slides[groups].tolist(), groups.tolist(), strict=True)
        for slide, own in groupby(pairs, itemgetter(0)):
            yield slide, [group for _, group in own]


def read_levels(
    connection: Connection, collage_id: int, top: int
) -> tuple[PlaceGrid, list[Places]] | None:
    """A slide's places up to a level, if it has every tile indexed."""
    levels = []
    for level in range(top + 1):
        if not (coded := CodedPlaces.find(connection, collage_id, level)):
            return None
        rows, grid = coded.rows(), coded.grid
        levels.append(Places(cells_of(rows), coded.vectors(rows, np.arange(len(rows)))))
    return grid, levels


def mean_within(connection: Connection, collage_id: int, level: int, box: Box) -> Floats | None:
    """The mean of a slide's places, weighted by their overlap with a box; None without any."""
    if coded := CodedPlaces.find(connection, collage_id, level):
        boxes = coded.grid.boxes(cells_of(rows := coded.rows()), level)
    else:
        boxes = (collage := CollagePlaces(connection, collage_id, level)).boxes
    ends = np.minimum(boxes[:, :2] + boxes[:, 2:], (box.right, box.bottom))
    overlaps = (ends - np.maximum(boxes[:, :2], box[:2])).clip(0).prod(axis=1)
    if not len(chosen := np.flatnonzero(overlaps)):
        return None
    if coded:
        vectors = coded.vectors(rows, chosen)
    else:
        vectors = collage.vectors(np.arange(len(collage.sizes)))[chosen]
    return np.average(vectors, axis=0, weights=overlaps[chosen]).astype(np.float32)


def holds_whole_slides(connection: Connection, larger_than: float) -> bool:
    """Whether half of the cases have every tile indexed, and a side of more than so many tiles."""
    query = """SELECT 2 * count(tile_codes.id) >= count(*) FROM collages LEFT JOIN tile_codes
        ON collage_id = collages.id AND level = ? AND max(width, height) > ? * side
        WHERE recipe_id = ?"""
    values = LEVELS - 1, larger_than, state(connection, "recipe")
    return bool(connection.execute(query, values).fetchone()[0])


def verify_places(connection: Connection, collage_id: int) -> None:
    levels = [CodedPlaces.find(connection, collage_id, level) for level in range(LEVELS)]
    if any(levels) and not all(levels):
        raise damage(connection, case_of_collage(connection, collage_id))
    for coded in filter(None, levels):
        coded.rows()


def cases_lacking_tiles(connection: Connection) -> list[tuple[str, str]]:
    """The location and identity of each case that is indexed by its collage alone."""
    return connection.execute(
        "SELECT location, identity FROM cases JOIN collages ON case_id = cases.id "
        "WHERE recipe_id = ? AND collages.id NOT IN (SELECT collage_id FROM tile_codes) "
        "ORDER BY cases.id",
        (state(connection, "recipe"),),
    ).fetchall()


def read_tile_choice(connection: Connection) -> bool | None:
    """Whether the lab has chosen every tile or collages alone, if it has chosen."""
    row = connection.execute("SELECT value FROM state WHERE key = 'tiles'").fetchone()
    return None if row is None else bool(row[0])


def write_tile_choice(connection: Connection, tiles: bool) -> None:
    connection.execute("INSERT OR REPLACE INTO state VALUES ('tiles', ?)", (int(tiles),))


def indexes_tiles(connection: Connection, recipe: Recipe) -> bool:
    """Unless the lab has chosen, only our encoder is quick enough for every tile."""
    choice = read_tile_choice(connection)
    return recipe.network.library == "cnn" if choice is None else choice
