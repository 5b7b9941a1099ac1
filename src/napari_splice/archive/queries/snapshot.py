"""What a search keeps in memory: every barcode, and the columns that it has needed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive.case import Case
from napari_splice.archive.store.cases import read_cases, read_column
from napari_splice.archive.store.collages import read_barcodes, read_signature
from napari_splice.archive.store.database import Connection, Database, state
from napari_splice.archive.store.recipes import read_statistics, write_statistics
from napari_splice.errors import ArchiveError
from napari_splice.search import (
    TILED_SAMPLE,
    ArchiveStatistics,
    BarcodeIndex,
    Ranker,
    Scale,
    Signature,
    SlideLabels,
    fit_statistics,
    sample_slides,
)

_CACHED_BYTES = 600e6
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
    labels: dict[str, SlideLabels] = field(default_factory=dict)
    statistics: dict[int, ArchiveStatistics] = field(default_factory=dict)

    @classmethod
    def load(cls, connection: Connection) -> "Catalogue":
        collages, labels = state(connection, "collages"), state(connection, "labels")
        return cls(collages, labels, *read_barcodes(connection))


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
    def statistics(self) -> ArchiveStatistics:
        """The stored statistics, or a new one if the archive has outgrown that."""
        drift = state(self.connection, "drift")
        kept = self.catalogue.statistics
        if drift not in kept:
            kept[drift] = _stored_statistics(self.connection) or fit_statistics(*self.sample())
        return kept[drift]

    def sample(self) -> tuple[list[Signature], list[str | None]]:
        """The signatures and patients that a statistics is fitted on."""
        slides = sample_slides(len(self)).tolist()
        patients = self.column("patient")
        return (
            [self.signature(slide, tiles=i < TILED_SAMPLE) for i, slide in enumerate(slides)],
            [patients[slide] for slide in slides],
        )

    def ranker(self, scale: Scale, column: str) -> Ranker:
        """Ranks for a vote on a column."""
        labels = self.catalogue.labels
        if column not in labels:
            labels[column] = SlideLabels(self.column(column), self.column("patient"))
        tiles = scale == "region"
        cached = _CACHED_WITH_TILES if tiles else _CACHED_SIGNATURES
        signature = partial(self.signature, tiles=tiles)
        return Ranker(
            scale, labels[column], self.statistics, signature, cached, self.catalogue.index
        )


class Snapshot(NamedTuple):
    """The archive at one moment, for long work that must not keep writers waiting."""

    cases: list[Case]
    barcodes: BarcodeIndex
    statistics: ArchiveStatistics
    signature: Callable[[int], Signature]
    """The signature of the case at a position; an error if that has changed since."""

    def ranker(self, labels: SlideLabels) -> Ranker:
        # Each signature is kept as stored and, in twice the bytes, projected.
        sample = sample_slides(len(self.cases))[:50]
        size = np.mean([self.signature(slide).vectors.nbytes for slide in sample])
        cached = max(1, int(_CACHED_BYTES / (3 * size)))
        return Ranker("refined", labels, self.statistics, self.signature, cached, self.barcodes)

    @property
    def yardstick(self) -> ArchiveStatistics:
        return self.statistics


class Snapshots:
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
            return Snapshot(cases, view.catalogue.index, view.statistics, signature)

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
                catalogue = replace(catalogue, labels_revision=labels, columns={}, labels={})
            self._catalogue = catalogue
            return catalogue

    def store_statistics(self) -> None:
        """Refit an outgrown statistics now, so that no search has to."""
        with self._database.reading() as connection:
            if _stored_statistics(connection):
                return
            view = View(connection, self._load(connection))
            if not len(view):
                return
            sample, fitted_at = view.sample(), _revision(connection)
        data = fit_statistics(*sample).to_bytes()
        with self._database.writing() as connection:
            if _revision(connection) == fitted_at:
                write_statistics(connection, data)


def _revision(connection: Connection) -> tuple[int, int]:
    return state(connection, "collages"), state(connection, "drift")


def _stored_statistics(connection: Connection) -> ArchiveStatistics | None:
    data = read_statistics(connection)
    try:
        return None if data is None else ArchiveStatistics.from_bytes(data)
    except ValueError:  # Of another version.
        return None
