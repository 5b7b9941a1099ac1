"""Applying a case table to the slides of an archive."""

from collections.abc import Iterable

from napari_splice.archive.case_table.matching import SlideNames, match_rows
from napari_splice.archive.case_table.table import (
    CaseTable,
    Table,
    TablePreview,
    preview,
    read_table,
)
from napari_splice.archive.editing import LabelReport, apply_table
from napari_splice.archive.opening import File
from napari_splice.archive.store import cases
from napari_splice.archive.store.database import Connection, Database
from napari_splice.archive.store.history import MPP
from napari_splice.errors import TableError
from napari_splice.location import Place


def read_for(database: Database, table: Table | File) -> CaseTable:
    """Read a table with the choices of columns that an archive remembers."""
    return read_table(table, _remembered(database))


def preview_for(database: Database | None, table: Table, slides: Iterable[Place]) -> TablePreview:
    locations = list(map(str, slides))
    if database is not None and database.exists():
        with database.reading() as connection:
            locations += cases.read_locations(connection)
    names = SlideNames(dict.fromkeys(locations, True))
    remembered = [] if database is None else _remembered(database)
    return preview(table, remembered, lambda cell: bool(names.find(cell)))


def _remembered(database: Database) -> list[dict[str, str]]:
    if not database.exists():
        return []
    with database.reading() as connection:
        return cases.read_column_choices(connection)


def remember_columns(connection: Connection, table: CaseTable) -> None:
    if table.chosen:
        cases.write_column_choice(connection, table.chosen)


def label(database: Database, source: Table | File, replace_edits: bool) -> LabelReport:
    table = read_for(database, source)
    with database.reading() as connection:
        locations = cases.read_locations(connection)
    labels = match_rows(table, locations)
    if not labels:
        raise TableError(
            f"No row of {table.path} could be used for a slide of this archive. "
            f"{table.problems[-1]}"
        )
    report = LabelReport(problems=table.problems, columns=table.columns)
    with database.writing() as connection:
        apply_table(
            connection, report, table.source, labels, "nothing" if replace_edits else "edits"
        )
        remember_columns(connection, table)
    if changed := sum(edit.column == MPP for edit in report.replaced):
        report.problems.append(
            f"{table.path.name} gives a new µm/px for {changed} of the slides. "
            "Index them again for it to take effect."
        )
    return report
