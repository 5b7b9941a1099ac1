"""Case tables: which column is which, and what each row says."""

import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from napari_splice.archive.case_table.columns import (
    ROLES,
    Choice,
    find_header,
    name_columns,
    names_a_file,
    propose,
    rank_header,
)
from napari_splice.archive.case_table.sheets import Sheet, read_sheets
from napari_splice.archive.spelling import (
    bare_heading,
    is_missing,
    preferred_spellings,
    spelling_key,
    tidy,
)
from napari_splice.errors import SlideError, TableError
from napari_splice.location import Location, as_location, is_url, without_secrets
from napari_splice.slide import check_mpp

_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_NO_NUMBER = {"", "none", "unknown"}
_ROUNDED_BY_EXCEL = re.compile(r"\d[.,]\d{1,5}E\+\d\d")
_PREVIEWED_ROWS = 20


class ColumnError(TableError):
    """A table's column of slides cannot be told."""


@dataclass(frozen=True)
class Table:
    """A case table's file, and what a user says of it.

    `columns` gives the heading for any of `ROLES`, or "" for one that the table lacks.
    """

    path: str | os.PathLike[str]
    columns: Choice = field(default_factory=dict)
    encoding: str | None = None

    def __post_init__(self) -> None:
        if unknown := set(self.columns) - set(ROLES):
            raise TableError(f"“{min(unknown)}” is none of the columns {', '.join(ROLES)}.")
        headings = [spelling_key(heading) for heading in self.columns.values() if heading]
        if len(set(headings)) < len(headings):
            raise TableError(f"One column of {self.path} was chosen for two purposes.")


class TablePreview(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    """The first few, each as long as `headings`."""
    columns: dict[str, str]
    """The heading proposed for each of `ROLES`, or ""."""


class Row(NamedTuple):
    place: str
    """Where a user finds it, such as "row 7"."""
    slide: str
    values: dict[str, str]
    """The cells that are filled in, by column. An `mpp` is the text of a positive float."""


@dataclass
class CaseTable:
    path: Path
    rows: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    """The heading that was taken for each role."""
    chosen: dict[str, str] = field(default_factory=dict)
    """Which column is which, if the user has said so."""
    urls: list[Location] = field(default_factory=list)
    """The slides that it names by their URL."""

    @property
    def source(self) -> str:
        return f"table {self.path.name}"

    def report(self, place: str, problem: str) -> None:
        self.problems.append(f"{self.path.name}, {place}: {problem}")


def preview(
    table: Table, remembered: Sequence[Choice], is_slide: Callable[[str], bool]
) -> TablePreview:
    """Of the first sheet with a column of slides. `is_slide` knows their names."""
    found = _headed_sheets(table, remembered, lambda cell: names_a_file(cell) or is_slide(cell))
    sheet, start, choice = max(found, key=lambda headed: bool(headed[2]["slide"]))
    headings = list(map(tidy, sheet.rows[start]))
    rows = [row for row in sheet.rows[start + 1 :] if any(row)][:_PREVIEWED_ROWS]
    padded = [[*map(tidy, row), *[""] * len(headings)][: len(headings)] for row in rows]
    return TablePreview(headings, padded, choice)


def _headed_sheets(
    table: Table, remembered: Sequence[Choice], is_slide: Callable[[str], bool]
) -> list[tuple[Sheet, int, dict[str, str]]]:
    """Each sheet that has a header, with its row and its columns."""
    path, choices, found = Path(table.path), [table.columns, *remembered], []
    for sheet in read_sheets(path, table.encoding, partial(rank_header, choices=choices)):
        if (start := find_header(sheet.rows, choices)) is not None:
            header, *rows = sheet.rows[start : start + 200]
            found.append((sheet, start, propose(header, rows, table.columns, remembered, is_slide)))
    if not found:
        raise TableError(f"{path} has no header row with two or more columns.")
    return found


def read_table(
    source: Table | str | os.PathLike[str], remembered: Sequence[Choice] = ()
) -> CaseTable:
    """Read a CSV, TSV or Excel case table. Rows that cannot be used become `problems`."""
    source = source if isinstance(source, Table) else Table(source)
    path = Path(source.path)
    table = CaseTable(path)
    sheets = _headed_sheets(source, remembered, names_a_file)
    headings = ", ".join(f"“{tidy(h)}”" for h in sheets[0][0].rows[sheets[0][1]][:20] if h.strip())
    for role, heading in source.columns.items():
        if heading and not any(choice[role] for *_, choice in sheets):
            raise TableError(f"{path} has no column “{heading}”. It has {headings}.")
    if not (sheets := [headed for headed in sheets if headed[2]["slide"]]):
        raise ColumnError(
            f"{path} has no header row with a “slide” column. "
            f"Say which of {headings} names the slide."
        )
    for sheet, start, choice in sheets:
        table.problems += filter(None, [sheet.remark])
        _read_rows(table, sheet, start, choice)
    table.columns = sheets[0][2]
    if source.columns:
        table.chosen = {r: h for r, h in table.columns.items() if h or r in source.columns}
    if not table.rows:
        raise TableError(" ".join([f"{path} has no usable rows.", *table.problems[:1]]))
    if not any("diagnosis" in row.values for row in table.rows):
        table.problems.append(f"{path.name} has no “diagnosis” column, or an empty one.")
    _unify_spellings(table.rows)
    return table


def _unify_spellings(rows: list[Row]) -> None:
    for column in {column for row in rows for column in row.values}:
        filled = [row.values for row in rows if column in row.values]
        spelt = preferred_spellings((), (values[column] for values in filled))
        for values in filled:
            values[column] = spelt[values[column]]


def _read_rows(table: CaseTable, sheet: Sheet, start: int, choice: Choice) -> None:
    header = sheet.rows[start]
    columns = name_columns(table.path, header, choice)
    for number, cells in enumerate(sheet.rows[start + 1 :], start + 2):
        if cells == header:
            continue
        place = f"row {number} of {sheet.title}" if sheet.title else f"row {number}"
        values = {
            column: text
            for column, cell in zip(columns, cells, strict=False)
            if column and (text := tidy(cell))
        }
        if any(cell.strip() for cell in cells[len(columns) :]):
            table.report(place, "not used, as it has more cells than the header has headings.")
        elif "slide" not in values:
            if values:
                table.report(place, "not used, as it names no slide.")
        else:
            _drop_secrets(table, place, values, cells[columns.index("slide")])
            row = Row(place, values.pop("slide"), values)
            _drop_unusable_cells(table, row)
            table.rows.append(row)


def _drop_secrets(table: CaseTable, place: str, values: dict[str, str], slide: str) -> None:
    """No cell's signature or password goes further than `table.urls`."""
    for column, text in values.items():
        values[column] = without_secrets(text)
    if is_url(slide):
        try:
            table.urls.append(url := as_location(slide))
            values["slide"] = str(url)
        except SlideError as error:
            table.report(place, str(error))
            values["slide"] = "(an unreadable address)"


def _drop_unusable_cells(table: CaseTable, row: Row) -> None:
    for column, text in list(row.values.items()):
        if text in _SPREADSHEET_ERRORS:
            del row.values[column]
            table.report(row.place, f"the {column} was not used, as {text} is a formula's error.")
        elif is_missing(column, text):
            del row.values[column]
    if _ROUNDED_BY_EXCEL.fullmatch(patient := row.values.get("patient", "")):
        table.report(
            row.place,
            f"the patient “{patient}” has lost digits in a spreadsheet, and may stand for several.",
        )
    if bare_heading(text := row.values.pop("mpp", "")) not in _NO_NUMBER:
        number = re.sub(r"[μu]m( ?/ ?(px|pixel))?$", "", unicodedata.normalize("NFKC", text))
        try:
            row.values["mpp"] = repr(check_mpp(float(number.replace(",", ".")), row.slide))
        except (ValueError, SlideError):
            table.report(row.place, f"the mpp was not used, as “{text}” is no plausible µm/px.")
