"""A lab's archive of diagnosed slides."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from napari_splice.archive.case import Case
from napari_splice.archive.case_table.labelling import LabelReport, label
from napari_splice.archive.case_table.matching import SlideNames
from napari_splice.archive.case_table.table import read_table
from napari_splice.archive.indexing.adding import Indexing
from napari_splice.archive.indexing.jobs import IndexReport
from napari_splice.archive.indexing.reembedding import reembed
from napari_splice.archive.indexing.relinking import RelinkReport, relink
from napari_splice.archive.opening import File, open_case
from napari_splice.archive.queries.searchable import SearchableArchive
from napari_splice.archive.store import cases
from napari_splice.archive.store.database import Database
from napari_splice.archive.store.recipes import read_recipe, read_weights
from napari_splice.cluster import Workers
from napari_splice.embedding import (
    DEFAULT_ENCODER,
    Recipe,
    install_weights,
    make_recipe,
    portable_weights,
    uses_encoder,
)
from napari_splice.errors import ArchiveError
from napari_splice.files import refuse_existing
from napari_splice.progress import Progress, silent
from napari_splice.slide import Slide, check_mpp
from napari_splice.slide.finding import Paths


class Archive(SearchableArchive):
    """One SQLite file. Any thread may call any method, and other processes may share the file."""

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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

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

    def case_of(self, slide: Slide) -> Case | None:
        """The case with this slide's content, under whatever name."""
        with self._database.reading() as connection:
            case_id = cases.find_case(connection, slide.identity)
            return None if case_id is None else cases.read_case(connection, case_id)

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
        return open_case(self._database, case)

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
            workers=Workers(workers, scheduler),
            progress=progress,
        )

    def label(self, table: File) -> LabelReport:
        """Import a case table. Its empty cells leave the archive's values as they are."""
        report = label(self._database, Path(table))
        self._snapshots.store_statistics()
        return report

    def set_value(self, case_id: int, column: str, value: str) -> None:
        """Correct one value, or clear it with an empty one."""
        with self._database.writing() as connection:
            cases.set_value(connection, case_id, column, value)

    def remove(self, case_ids: Iterable[int]) -> list[Case]:
        """Erase cases, all or none. Their slides are not touched."""
        with self._database.writing() as connection:
            removed = cases.remove_cases(connection, case_ids)
        self._snapshots.store_statistics()
        self._database.shrink()
        return removed

    def relink(self, paths: Paths, progress: Progress = silent) -> RelinkReport:
        """Find moved or renamed slides, by their content, among some files and folders."""
        return relink(self._database, paths, progress)

    def reembed(
        self,
        encoder: str,
        progress: Progress = silent,
        *,
        workers: int = 1,
        scheduler: str | None = None,
    ) -> IndexReport:
        """Move to another encoder, keeping the labels. If any slide fails, the old one stays."""
        pool = Workers(workers, scheduler)
        self._database.check_writable()
        recipe = make_recipe(encoder, self.recipe.collage, progress)
        report = reembed(self._database, recipe, pool, progress)
        self._install_weights()
        self._snapshots.store_statistics()
        return report

    def _install_weights(self) -> None:
        """Make an encoder that the archive carries available to `load_encoder` here."""
        with self._database.reading() as connection:
            recipe, weights = read_recipe(connection), read_weights(connection)
        if weights is not None:
            install_weights(recipe, weights)


def index_slides(
    paths: Paths,
    archive: Archive | File,
    *,
    encoder: str | None = None,
    labels: File | None = None,
    mpp: float | None = None,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> IndexReport:
    """As `Archive.add`, but an archive that does not exist is made, once it has a slide."""
    archive = archive if isinstance(archive, Archive) else Archive(archive)
    if mpp is not None:
        check_mpp(mpp, "these slides")
    if encoder and archive._database.exists() and not uses_encoder(archive.recipe, encoder):
        raise ArchiveError(
            f"{archive.path} uses the encoder {archive.recipe.encoder}. "
            f"Re-embed it to change to {encoder}."
        )
    report = Indexing(archive._database, progress).run(
        paths,
        None if labels is None else read_table(Path(labels)),
        mpp,
        workers or Workers(),
        lambda: make_recipe(encoder or DEFAULT_ENCODER, progress=progress),
    )
    if archive.path.exists():
        archive._snapshots.store_statistics()
    return report
