"""A lab's archive of diagnosed slides."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Self

from napari_splice.archive import cases, upkeep
from napari_splice.archive.basis import current_basis, read_basis
from napari_splice.archive.catalogue import Snapshot, Views
from napari_splice.archive.database import Database, read_recipe, read_weights
from napari_splice.archive.indexing import Indexing
from napari_splice.archive.jobs import open_indexed
from napari_splice.archive.matching import SlideNames
from napari_splice.archive.query import Queries, Query, Region
from napari_splice.archive.records import (
    Case,
    IndexReport,
    LabelReport,
    Ranking,
    RelinkReport,
    SearchResult,
)
from napari_splice.archive.reembedding import reembed
from napari_splice.archive.searching import Search
from napari_splice.archive.table import read_table
from napari_splice.cluster import Workforce
from napari_splice.embedding import (
    DEFAULT_ENCODER,
    Patch,
    Recipe,
    install_weights,
    make_recipe,
    portable_weights,
)
from napari_splice.errors import ArchiveError, SlideError
from napari_splice.files import refuse_existing
from napari_splice.progress import Progress, silent
from napari_splice.slide import Slide, check_mpp, open_slide
from napari_splice.slide.finding import Paths

File = str | os.PathLike[str]


class Archive:
    """One SQLite file. Any thread may call any method, and other processes may share the file."""

    def __init__(self, path: File) -> None:
        self.path = Path(path).absolute()
        self._database = Database(self.path)
        self._views = Views(self._database)
        self._queries = Queries(self._database)

    @classmethod
    def create(cls, path: File, recipe: Recipe | None = None, progress: Progress = silent) -> Self:
        """A new, empty archive; by default with the default encoder, which may be fetched."""
        refuse_existing(Path(path), overwrite=False)
        recipe = recipe or make_recipe(progress=progress)
        Database.create(Path(path), recipe.to_json(), portable_weights(recipe))
        return cls(path)

    @classmethod
    def open(cls, path: File) -> Self:
        """An existing archive. Its barcodes are read at the first search, or by `warm_up`."""
        archive = cls(path)
        archive._install_weights()
        return archive

    def close(self) -> None:
        """Free the barcodes in memory. The file is open only while a method runs."""
        self._views.forget()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        with self._database.reading() as connection:
            return connection.execute("SELECT count(*) FROM cases").fetchone()[0]

    def __bool__(self) -> bool:
        return True  # Also when empty, so that `if archive:` means "one is open".

    @property
    def recipe(self) -> Recipe:
        with self._database.reading() as connection:
            return Recipe.from_json(read_recipe(connection))

    def snapshot(self) -> Snapshot:
        """Every case with its barcodes and vectors, for an evaluation."""
        return self._views.snapshot()

    def cases(self, where: Mapping[str, str] | None = None) -> list[Case]:
        """The cases in the order of indexing; with `where`, those that have the given values."""
        with self._database.reading() as connection:
            found = cases.read_cases(connection)
            for column, value in (where or {}).items():
                ids = set(cases.cases_with(connection, column, value))
                found = [case for case in found if case.id in ids]
            return found

    def columns(self) -> list[str]:
        """Diagnosis, patient, site and lab, then the case tables' further columns."""
        with self._database.reading() as connection:
            return list(cases.read_columns(connection))

    def values(self, column: str) -> list[str]:
        """The distinct values in a column, sorted."""
        with self._database.reading() as connection:
            return cases.read_values(connection, cases.find_column(connection, column))

    def column(self, typed: str) -> str:
        """The column that a name means, such as "site" for "Organ"."""
        with self._database.reading() as connection:
            return cases.find_column(connection, typed)

    def patches(self, case: Case) -> list[Patch]:
        """A case's stored collage, largest share first. Needs no slide file."""
        return self._queries.of_case(case).patches

    def case_of(self, slide: Slide) -> Case | None:
        """The case with this slide's content, under whatever name."""
        with self._database.reading() as connection:
            case_id = cases.find_case(connection, slide.identity)
            return None if case_id is None else cases.read_case(connection, case_id)

    def mpp_of(self, slide: Slide) -> float | None:
        """The µm/px that indexing and searching take for a slide, such as its case table's."""
        with self._database.reading() as connection:
            return current_basis(slide, read_basis(connection, slide.identity)).mpp or None

    def cases_named(self, names: Iterable[str]) -> list[Case]:
        """The one case that each name or path means, by the rules of a case table."""
        at: dict[str, list[Case]] = {}  # A file that was replaced has left a case behind.
        for case in self.cases():
            at.setdefault(case.location, []).append(case)
        index = SlideNames({location: location for location in at})
        found = []
        for name in names:
            path = Path(name)
            typed = str(path.parent.resolve() / path.name) if path.parent.parts else name
            locations = [typed] if typed in at else sorted(index.find(name))
            fits = [case for location in locations for case in at[location]]
            if len(fits) != 1:
                which = ", ".join(f"{case.location} (case {case.id})" for case in fits)
                raise ArchiveError(
                    f"Several slides are called “{name}”: {which}. Give its folder or case number."
                    if fits
                    else f"{self.path} has no slide called “{name}”."
                )
            found += fits
        return found

    def open_case(self, case: Case) -> Slide:
        """The case's slide, at the µm/px that it was indexed with; never another in its place."""
        with self._database.reading() as connection:
            case = cases.read_case(connection, case.id)
            query = "SELECT identity FROM cases WHERE id = ?"
            (identity,) = connection.execute(query, (case.id,)).fetchone()
        if not os.path.exists(case.location):  # noqa: PTH110  Never raises, unlike Path's.
            raise SlideError(f"{case.path} has moved or is offline. Relink the archive to find it.")
        return open_indexed(case.path, identity, case.mpp)

    def add(
        self,
        paths: Paths,
        *,
        labels: File | None = None,
        mpp: float | None = None,
        workers: int = 1,
        scheduler: str | None = None,
        progress: Progress = silent,
    ) -> IndexReport:
        """Index the new and the corrected slides among some files and folders.

        `labels` is a case table for them. `mpp` serves those that state no plausible µm/px.
        """
        len(self)  # It must exist.
        return index_slides(
            paths,
            self,
            labels=labels,
            mpp=mpp,
            workforce=Workforce(workers, scheduler),
            progress=progress,
        )

    def label(self, table: File) -> LabelReport:
        """Import a case table. Its empty cells leave the archive's values as they are."""
        report = upkeep.label(self._database, Path(table))
        self._views.store_yardstick()
        return report

    def set_value(self, case_id: int, column: str, value: str) -> None:
        """Correct one value, or clear it with an empty one."""
        with self._database.writing() as connection:
            cases.set_value(connection, case_id, column, value)

    def remove(self, case_ids: Iterable[int]) -> list[Case]:
        """Erase cases, all or none. Their slides are not touched."""
        with self._database.writing() as connection:
            removed = cases.remove_cases(connection, case_ids)
        self._views.store_yardstick()
        self._database.shrink()
        return removed

    def relink(self, paths: Paths, progress: Progress = silent) -> RelinkReport:
        """Find moved or renamed slides, by their content, among some files and folders."""
        return upkeep.relink(self._database, paths, progress)

    def reembed(
        self,
        encoder: str,
        progress: Progress = silent,
        *,
        workers: int = 1,
        scheduler: str | None = None,
    ) -> IndexReport:
        """Move to another encoder, keeping the labels. If any slide fails, the old one stays."""
        workforce = Workforce(workers, scheduler)
        self._database.check_writable()
        recipe = make_recipe(encoder, self.recipe.collage, progress)
        report = reembed(self._database, recipe, workforce, progress)
        self._install_weights()
        self._views.store_yardstick()
        return report

    def _install_weights(self) -> None:
        """Make an encoder that the archive carries available to `load_encoder` here."""
        with self._database.reading() as connection:
            recipe, weights = Recipe.from_json(read_recipe(connection)), read_weights(connection)
        if weights is not None:
            install_weights(recipe, weights)

    def warm_up(self) -> None:
        """Do now what the first search would wait for, apart from loading the encoder."""
        with self._views.current() as view:
            if len(view):
                view.catalogue.index.distances(view.signature(0).barcodes)
                view.ranker("refined").projected(0)

    def search(
        self,
        slide: Slide | Case | File,
        *,
        region: Region | None = None,
        patient: str | None = None,
        where: Mapping[str, str] | None = None,
        top: int = 10,
        ranking: Ranking = "refined",
        progress: Progress = silent,
    ) -> SearchResult:
        """The cases most like a slide, or like a region of it, and their vote.

        A region is a level-0 box, or polygons as (n, 2) arrays of x, y.
        The slide itself, its patient's slides and those of `patient` are left out. `where` keeps
        the cases that have the given value in each given column.
        """
        search = Search(patient, where or {}, top, ranking)
        (query,) = deque(self._growing_query(search, slide, region, progress), maxlen=1)
        with self._views.current() as view:
            return search.answer(view, query)

    def search_progressively(
        self,
        slide: Slide | Case | File,
        *,
        region: Region | None = None,
        patient: str | None = None,
        where: Mapping[str, str] | None = None,
        top: int = 10,
        ranking: Ranking = "refined",
        progress: Progress = silent,
    ) -> Iterator[SearchResult]:
        """As `search`, with a result after each embedded patch. Only the last has a vote."""
        search = Search(patient, where or {}, top, ranking)
        for query in self._growing_query(search, slide, region, progress):
            with self._views.current() as view:
                result = search.answer(view, query)
            yield result

    def _growing_query(
        self, search: Search, slide: Slide | Case | File, region: Region | None, progress: Progress
    ) -> Iterator[Query]:
        if not len(self):
            raise ArchiveError(f"{self.path} is empty. Index some slides into it first.")
        for column in search.where:
            self.column(column)
        if isinstance(slide, Slide):
            yield from self._queries.of_slide(slide, region, progress)
        elif isinstance(slide, Case) and region is None:
            yield self._queries.of_case(slide)
        else:
            with self.open_case(slide) if isinstance(slide, Case) else open_slide(slide) as opened:
                yield from self._queries.of_slide(opened, region, progress)


def index_slides(
    paths: Paths,
    archive: Archive | File,
    *,
    encoder: str | None = None,
    labels: File | None = None,
    mpp: float | None = None,
    workforce: Workforce | None = None,
    progress: Progress = silent,
) -> IndexReport:
    """As `Archive.add`, but an archive that does not exist is made, once it has a slide."""
    archive = archive if isinstance(archive, Archive) else Archive(archive)
    if mpp is not None:
        check_mpp(mpp, "these slides")
    if encoder and archive._database.exists() and not archive.recipe.uses(encoder):
        raise ArchiveError(
            f"{archive.path} uses the encoder {archive.recipe.encoder}. "
            f"Re-embed it to change to {encoder}."
        )
    report = Indexing(archive._database, progress).run(
        paths,
        None if labels is None else read_table(Path(labels)),
        mpp,
        workforce or Workforce(),
        lambda: make_recipe(encoder or DEFAULT_ENCODER, progress=progress),
    )
    if archive.path.exists():
        archive._views.store_yardstick()
    return report
