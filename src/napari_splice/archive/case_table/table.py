"""Case tables: which column is which, and what each row says."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from napari_splice.archive.case_table.sheets import TITLE_ROWS, Sheet, read_sheets
from napari_splice.archive.spelling import (
    HEADINGS,
    bare_heading,
    preferred_spellings,
    spelling_key,
    standard_column,
    tidy,
)
from napari_splice.errors import SlideError, TableError
from napari_splice.slide import check_mpp

_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_NO_NUMBER = {"", "na", "nan", "none", "null", "unknown"}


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

    def report(self, place: str, problem: str) -> None:
        self.problems.append(f"{self.path.name}, {place}: {problem}")


def read_table(path: Path) -> CaseTable:
    """Read a CSV, TSV or Excel case table. Rows that cannot be used become `problems`."""
    table = CaseTable(path)
    headed = False
    for sheet in read_sheets(path, _is_header):
        top = enumerate(sheet.rows[:TITLE_ROWS])
        start = next((number for number, cells in top if _is_header(cells)), None)
        if start is not None:
            headed = True
            _read_rows(table, sheet, start)
    if not headed:
        raise TableError(
            f"{path} has no header row with a “slide” column and another, such as “diagnosis”."
        )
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


def _is_header(cells: list[str]) -> bool:
    headings = [cell for cell in cells if cell.strip()]
    return len(headings) > 1 and "slide" in map(standard_column, headings)


def _columns(path: Path, header: list[str]) -> list[str]:
    columns = [tidy(cell) for cell in header]
    bare = [bare_heading(cell) for cell in header]
    for name, others in HEADINGS.items():
        found = next((other for other in others.split() if other in bare), None)
        columns = [name if b == found else column for b, column in zip(bare, columns, strict=True)]
    keys = [spelling_key(column) for column in columns]
    for column, key in zip(columns, keys, strict=True):
        if key and keys.count(key) > 1:
            raise TableError(f"{path} has two “{column}” columns. Rename or delete one.")
    return columns


def _read_rows(table: CaseTable, sheet: Sheet, start: int) -> None:
    header = sheet.rows[start]
    columns = _columns(table.path, header)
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
            row = Row(place, values.pop("slide"), values)
            _drop_unusable_cells(table, row)
            table.rows.append(row)


def _drop_unusable_cells(table: CaseTable, row: Row) -> None:
    for column, text in list(row.values.items()):
        if text in _SPREADSHEET_ERRORS:
            del row.values[column]
            table.report(row.place, f"the {column} was not used, as {text} is a formula's error.")
    if bare_heading(text := row.values.pop("mpp", "")) not in _NO_NUMBER:
        number = re.sub(r"[μu]m( ?/ ?(px|pixel))?$", "", unicodedata.normalize("NFKC", text))
        try:
            row.values["mpp"] = repr(check_mpp(float(number.replace(",", ".")), row.slide))
        except (ValueError, SlideError):
            table.report(row.place, f"the mpp was not used, as “{text}” is no plausible µm/px.")
