"""A lab's archive of diagnosed slides."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from napari_splice.archive import editing
from napari_splice.archive.case import Case
from napari_splice.archive.case_table.labelling import label, preview_for, read_for
from napari_splice.archive.case_table.matching import SlideNames
from napari_splice.archive.case_table.table import Table, TablePreview
from napari_splice.archive.editing import LabelReport
from napari_splice.archive.indexing.adding import Indexing
from napari_splice.archive.indexing.checking import CheckReport, check
from napari_splice.archive.indexing.jobs import IndexReport
from napari_splice.archive.indexing.planning import Batch, IndexPlan
from napari_splice.archive.indexing.reembedding import reembed
from napari_splice.archive.indexing.relinking import RelinkReport, relink
from napari_splice.archive.indexing.tiling import add_tiles, slides_due
from napari_splice.archive.indexing.waiting import discard_waiting
from napari_splice.archive.opening import File, open_case
from napari_splice.archive.queries.searchable import SearchableArchive
from napari_splice.archive.spelling import similar_spellings
from napari_splice.archive.store import cases, history, places
from napari_splice.archive.store.database import Connection, Database
from napari_splice.archive.store.history import Change, Edit
from napari_splice.archive.store.inputs import take_over_corrections
from napari_splice.archive.store.recipes import read_recipe, read_weights
from napari_splice.cluster import Workers
from napari_splice.embedding import (
    DEFAULT_ENCODER,
    Recipe,
    install_weights,
    load_encoder,
    make_recipe,
    portable_weights,
    uses_encoder,
)
from napari_splice.embedding.recipe import Colour
from napari_splice.errors import ArchiveError
from napari_splice.files import refuse_existing
from napari_splice.location import Place, as_location, canonical, is_url
from napari_splice.patching import CollageSettings, clear_corrections, save_mask, save_region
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
        return sorted(self._counts(column), key=str.casefold)

    def similar_spellings(self, column: str) -> list[list[str]]:
        """Groups of a column's values that look like one, each with its commonest first."""
        return similar_spellings(self._counts(column))

    def _counts(self, column: str) -> Counter[str]:
        with self._database.reading() as connection:
            values, _ = cases.read_column(connection, cases.find_column(connection, column))
        return Counter(values.values())

    def column(self, typed: str) -> str:
        """The column that a name means, such as "site" for "Organ"."""
        with self._database.reading() as connection:
            return cases.find_column(connection, typed)

    def case_of(self, slide: Slide) -> Case | None:
        """The case with this slide's content, under whatever name."""
        with self._database.reading() as connection:
            case_id = cases.find_case(connection, slide.identity)
            return None if case_id is None else cases.require_cases(connection, [case_id])[0]

    def cases_named(self, names: Iterable[str]) -> list[Case]:
        """The one case that each name or path means, by the rules of a case table."""
        at: dict[str, list[Case]] = {}  # A file that was replaced has left a case behind.
        for case in self.cases():
            at.setdefault(case.location, []).append(case)
        index = SlideNames({location: location for location in at})
        found = []
        for name in names:
            path = as_location(name)
            name = str(path) if is_url(name) else name
            typed = name if path.name == str(path) else str(canonical(path))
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
        labels: Table | File | None = None,
        mpp: float | None = None,
        replace_edits: bool = False,
        tiles: bool | None = None,
        defer_tiles: bool = False,
        workers: int = 1,
        scheduler: str | None = None,
        progress: Progress = silent,
    ) -> IndexReport:
        """Index the new and the corrected slides among some files and folders.

        `labels` is a case table for them, which undoes no correction unless `replace_edits` is
        set. `mpp` serves the new ones that state no plausible µm/px. `tiles` is as for
        `set_indexes_tiles`. All collages are stored before any tiles, which `defer_tiles` leaves
        to a later `add_tiles`.
        """
        len(self)  # It must exist.
        return index_slides(
            paths,
            self,
            labels=labels,
            mpp=mpp,
            replace_edits=replace_edits,
            tiles=tiles,
            defer_tiles=defer_tiles,
            workers=Workers(workers, scheduler),
            progress=progress,
        )

    @property
    def indexes_tiles(self) -> bool:
        """Whether slides get every tile indexed, or only their collage."""
        with self._database.reading() as connection:
            return places.indexes_tiles(connection, read_recipe(connection))

    def set_indexes_tiles(self, tiles: bool) -> None:
        """Choose every tile, or collages alone, for all that is indexed from now on.

        Until then, it is every tile with our own encoder, but for remote slides.
        """
        with self._database.writing() as connection:
            places.write_tile_choice(connection, tiles)

    def lacking_tiles(self) -> int:
        """How many slides `add_tiles` would work on."""
        with self._database.reading() as connection:
            return len(slides_due(connection))

    def add_tiles(
        self, progress: Progress = silent, *, workers: int = 1, scheduler: str | None = None
    ) -> IndexReport:
        """Index every tile of the slides that have only their collage so far."""
        self._database.check_writable()
        report = add_tiles(self._database, Workers(workers, scheduler), progress)
        if report.tiled:
            self._snapshots.store_statistics()
        return report

    def add_slide(
        self,
        slide: Slide,
        values: Mapping[str, str] | None = None,
        progress: Progress = silent,
        *,
        defer_tiles: bool = False,
    ) -> IndexReport:
        """Index an open slide, if need be, and set its values as `set_value` does."""
        values = {self.column(column): value for column, value in (values or {}).items() if value}
        self._database.check_writable()
        batch = Batch(self._database, None, "corrections")
        batch.take_open(self.calibrated(slide))
        report = Indexing(batch, progress).run(Workers(), lambda: self.recipe)
        if not report.failed:
            with self._database.writing() as connection:
                if case_id := cases.find_case(connection, slide.identity):
                    editing.set_values(connection, report, case_id, values)
            if not defer_tiles:
                report.include_tiles(add_tiles(self._database, Workers(), progress, batch.jobs))
        self._snapshots.store_statistics()
        return report

    def clear_region(self, slide: Slide, progress: Progress = silent) -> IndexReport:
        """Lift a slide's collage region, whoever drew it, and index its case again if it has one.

        A painted mask stays.
        """
        if indexed := self.case_of(slide) is not None:
            self._database.check_writable()
        if (kept := self.corrections_of(slide)).mask is None:
            clear_corrections(slide)
        else:
            save_mask(slide, kept.mask, kept.downsample)
            save_region(slide, [])
        if not indexed:
            return IndexReport()
        with self._database.writing() as connection:
            take_over_corrections(connection, slide.identity)
        return self.add_slide(slide, progress=progress)

    def label(self, table: Table | File, *, replace_edits: bool = False) -> LabelReport:
        """Import a case table. Its empty cells change nothing, and values typed by hand stay."""
        report = label(self._database, table, replace_edits)
        self._snapshots.store_statistics()
        return report

    def set_value(self, case_id: int, column: str, value: str) -> LabelReport:
        """Correct one value, or clear it with an empty one."""
        with self._database.writing() as connection:
            return editing.set_values(connection, LabelReport(), case_id, {column: value})

    def accept(self, conflicts: Iterable[Edit]) -> LabelReport:
        """Take the values that a report's conflicts offered."""
        return self._change(lambda connection: editing.accept(connection, conflicts))

    def merge(self, column: str, values: Iterable[str], into: str) -> LabelReport:
        """Make several values of a column one, now and in the tables that are imported later."""
        return self._change(lambda connection: editing.merge(connection, column, values, into))

    def undo(self, change: int | None = None) -> LabelReport:
        """Undo a change by its number, or the latest that stands. Undoing an undo redoes."""
        return self._change(lambda connection: editing.undo(connection, change))

    def _change(self, make: Callable[[Connection], LabelReport]) -> LabelReport:
        with self._database.writing() as connection:
            report = make(connection)
        self._snapshots.store_statistics()
        return report

    def history(self, case_id: int | None = None, limit: int = 100) -> list[Change]:
        """The latest changes of labels, newest first: all, or those that touched one case."""
        with self._database.reading() as connection:
            return history.read_changes(connection, case_id, limit)

    def edits(self, change: int) -> list[Edit]:
        """What a change did, cell by cell."""
        with self._database.reading() as connection:
            return history.read_edits(connection, change)

    def check(self, progress: Progress = silent, *, repair: bool = True) -> CheckReport:
        """Find the cases that have changed on the disk, and index or label them again."""
        report = check(self._database, repair, progress)
        if report.repaired:
            with self._database.reading() as connection:
                mended = {cases.read_identity(connection, case.id) for case in report.repaired}
            tiling = add_tiles(self._database, Workers(), progress, mended)
            report.problems += [reason for _, reason in tiling.failed]
            self._snapshots.store_statistics()
        return report

    def remove(self, case_ids: Iterable[int]) -> list[Case]:
        """Erase cases, all or none. Their slides are not touched."""
        with self._database.writing() as connection:
            identities = {file.id: each for each, file in cases.read_files(connection).items()}
            removed = cases.remove_cases(connection, case_ids)
        for case in removed:  # A stopped re-embedding may hold its pictures.
            discard_waiting(self._database.path, identities[case.id])
        self._snapshots.store_statistics()
        self._database.shrink()
        return removed

    def relink(self, paths: Paths, progress: Progress = silent) -> RelinkReport:
        """Find moved or renamed slides, by their content, among some files and folders."""
        return relink(self._database, paths, progress)

    def reembed(
        self,
        encoder: str | None = None,
        progress: Progress = silent,
        *,
        collage: CollageSettings | None = None,
        colour: Colour | None = None,
        tiles: bool | None = None,
        workers: int = 1,
        scheduler: str | None = None,
    ) -> IndexReport:
        """Move to another encoder, keeping the labels. If any slide fails, the old one stays.

        What is not given stays as it is, but the defaults of an outdated recipe become today's.
        Slides that lack their tiles then get them. `tiles` is as for `set_indexes_tiles`.
        """
        pool = Workers(workers, scheduler)
        self._database.check_writable()
        kept = None
        with suppress(ArchiveError):  # A damaged recipe gives way too.
            present = self.recipe
            kept = present.renewed()
            kept = replace(kept, collage=collage or kept.collage, colour=colour or kept.colour)
            if present.outdated and present.encoder == "dino-s16":
                encoder = encoder or DEFAULT_ENCODER
            collage, colour = kept.collage, kept.colour
        if kept and not encoder:
            recipe = kept
            load_encoder(recipe, progress)
        else:
            recipe = _make_recipe(encoder, collage, colour, progress)
        report = reembed(self._database, recipe, pool, progress)
        self._install_weights()
        if not report.failed:
            if tiles is not None:
                self.set_indexes_tiles(tiles)
            report.include_tiles(add_tiles(self._database, pool, progress))
            self._snapshots.store_statistics()
        return report

    def _install_weights(self) -> None:
        """Make an encoder that the archive carries available to `load_encoder` here."""
        with self._database.reading() as connection:
            recipe, weights = read_recipe(connection), read_weights(connection)
        if weights is not None:
            install_weights(recipe, weights)


def preview_table(
    path: File,
    archive: Archive | File | None = None,
    slides: Iterable[Place] = (),
    encoding: str | None = None,
) -> TablePreview:
    """A table's first rows, and which column seems to be which.

    The columns that an archive remembers come first, and the names of slides help to find theirs.
    """
    database = None if archive is None else _archive(archive)._database
    return preview_for(database, Table(path, encoding=encoding), slides)


def plan_indexing(
    paths: Paths,
    archive: Archive | File,
    *,
    labels: Table | File | None = None,
    mpp: float | None = None,
    progress: Progress = silent,
) -> IndexPlan:
    """What `index_slides` would index, and which slides lack what. Nothing is written."""
    return _find(paths, _archive(archive), labels, mpp, False, progress).plan


def index_slides(
    paths: Paths,
    archive: Archive | File,
    *,
    encoder: str | None = None,
    collage: CollageSettings | None = None,
    colour: Colour | None = None,
    labels: Table | File | None = None,
    mpp: float | None = None,
    replace_edits: bool = False,
    tiles: bool | None = None,
    defer_tiles: bool = False,
    workers: Workers | None = None,
    progress: Progress = silent,
    planned: Callable[[IndexPlan], None] = lambda _: None,
) -> IndexReport:
    """As `Archive.add`, but an archive that does not exist is made, once it has a slide.

    `encoder`, `collage` and `colour` are a new archive's. `planned` is called before any slide
    is embedded.
    """
    archive = _archive(archive)
    if archive._database.exists():
        _require_recipe(archive, encoder, collage, colour)
    archive._database.check_writable()
    batch = _find(paths, archive, labels, mpp, replace_edits, progress)
    planned(batch.plan)
    workers = workers or Workers()
    report = Indexing(batch, progress, tiles).run(
        workers, lambda: _make_recipe(encoder, collage, colour, progress)
    )
    if archive.path.exists():
        if not defer_tiles:
            report.include_tiles(add_tiles(archive._database, workers, progress, batch.jobs))
        archive._snapshots.store_statistics()
    return report


def _archive(archive: Archive | File) -> Archive:
    return archive if isinstance(archive, Archive) else Archive(archive)


def _make_recipe(
    encoder: str | None, collage: CollageSettings | None, colour: Colour | None, progress: Progress
) -> Recipe:
    return make_recipe(encoder or DEFAULT_ENCODER, collage, progress, colour=colour or "normalised")


def _require_recipe(
    archive: Archive, encoder: str | None, collage: CollageSettings | None, colour: Colour | None
) -> None:
    recipe = archive.recipe
    if encoder and not uses_encoder(recipe, encoder):
        raise ArchiveError(
            f"{archive.path} uses the encoder {recipe.encoder}. Re-embed it to change to {encoder}."
        )
    if collage not in (None, recipe.collage) or colour not in (None, recipe.colour):
        raise ArchiveError(
            f"{archive.path} was made with other settings. Re-embed it to change them."
        )


def _find(
    paths: Paths,
    archive: Archive,
    labels: Table | File | None,
    mpp: float | None,
    replace_edits: bool,
    progress: Progress,
) -> Batch:
    if mpp is not None:
        check_mpp(mpp, "these slides")
    table = None if labels is None else read_for(archive._database, labels)
    batch = Batch(archive._database, table, "nothing" if replace_edits else "corrections")
    batch.find(paths, mpp, progress)
    return batch
