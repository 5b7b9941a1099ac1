"""What a search keeps in memory: every barcode, the statistics, and the columns that it needed."""

import hashlib
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from napari_splice.archive.case import Case
from napari_splice.archive.spelling import patient_key
from napari_splice.archive.store.cases import cases_with, read_cases, read_column
from napari_splice.archive.store.checksums import DamagedCaseError, damage
from napari_splice.archive.store.collages import cases_left_out, read_barcodes, read_signature
from napari_splice.archive.store.database import Connection, Database, state
from napari_splice.archive.store.looks import read_rescans
from napari_splice.archive.store.places import ArchivePlaces
from napari_splice.archive.store.recipes import read_recipe, read_statistics, write_statistics
from napari_splice.cache import DiskCache
from napari_splice.embedding.encoders.base import Floats
from napari_splice.embedding.places import LEVELS
from napari_splice.errors import ArchiveError
from napari_splice.progress import Progress, silent
from napari_splice.search import (
    ArchiveStatistics,
    BarcodeIndex,
    LeaveOut,
    Load,
    PlaceIndex,
    QueryKind,
    Ranker,
    Signature,
    SlideLabels,
    Voting,
    fit_statistics,
)

_ALWAYS_REFIT_BELOW = 100
_EVALUATION_MEMORY = 600e6
_KEPT_VOTINGS = 8
_CACHE = DiskCache("statistics-1", 100_000_000)
_CHECKED_AT_ONCE = 500

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Catalogue:
    """The sound cases at one revision. A slide's position is the same in every array."""

    collages_revision: int
    labels_revision: int
    case_ids: NDArray[np.int64]
    collage_ids: NDArray[np.int64]
    barcodes: BarcodeIndex
    statistics: dict[Hashable, ArchiveStatistics] = field(default_factory=dict)
    labels: dict[str, SlideLabels] = field(default_factory=dict)
    votings: LRUCache[Hashable, Voting] = field(default_factory=lambda: LRUCache(_KEPT_VOTINGS))
    places: dict[int, ArchivePlaces] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def without(self, case_id: int) -> "Catalogue":
        kept = self.case_ids != case_id
        arrays = self.case_ids[kept], self.collage_ids[kept], self.barcodes.subset(kept)
        return Catalogue(self.collages_revision, self.labels_revision, *arrays)

    def signatures(
        self, connection: Connection, slides: Sequence[int], tiles: bool
    ) -> list[Signature]:
        return [read_signature(connection, int(self.collage_ids[s]), tiles=tiles) for s in slides]

    def places_of(self, connection: Connection, level: int) -> ArchivePlaces:
        with self.lock:
            if level not in self.places:
                self.places[level] = ArchivePlaces(connection, self.collage_ids.tolist(), level)
            return self.places[level]


class View:
    """A catalogue and the rows behind it, inside one transaction."""

    def __init__(self, connection: Connection, catalogue: Catalogue) -> None:
        self.connection = connection
        self.catalogue = catalogue
        self.load: Load = partial(catalogue.signatures, connection)

    def __len__(self) -> int:
        return len(self.catalogue.case_ids)

    def stored_places(self, level: int) -> ArchivePlaces:
        return self.catalogue.places_of(self.connection, level)

    def places(self, level: int) -> PlaceIndex:
        stored = self.stored_places(level)
        return PlaceIndex(stored.groups, partial(stored.read, self.connection))

    def having(self, column: str, value: str) -> NDArray[np.bool_]:
        self.labels(column)  # Notices damage.
        return np.isin(self.catalogue.case_ids, cases_with(self.connection, column, value))

    def allowed(self, where: Mapping[str, str]) -> NDArray[np.bool_]:
        """The slides that have the given value in each given column."""
        having = [self.having(column, value) for column, value in where.items()]
        return np.all([np.ones(len(self), bool), *having], axis=0)

    def labels(self, column: str) -> SlideLabels:
        kept = self.catalogue.labels
        if column not in kept:
            values, damaged = read_column(self.connection, column)
            if in_use := [case_id for case_id in damaged if case_id in self.catalogue.case_ids]:
                raise damage(self.connection, in_use[0])
            shared = {value: value for value in values.values()}
            in_order = [shared.get(values.get(i, "")) for i in self.catalogue.case_ids.tolist()]
            patients = (
                self._people(in_order) if column == "patient" else self.labels("patient").patients
            )
            kept[column] = SlideLabels(in_order, patients)
        return kept[column]

    def damage(self) -> list[str]:
        """A sentence for each case that is left out as damaged."""
        missing = cases_left_out(self.connection, self.catalogue.case_ids)
        return [str(damage(self.connection, case_id)) for case_id in missing]

    def statistics(self, kind: QueryKind = "slide") -> ArchiveStatistics:
        """The stored statistics; or, without any that will do, new ones for this user."""
        kept, key = self.catalogue.statistics, self._revision()
        found = kept.get(key)
        if found is None:
            found, changes = self.stored_statistics()
            # While a large archive is being indexed, the last statistics serve.
            if found and changes > (found.counts[0] if len(self) >= _ALWAYS_REFIT_BELOW else 0):
                found = None
        if found is None or kind not in found.trials:
            found = self._unstored_statistics({kind, *(found.trials if found else ())})
        if key not in kept:
            kept.clear()
        kept[key] = found
        return found

    def stored_statistics(self) -> tuple[ArchiveStatistics | None, int]:
        """With the number of slides that were added, removed or given another patient since."""
        data, changes = read_statistics(self.connection)
        try:
            return ArchiveStatistics.from_bytes(data or b"", self.catalogue.case_ids), changes
        except ValueError:
            return None, changes

    def voting(self, column: str, kind: QueryKind, where: Mapping[str, str]) -> Voting:
        statistics, votings = self.statistics(kind), self.catalogue.votings
        key = statistics, column, kind, tuple(where.items())
        with self.catalogue.lock:
            if key not in votings:
                trials = statistics.trials[kind]
                votings[key] = Voting(self.labels(column), trials, self.allowed(where))
            return votings[key]

    def _unstored_statistics(self, kinds: set[QueryKind]) -> ArchiveStatistics:
        """A search never writes to the archive, so these are kept in the cache folder."""
        catalogue, diagnoses = self.catalogue, self.labels("diagnosis")
        arrays = np.concatenate([catalogue.case_ids, diagnoses.groups, diagnoses.codes])
        recipe = read_recipe(self.connection).to_json()
        places = {level: self.places(level) for level in range(LEVELS) if level in kinds}
        digest = hashlib.sha256(arrays.data)
        for index in places.values():
            digest.update(index.groups.centres.data)
        key = recipe, catalogue.barcodes.digest, digest.hexdigest(), list(places)
        with suppress(ValueError):
            return ArchiveStatistics.from_bytes(_CACHE.load_bytes(key), catalogue.case_ids)
        statistics = fit_statistics(catalogue.barcodes, self.load, diagnoses, places=places)
        _CACHE.save_bytes(key, statistics.to_bytes(catalogue.case_ids))
        return statistics

    def _people(self, patients: list[str | None]) -> list[Hashable | None]:
        """Equal for one patient, however written, and for scans of one glass slide."""
        keys = {patient: patient and patient_key(patient) for patient in set(patients)}
        ids = self.catalogue.case_ids.tolist()
        people: list[Hashable | None] = [keys[patient] for patient in patients]
        place = {case_id: slide for slide, case_id in enumerate(ids)}
        same: dict[Hashable, Hashable] = {}

        def root(person: Hashable) -> Hashable:
            while person in same:
                person = same[person]
            return person

        for pair in read_rescans(self.connection):
            if all(case_id in place for case_id in pair):
                for case_id in pair:
                    people[place[case_id]] = people[place[case_id]] or case_id
                one, other = (root(people[place[case_id]]) for case_id in pair)
                if one != other:
                    same[one] = other
        return list(map(root, people))

    def _revision(self) -> Hashable:
        return state(self.connection, "drift"), state(self.connection, "fitted")


class Snapshot(NamedTuple):
    """The archive at one moment, for long work that must not keep writers waiting."""

    cases: list[Case]
    barcodes: BarcodeIndex
    statistics: ArchiveStatistics
    load: Load
    """Raises an error for a case that has changed since."""
    patients: Sequence[Hashable | None]
    damage: list[str]
    """Sentences on the cases that are left out."""

    def signature(self, slide: int) -> Signature:
        return self.load([slide], False)[0]

    def leave_out(self, labels: SlideLabels) -> LeaveOut:
        """Searches and votes as `Archive.search` does for the archive's own slides."""
        ranker = Ranker(self.barcodes, self.statistics.whitening, self.load, _EVALUATION_MEMORY)
        labels = SlideLabels(labels.values, self.patients)
        return LeaveOut(ranker, Voting(labels, self.statistics.trials["slide"]))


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

    def read(self, work: Callable[[View], _Result]) -> _Result:
        """The result of `work` on the present view, without the cases that it finds damaged."""

        def attempt() -> _Result:
            with self.current() as view:
                return work(view)

        return self._without_damage(attempt)

    def snapshot(self) -> Snapshot:
        return self._without_damage(self._snapshot)

    def forget(self) -> None:
        self._catalogue = None

    def store_statistics(self, progress: Progress = silent) -> None:
        """Refit outgrown statistics now, so that no search has to."""
        self._without_damage(partial(self._store_statistics, progress))

    def _without_damage(self, work: Callable[[], _Result]) -> _Result:
        met: set[int] = set()
        while True:
            try:
                return work()
            except DamagedCaseError as error:
                with self._lock:
                    if self._catalogue and error.case_id in self._catalogue.case_ids:
                        self._catalogue = self._catalogue.without(error.case_id)
                    elif error.case_id in met:
                        raise
                met.add(error.case_id)

    def _snapshot(self) -> Snapshot:
        with self.current() as view:
            if not len(view):
                raise ArchiveError(f"{self._database.path} is empty. Index some slides first.")
            catalogue = view.catalogue
            cases = read_cases(view.connection, catalogue.case_ids.tolist())
            for case in cases:
                if case.damaged:
                    raise damage(view.connection, case.id)
            load, patients = partial(self._signatures, catalogue), view.labels("patient").patients
            rest = view.statistics(), load, patients, view.damage()
        for first in range(0, len(cases), _CHECKED_AT_ONCE):  # Rather than in mid-evaluation.
            load(range(len(cases))[first : first + _CHECKED_AT_ONCE], False)
        return Snapshot(cases, catalogue.barcodes, *rest)

    def _store_statistics(self, progress: Progress) -> None:
        with self.current() as view:
            catalogue, diagnoses = view.catalogue, view.labels("diagnosis")
            if not len(view) or not _outgrown(*view.stored_statistics(), diagnoses):
                return
            revision = _revision(view.connection)
            stored = [view.stored_places(level) for level in range(LEVELS)]
        load = partial(self._signatures, catalogue)
        places = {n: PlaceIndex(s.groups, partial(self._members, s)) for n, s in enumerate(stored)}
        try:
            statistics = fit_statistics(
                catalogue.barcodes, load, diagnoses, progress, places=places
            )
        except DamagedCaseError:
            raise
        except ArchiveError:
            with self._database.reading() as connection:
                if _revision(connection) == revision:
                    raise
            return  # Whoever changed the archive meanwhile will fit them.
        data = statistics.to_bytes(catalogue.case_ids)
        with self._database.writing() as connection:
            if _revision(connection) == revision:
                write_statistics(connection, data)
        catalogue.statistics.clear()

    def _signatures(
        self, catalogue: Catalogue, slides: Sequence[int], tiles: bool
    ) -> list[Signature]:
        with self._database.reading() as connection:
            return catalogue.signatures(connection, slides, tiles)

    def _members(self, stored: ArchivePlaces, groups: NDArray[np.intp]) -> Floats:
        with self._database.reading() as connection:
            return stored.read(connection, groups)

    def _load(self, connection: Connection) -> Catalogue:
        collages, labels = state(connection, "collages"), state(connection, "labels")
        with self._lock:
            catalogue = self._catalogue
            if catalogue is None or catalogue.collages_revision != collages:
                catalogue = self._catalogue = None  # Not two in memory at once.
                catalogue = Catalogue(collages, labels, *read_barcodes(connection))
            elif catalogue.labels_revision != labels:
                fresh = LRUCache[Hashable, Voting](_KEPT_VOTINGS)
                catalogue = replace(
                    catalogue, labels_revision=labels, statistics={}, labels={}, votings=fresh
                )
            self._catalogue = catalogue
            return catalogue


def _revision(connection: Connection) -> tuple[int, int]:
    return state(connection, "collages"), state(connection, "drift")


def _outgrown(statistics: ArchiveStatistics | None, changes: int, diagnoses: SlideLabels) -> bool:
    """After any change to a small archive, and after one of a tenth to a large one."""
    if statistics is None:
        return True
    slides, diagnosed = statistics.counts
    if len(diagnoses.values) < _ALWAYS_REFIT_BELOW:
        return changes > 0
    return changes > slides // 10 or diagnoses.labelled.sum() > 1.1 * diagnosed
