"""The cells of a CSV, TSV or Excel file, as the text that its author saw."""

import codecs
import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import iterparse

from napari_splice.archive.case_table.columns import TITLE_ROWS
from napari_splice.archive.spelling import tidy
from napari_splice.errors import TableError

MAX_MEGABYTES = 200

_LAST_ROW = 1_048_576  # Excel's own.
_MOST_CELLS = 50_000_000
_WORKBOOKS = {".xlsx", ".xlsm"}
_OTHER_SPREADSHEETS = {".xls", ".xlsb", ".ods", ".numbers"}
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16")
# What Excel saves plain CSV in, by the language of Windows.
_CODE_PAGES = (*(f"cp{page}" for page in range(1250, 1258)), "cp932", "gb18030", "cp949", "big5")
_LIKELIER_BY = 2
# In short tables, the detector confidently takes one of these for another.
_CONFUSED = ({"cp1252", "cp1254"}, {"gb18030", "cp949", "big5"})

Rank = Callable[[list[str]], tuple[int, int]]


class EncodingError(TableError):
    """A table's letters can be read in several ways. `readings` has a sample by each encoding."""

    def __init__(self, path: Path, readings: dict[str, str]) -> None:
        ways = " or ".join(f"“{sample}” ({encoding})" for encoding, sample in readings.items())
        super().__init__(
            f"{path} is not saved as Unicode, and its letters could be {ways}. "
            "Choose its encoding, or save it as CSV UTF-8 or .xlsx."
        )
        self.readings = readings


class Sheet(NamedTuple):
    title: str
    """Empty unless the file holds several sheets."""
    rows: list[list[str]]
    remark: str = ""


def read_sheets(path: Path, encoding: str | None, rank_header: Rank) -> list[Sheet]:
    """Every visible sheet. Text is split by the delimiter that gives the best header."""
    suffix = path.suffix.lower()
    if suffix in _OTHER_SPREADSHEETS:
        raise TableError(f"{path} is in the {suffix} format. Save it as .xlsx or CSV.")
    try:
        _refuse_huge(path, path.stat().st_size)
        if suffix in _WORKBOOKS:
            return _read_workbook(path)
        return [_read_text(path, encoding, rank_header)]
    except OSError as error:
        raise TableError(f"Cannot read {path}: {error.strerror or error}.") from error


def _refuse_huge(path: Path, size: int) -> None:
    if size > MAX_MEGABYTES * 1e6:
        raise TableError(f"{path} is too large for a case table (over {MAX_MEGABYTES} MB).")


def _likeliest_encoding(path: Path, data: bytes) -> tuple[str, str]:
    """With a remark if it is a guess. A guess that has a close rival is refused."""
    import chardet

    # Slide names and numbers would drown the few letters that tell code pages apart.
    cells = dict.fromkeys(cell for cell in re.split(rb"[,;\t\r\n]", data) if not cell.isascii())
    letters = data if b"\0" in data else b" ".join(cells)
    guesses = chardet.detect_all(letters, True, include_encodings=_UNICODE + _CODE_PAGES)
    found = {codecs.lookup(g["encoding"]).name: g["confidence"] for g in guesses if g["encoding"]}
    best = next(iter(found), "")
    readings: dict[str, str] = {}
    for name, confidence in found.items():
        if confidence * _LIKELIER_BY >= found[best] or any({best, name} <= s for s in _CONFUSED):
            readings.setdefault(letters.decode(name, "replace"), name)
    samples = {encoding: tidy(text[:60]) for text, encoding in readings.items()}
    if len(samples) > 1:
        raise EncodingError(path, dict(islice(samples.items(), 4)))
    encoding, sample = next(iter(samples.items()), ("utf-8", ""))
    if encoding in _UNICODE:
        return encoding, ""
    return (
        encoding,
        f"{path.name} is not saved as Unicode, so check that it reads right: “{sample}”",
    )


def _read_text(path: Path, encoding: str | None, rank_header: Rank) -> Sheet:
    data, remark = path.read_bytes(), ""
    if encoding is None:
        encoding, remark = _likeliest_encoding(path, data)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise TableError(f"“{encoding}” is no encoding. Try cp1252, cp1250 or utf-8.") from None
    except ValueError:
        text = "\0"
    if "\0" in text:
        raise TableError(
            f"{path} is not a text table in {encoding}. Save it as CSV UTF-8 or .xlsx."
        )

    def split(delimiter: str, *, strict: bool) -> Iterator[list[str]]:
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

    def best_header(delimiter: str) -> tuple[int, int]:
        top = islice(split(delimiter, strict=False), TITLE_ROWS)
        return max(map(rank_header, top), key=lambda rank: rank[0], default=(0, 0))

    rows: list[list[str]] = []
    try:
        for row in split(max(",;\t|", key=best_header), strict=True):
            rows.append(row)
    except csv.Error as error:
        raise TableError(
            f"{path} cannot be read from row {len(rows) + 1} on ({error}). "
            "Look there for a stray quotation mark."
        ) from error
    return Sheet("", rows, remark)


def _read_workbook(path: Path) -> list[Sheet]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as packed:
            # Sheets are XML, about five times the size of the same text.
            _refuse_huge(path, sum(part.file_size for part in packed.infolist()) // 5)
        # Given a path, openpyxl leaves a damaged workbook open, and so locked on Windows.
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # About styles that it cannot keep.
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
                return [
                    Sheet(s.title if len(visible) > 1 else "", _cells(path, s)) for s in visible
                ]
    except (TableError, OSError):
        raise
    except Exception as error:  # A damaged workbook makes its parsers raise almost anything.
        raise TableError(
            f"{path} is damaged, locked by a password, or no Excel workbook."
        ) from error


def _cells(path: Path, sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # Programs other than Excel state them wrongly.
    rows: list[list[str]] = []
    read = 0
    for row in sheet.iter_rows():
        read += len(row)
        if len(rows) == _LAST_ROW or read > _MOST_CELLS:
            raise TableError(
                f"{path} has cells far beyond its table. Delete them, or save it as CSV."
            )
        cells = ["" if cell.value is None else _shown(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        rows.append(cells)
    while rows and not rows[-1]:
        rows.pop()
    # A patient's cell is often merged down over their slides.
    for column, top, _, bottom in _merged_ranges(sheet):
        merged = rows[top - 1 : bottom]
        if merged and (first := merged[0][column - 1 : column]):
            read += len(merged) * column
            if read > _MOST_CELLS:
                raise TableError(f"{path} has millions of merged cells. Save it as CSV.")
            for cells in merged[1:]:
                cells += [""] * (column - len(cells))
                cells[column - 1 : column] = first
    return rows


def _merged_ranges(sheet: Any) -> list[tuple[Any, ...]]:
    """openpyxl lists these only in the mode in which it makes an object for each merged cell."""
    from openpyxl.utils import range_boundaries

    ranges = []
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag.endswith("}mergeCell"):
                ranges.append(range_boundaries(element.attrib["ref"]))
            element.clear()
    return ranges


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
