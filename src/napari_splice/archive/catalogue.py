"""What a search keeps in memory: every barcode, and the columns that it has needed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive.cases import read_cases, read_column
from napari_splice.archive.collages import read_signature
from napari_splice.archive.database import Connection, Database, set_state, state
from napari_splice.archive.ranking import Panel, Ranker
from napari_splice.archive.records import Case
from napari_splice.errors import ArchiveError
from napari_splice.search import (
    TILED_SAMPLE,
    BarcodeIndex,
    Scale,
    Signature,
    Yardstick,
    fit_yardstick,
    sample_slides,
)

_ALWAYS_REFIT_BELOW = 1000
_CACHED_SIGNATURES = 1000
_CACHED_WITH_TILES = 20


@dataclass(frozen=True)
class Catalogue:
    """The archive at one revision. A slide's position is the same in every array."""

    collages_revision: int
    labels_revision: int
    case_ids: NDArray[np.int64]
    collage_ids: NDArray[np.int64]
    index: BarcodeIndex
    columns: dict[str, list[str | None]] = field(default_factory=dict)
    panels: dict[str, Panel] = field(default_factory=dict)
    yardsticks: dict[int, Yardstick] = field(default_factory=dict)

    @classmethod
    def load(cls, connection: Connection) -> "Catalogue":
        ids, barcodes = [], bytearray()
        for case_id, collage_id, patches, blob in connection.execute(
            "SELECT case_id, id, patches, barcodes FROM collages WHERE recipe_id = ? "
            "ORDER BY case_id",
            (state(connection, "recipe"),),
        ):
            ids.append((case_id, collage_id, patches))
            barcodes += blob
        case_ids, collage_ids, counts = np.array(ids, np.int64).reshape(-1, 3).T.copy()
        offsets = np.concatenate([[0], counts.cumsum()])
        width = len(barcodes) // offsets[-1] if ids else 1
        index = BarcodeIndex(np.frombuffer(barcodes, np.uint8).reshape(-1, width), offsets)
        revisions = state(connection, "collages"), state(connection, "labels")
        return cls(*revisions, case_ids, collage_ids, index)


class View:
    """A catalogue and the rows behind it, inside one transaction."""

    def __init__(self, connection: Connection, catalogue: Catalogue) -> None:
        self.connection = connection
        self.catalogue = catalogue

    def __len__(self) -> int:
        return len(self.catalogue.case_ids)

    def collage_id(self, slide: int) -> int:
        return int(self.catalogue.collage_ids[slide])

    def column(self, name: str) -> list[str | None]:
        """Each slide's value in a column."""
        columns = self.catalogue.columns
        if name not in columns:
            values = read_column(self.connection, name)
            shared = {value: value for value in values.values()}
            in_order = map(values.get, self.catalogue.case_ids.tolist())
            columns[name] = [None if value is None else shared[value] for value in in_order]
        return columns[name]

    def signature(self, slide: int, *, tiles: bool = False) -> Signature:
        return read_signature(self.connection, self.collage_id(slide), tiles=tiles)

    @cached_property
    def yardstick(self) -> Yardstick:
        """The stored yardstick, or a new one if the archive has outgrown that."""
        drift = state(self.connection, "drift")
        kept = self.catalogue.yardsticks
        if drift not in kept:
            kept[drift] = _stored_yardstick(self.connection) or fit_yardstick(*self.sample())
        return kept[drift]

    def sample(self) -> tuple[list[Signature], list[str | None]]:
        """The signatures and patients that a yardstick is fitted on."""
        slides = sample_slides(len(self)).tolist()
        patients = self.column("patient")
        return (
            [self.signature(slide, tiles=i < TILED_SAMPLE) for i, slide in enumerate(slides)],
            [patients[slide] for slide in slides],
        )

    def ranker(self, scale: Scale) -> Ranker:
        """Ranks for a vote on the diagnosis."""
        panels = self.catalogue.panels
        if "diagnosis" not in panels:
            panels["diagnosis"] = Panel(self.column("diagnosis"), self.column("patient"))
        tiles = scale == "region"
        cached = _CACHED_WITH_TILES if tiles else _CACHED_SIGNATURES
        signature = partial(self.signature, tiles=tiles)
        return Ranker(scale, panels["diagnosis"], self.yardstick, signature, cached)


class Snapshot(NamedTuple):
    """The archive at one moment, for long work that must not keep writers waiting."""

    cases: list[Case]
    barcodes: BarcodeIndex
    yardstick: Yardstick
    signature: Callable[[int], Signature]
    """The signature of the case at a position; an error if that has changed since."""


class Views:
    """Gives views of the archive as it is now, reloading only what has changed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._catalogue: Catalogue | None = None
        self._lock = threading.Lock()

    @contextmanager
    def current(self) -> Iterator[View]:
        with self._database.reading() as connection:
            yield View(connection, self._load(connection))

    def snapshot(self) -> Snapshot:
        def signature(slide: int) -> Signature:
            with self._database.reading() as connection:
                return read_signature(connection, view.collage_id(slide))

        with self.current() as view:
            if not len(view):
                raise ArchiveError(f"{self._database.path} is empty. Index some slides first.")
            cases = read_cases(view.connection)
            return Snapshot(cases, view.catalogue.index, view.yardstick, signature)

    def forget(self) -> None:
        self._catalogue = None

    def _load(self, connection: Connection) -> Catalogue:
        collages, labels = state(connection, "collages"), state(connection, "labels")
        with self._lock:
            catalogue = self._catalogue
            if catalogue is None or catalogue.collages_revision != collages:
                catalogue = self._catalogue = None  # Not two in memory at once.
                catalogue = Catalogue.load(connection)
            elif catalogue.labels_revision != labels:
                catalogue = replace(catalogue, labels_revision=labels, columns={}, panels={})
            self._catalogue = catalogue
            return catalogue

    def store_yardstick(self) -> None:
        """Refit an outgrown yardstick now, so that no search has to."""
        with self._database.reading() as connection:
            if _stored_yardstick(connection):
                return
            view = View(connection, self._load(connection))
            if not len(view):
                return
            sample, fitted_at = view.sample(), _revision(connection)
        data = fit_yardstick(*sample).to_bytes()
        with self._database.writing() as connection:
            if _revision(connection) == fitted_at:
                row = state(connection, "recipe"), data
                connection.execute("INSERT OR REPLACE INTO yardstick VALUES (?, ?)", row)
                set_state(connection, "fitted", state(connection, "drift"))


def _revision(connection: Connection) -> tuple[int, int]:
    return state(connection, "collages"), state(connection, "drift")


def _stored_yardstick(connection: Connection) -> Yardstick | None:
    slides = connection.execute("SELECT count(*) FROM cases").fetchone()[0]
    allowed = 0 if slides < _ALWAYS_REFIT_BELOW else slides // 10
    if state(connection, "drift") - state(connection, "fitted") > allowed:
        return None
    query = "SELECT data FROM yardstick WHERE recipe_id = ?"
    row = connection.execute(query, (state(connection, "recipe"),)).fetchone()
    try:
        return None if row is None else Yardstick.from_bytes(row[0])
    except ValueError:  # Of another version.
        return None
