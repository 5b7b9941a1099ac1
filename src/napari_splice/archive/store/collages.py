"""A slide's embedded collage, as it is stored."""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive.pictures import decode_picture, encode_picture
from napari_splice.archive.store.cases import count_cases, require_cases
from napari_splice.archive.store.checksums import (
    COLLAGE_PARTS,
    checked,
    checksum,
    damage,
    is_sound,
    seal,
)
from napari_splice.archive.store.database import Connection, state
from napari_splice.embedding import Patch, pack_tiles, unpack_tiles
from napari_splice.embedding.tiles import FIELD_LEVEL
from napari_splice.embedding.vectors import pack_rows
from napari_splice.errors import ArchiveError
from napari_splice.location import Location, as_location
from napari_splice.search import BarcodeIndex, Signature
from napari_splice.slide import Box

_CHANGED = "Slides were removed or indexed again meanwhile. Please try again."
NO_THUMBNAIL = np.full((1, 1, 3), 240, np.uint8)


class PackedCollage(NamedTuple):
    """Little-endian arrays, one row a patch; the last three hold one part a patch, or none."""

    patches: int
    barcodes: bytes
    boxes: bytes
    shares: bytes
    vectors: bytes
    tile_boxes: bytes = b""
    tile_vectors: bytes = b""
    thumbnails: bytes = b""

    @classmethod
    def of(cls, patches: Sequence[Patch]) -> "PackedCollage":
        signature = Signature.of(patches)
        return cls(
            len(patches),
            signature.barcodes.tobytes(),
            _pack_boxes([patch.box for patch in patches]),
            signature.shares.astype("<f8").tobytes(),
            signature.vectors.astype("<f2").tobytes(),
            _join(_pack_boxes(patch.tile_boxes) for patch in patches),
            _join(pack_tiles(patch.tile_vectors, patch.vector) for patch in patches),
            _join(encode_picture(patch.thumbnail) for patch in patches),
        )


def write_collage(
    connection: Connection, case_id: int, recipe_id: int, collage: PackedCollage
) -> None:
    """Store a case's collage under a recipe, in place of any that it has."""
    query = "DELETE FROM collages WHERE case_id = ? AND recipe_id = ?"
    connection.execute(query, (case_id, recipe_id))
    key = connection.execute(
        "INSERT INTO collages (case_id, recipe_id, patches, barcodes) VALUES (?, ?, ?, ?)",
        (case_id, recipe_id, collage.patches, collage.barcodes),
    ).lastrowid
    parts = {
        "vectors": (key, collage.boxes, collage.shares, collage.vectors),
        "tiles": (key, collage.tile_boxes, collage.tile_vectors),
        "thumbnails": (key, collage.thumbnails),
    }
    for table, row in parts.items():
        connection.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        query = f"UPDATE collages SET {table}_checksum = ? WHERE id = ?"
        connection.execute(query, (checksum(*row), key))
    seal(connection, "collages", "id = ?", key)


def delete_collages(connection: Connection, case_id: int) -> None:
    connection.execute("DELETE FROM collages WHERE case_id = ?", (case_id,))


def find_collage(connection: Connection, case_id: int) -> int:
    """The id of a case's collage under the recipe in use."""
    query = "SELECT id FROM collages WHERE case_id = ? AND recipe_id = ?"
    row = connection.execute(query, (case_id, state(connection, "recipe"))).fetchone()
    if row is None:
        require_cases(connection, [case_id])
        raise damage(connection, case_id)
    return row[0]


def case_of_collage(connection: Connection, collage_id: int) -> int:
    row = connection.execute("SELECT case_id FROM collages WHERE id = ?", (collage_id,)).fetchone()
    if row is None:
        raise ArchiveError(_CHANGED)
    return row[0]


def count_features(connection: Connection, collage_id: int) -> int:
    return read_signature(connection, collage_id).vectors.shape[1]


def cases_lacking_collage(connection: Connection, recipe_id: int) -> list[tuple[Location, str]]:
    """The path and identity of each case that has no collage under a recipe."""
    rows = connection.execute(
        "SELECT location, identity FROM cases WHERE NOT EXISTS "
        "(SELECT 1 FROM collages WHERE case_id = cases.id AND recipe_id = ?) ORDER BY id",
        (recipe_id,),
    )
    return [(as_location(location), identity) for location, identity in rows]


def cases_left_out(connection: Connection, case_ids: NDArray[np.int64]) -> list[int]:
    """The cases, all damaged, that `read_barcodes` gave no id for."""
    if len(case_ids) == count_cases(connection):
        return []
    every = [case_id for (case_id,) in connection.execute("SELECT id FROM cases")]
    return np.setdiff1d(every, case_ids).tolist()


def read_barcodes(
    connection: Connection,
) -> tuple[NDArray[np.int64], NDArray[np.int64], BarcodeIndex]:
    """The id of each case whose barcodes are sound, rising, with that of its collage and them."""
    ids, barcodes = [], bytearray()
    query = f"SELECT {checked('collages')} FROM collages WHERE recipe_id = ? ORDER BY case_id"
    for row in filter(is_sound, connection.execute(query, (state(connection, "recipe"),))):
        collage_id, case_id, patches, blob, _ = row
        ids.append((case_id, collage_id, patches))
        barcodes += blob
    case_ids, collage_ids, counts = np.array(ids, np.int64).reshape(-1, 3).T.copy()
    offsets = np.concatenate([[0], counts.cumsum()])
    width = len(barcodes) // offsets[-1] if ids else 1
    index = BarcodeIndex(np.frombuffer(barcodes, np.uint8).reshape(-1, width), offsets)
    return case_ids, collage_ids, index


def read_signature(connection: Connection, collage_id: int, *, tiles: bool = False) -> Signature:
    query = f"SELECT {checked('collages')} FROM collages WHERE id = ?"
    row = connection.execute(query, (collage_id,)).fetchone()
    _, shares, vectors = _read(connection, "vectors", collage_id)
    _, case_id, count, barcodes, _ = row
    if not is_sound(row):
        raise damage(connection, case_id)
    rows = np.frombuffer(vectors, "<f2").reshape(count, -1)
    parts = _split(_read(connection, "tiles", collage_id)[1]) if tiles else []
    return Signature(
        np.frombuffer(barcodes, np.uint8).reshape(count, -1),
        rows,
        np.frombuffer(shares, "<f8"),
        [unpack_tiles(part, rows[patch]) for patch, part in enumerate(parts)],
    )


class Pictures:
    """Where a stored collage's patches lie, and how they look."""

    def __init__(self, connection: Connection, collage_id: int) -> None:
        self.boxes = _unpack_boxes(_read(connection, "vectors", collage_id)[0])
        self._images = _split(_read(connection, "thumbnails", collage_id)[0])
        self._decoded: dict[int, NDArray[np.uint8]] = {}

    def thumbnail(self, patch: int) -> NDArray[np.uint8]:
        if not self._images:
            return NO_THUMBNAIL
        if patch not in self._decoded:
            self._decoded[patch] = decode_picture(self._images[patch])
        return self._decoded[patch]


class CollagePlaces:
    """A collage as places of one level, for a slide without tile codes. A patch is one group."""

    def __init__(self, connection: Connection, collage_id: int, level: int) -> None:
        boxes, _, vectors = _read(connection, "vectors", collage_id)
        patch_boxes = np.frombuffer(boxes, "<i4").reshape(-1, 4).astype(np.intp)
        self._patches = np.frombuffer(vectors, "<f2").reshape(len(patch_boxes), -1)
        stored = _read(connection, "tiles", collage_id) if level < FIELD_LEVEL else (b"", b"")
        parts, self._tiles = map(_split, stored)
        self._boxes, self._owners = patch_boxes, np.arange(len(patch_boxes))
        if parts:
            self._boxes = np.frombuffer(b"".join(parts), "<i4").reshape(-1, 4).astype(np.intp)
            self._owners = self._owners.repeat([len(part) // 16 for part in parts])
        inside = (self._boxes[:, :2] - patch_boxes[self._owners, :2]) / self._boxes[:, 2:]
        columns, rows = np.ceil(inside - 0.05).astype(np.int64).T >> level
        keys = self._owners.astype(np.int64) << 32 | rows << 16 | columns
        keys = keys if level else np.arange(len(keys))
        _, firsts, self._place_of_tile = np.unique(keys, return_index=True, return_inverse=True)
        self.sizes = np.bincount(self._owners[firsts])

    @property
    def centres(self) -> NDArray[np.uint8]:
        return pack_rows(self._patches)

    @property
    def boxes(self) -> NDArray[np.intp]:
        """Of all places, group by group."""
        corners = np.full((self.sizes.sum(), 2), np.iinfo(np.intp).max)
        ends = np.zeros_like(corners)
        np.minimum.at(corners, self._place_of_tile, self._boxes[:, :2])
        np.maximum.at(ends, self._place_of_tile, self._boxes[:, :2] + self._boxes[:, 2:])
        return np.hstack([corners, ends - corners])

    def vectors(self, patches: NDArray[np.intp]) -> NDArray[np.float32]:
        """Of the places in some patches, which are given in rising order."""
        if not self._tiles:
            return self._patches[patches].astype(np.float32)
        tiles = np.concatenate([unpack_tiles(self._tiles[n], self._patches[n]) for n in patches])
        places = self._place_of_tile[np.isin(self._owners, patches)]
        members = (np.unique(places)[:, None] == places).astype(np.float32)
        return members @ tiles / members.sum(axis=1, keepdims=True)


def read_patches(connection: Connection, collage_id: int) -> list[Patch]:
    signature = read_signature(connection, collage_id, tiles=True)
    pictures = Pictures(connection, collage_id)
    tile_boxes = _split(_read(connection, "tiles", collage_id)[0])
    return [
        Patch(
            box=box,
            share=float(signature.shares[i]),
            vector=signature.vectors[i],
            barcode=signature.barcodes[i],
            tile_boxes=_unpack_boxes(tile_boxes[i]) if tile_boxes else [box],
            tile_vectors=signature.tiles[i] if signature.tiles else signature.vectors[i : i + 1],
            thumbnail=pictures.thumbnail(i),
        )
        for i, box in enumerate(pictures.boxes)
    ]


def verify_collage(connection: Connection, case_id: int) -> None:
    collage_id = find_collage(connection, case_id)
    read_signature(connection, collage_id)
    _read(connection, "tiles", collage_id)
    Pictures(connection, collage_id)


def _read(connection: Connection, table: str, collage_id: int) -> tuple[bytes, ...]:
    """One part of a collage, verified."""
    row = connection.execute(
        f"SELECT case_id, id, {COLLAGE_PARTS[table]}, {table}_checksum FROM collages "
        f"LEFT JOIN {table} ON collage_id = id WHERE id = ?",
        (collage_id,),
    ).fetchone()
    if row is None:
        raise ArchiveError(_CHANGED)
    if not is_sound(row[1:]):
        raise damage(connection, row[0])
    return row[2:-1]


def _pack_boxes(boxes: Sequence[Box]) -> bytes:
    return np.array(boxes, "<i4").tobytes()


def _unpack_boxes(data: bytes) -> list[Box]:
    return [Box(*box) for box in struct.iter_unpack("<4i", data)]


def _join(parts: Iterable[bytes]) -> bytes:
    return b"".join(struct.pack("<I", len(part)) + part for part in parts)


def _split(data: bytes) -> list[bytes]:
    parts, start = [], 0
    while start < len(data):
        (length,) = struct.unpack_from("<I", data, start)
        start += 4 + length
        parts.append(data[start - length : start])
    return parts
