"""The cells of a CSV, TSV or Excel file, as the text that its author saw."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from napari_splice.errors import TableError

MAX_MEGABYTES = 200
TITLE_ROWS = 30
"""How far down a sheet its header may be."""

_LAST_ROW = 1_048_576  # Excel's own.
_MOST_SPANNED = 3_000_000
_MOST_CELLS = 50_000_000
_SPAN = re.compile(rb"""[<:](?:mergeCell|hyperlink)\s[^<>]*?ref=["']([^"'<>]*)""")
_WORKBOOKS = {".xlsx", ".xlsm"}
_OTHER_SPREADSHEETS = {".xls", ".xlsb", ".ods", ".numbers"}


class Sheet(NamedTuple):
    title: str
    """Empty unless the file holds several sheets."""
    rows: list[list[str]]


def read_sheets(path: Path, is_header: Callable[[list[str]], bool]) -> list[Sheet]:
    """Every visible sheet. Text is split by the delimiter that gives the widest header."""
    suffix = path.suffix.lower()
    if suffix in _OTHER_SPREADSHEETS:
        raise TableError(f"{path} is in the {suffix} format. Save it as .xlsx or CSV.")
    try:
        _refuse_huge(path, path.stat().st_size)
        return _read_workbook(path) if suffix in _WORKBOOKS else [_read_text(path, is_header)]
    except OSError as error:
        raise TableError(f"Cannot read {path}: {error.strerror or error}.") from error


def _refuse_huge(path: Path, size: int) -> None:
    if size > MAX_MEGABYTES * 1e6:
        raise TableError(f"{path} is too large for a case table (over {MAX_MEGABYTES} MB).")


def _read_text(path: Path, is_header: Callable[[list[str]], bool]) -> Sheet:
    from bs4 import UnicodeDammit

    # Excel saves text as UTF-8, UTF-16 or Windows-1252.
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup
    if text is None or "\0" in text or (text and decoded.contains_replacement_characters):
        raise TableError(f"{path} is not a text table. Save it as CSV UTF-8 or .xlsx.")

    def split(delimiter: str, *, strict: bool) -> Iterator[list[str]]:
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

    def header_width(delimiter: str) -> int:
        top = islice(split(delimiter, strict=False), TITLE_ROWS)
        return next((len(row) for row in top if is_header(row)), 0)

    rows: list[list[str]] = []
    try:
        for row in split(max(",;\t|", key=header_width), strict=True):
            rows.append(row)
    except csv.Error as error:
        raise TableError(
            f"{path} cannot be read from row {len(rows) + 1} on ({error}). "
            "Look there for a stray quotation mark."
        ) from error
    return Sheet("", rows)


def _read_workbook(path: Path) -> list[Sheet]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as packed:
            # Sheets are XML, about five times the size of the same text.
            _refuse_huge(path, sum(part.file_size for part in packed.infolist()) // 5)
            _refuse_huge_spans(path, packed)
        # Given a path, openpyxl leaves a damaged workbook open, and so locked on Windows.
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # About styles that it cannot keep.
            book = openpyxl.load_workbook(file, data_only=True)
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        return [Sheet(s.title if len(visible) > 1 else "", _cells(path, s)) for s in visible]
    except (TableError, OSError):
        raise
    except Exception as error:  # A damaged workbook makes its parsers raise almost anything.
        raise TableError(
            f"{path} is damaged, locked by a password, or no Excel workbook."
        ) from error


def _refuse_huge_spans(path: Path, packed: zipfile.ZipFile) -> None:
    """openpyxl makes an object for each cell of a merged or linked range."""
    from openpyxl.worksheet.cell_range import CellRange

    spans = (span for name in packed.namelist() for span in _SPAN.findall(packed.read(name)))
    sizes = (CellRange(span.decode()).size for span in spans)
    if sum(size["rows"] * size["columns"] for size in sizes) > _MOST_SPANNED:
        raise TableError(f"{path} has millions of merged cells. Unmerge them, or save it as CSV.")


def _cells(path: Path, sheet: Any) -> list[list[str]]:
    # Formatting a whole row or column makes a sheet claim cells that hold nothing.
    filled = {place: cell for place, cell in sheet._cells.items() if cell.value is not None}
    height = max((row for row, _ in filled), default=0)
    widths = dict(sorted(filled))
    if height > _LAST_ROW or sum(widths.values()) > _MOST_CELLS:
        raise TableError(f"{path} has cells far beyond its table. Delete them, or save it as CSV.")
    rows: list[list[str]] = [[] for _ in range(height)]

    def put(row: int, column: int, text: str) -> None:
        cells = rows[row - 1]
        cells.extend([""] * (column - len(cells)))
        cells[column - 1] = text

    for (row, column), cell in filled.items():
        put(row, column, _shown(cell))
    # A patient's cell is often merged down over their slides.
    for merged in sheet.merged_cells.ranges:
        if first := filled.get((merged.min_row, merged.min_col)):
            for row in range(merged.min_row, min(merged.max_row, height) + 1):
                put(row, merged.min_col, _shown(first))
    return rows


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        zeros = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return f"{value:.15g}".zfill(zeros)
    return str(value)
