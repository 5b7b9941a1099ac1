"""Whatever a case table holds, it is read, or refused at once with a sentence."""

import re
from contextlib import suppress
from zipfile import ZipFile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_splice.archive.case_table.table import Table, read_table
from napari_splice.errors import TableError

SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture(scope="module")
def workbook(tmp_path_factory):
    book = openpyxl.Workbook()
    for row in (["slide", "diagnosis", "patient"], ["a", "x", 7], ["b", "y"]):
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    book.save(path := tmp_path_factory.mktemp("tables") / "cases.xlsx")
    return path


def edited(workbook, edit):
    """A copy with another sheet, under true checksums."""
    with ZipFile(workbook) as old, ZipFile(path := workbook.with_stem("edited"), "w") as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if name == SHEET else old.read(name))
    return path


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b'r="3"', b'r="99999999"', "far beyond"),
        (b">7<", b">" + b"9" * 400 + b"<", "damaged"),
    ],
    ids=["far", "number"],
)
def test_absurd_workbooks_are_refused(workbook, old, new, words):
    with pytest.raises(TableError, match=words):
        read_table(edited(workbook, lambda sheet: sheet.replace(old, new)))


@given(st.integers(0, 99), st.sampled_from([b"", b"-1", b"99999999", b"1e999", b"A:A", b"s", b"d"]))
def test_any_value_in_a_sheet(workbook, place, value):
    def edit(sheet):
        values = list(re.finditer(rb'(?<==")[^"]*|(?<=>)[^<]+', sheet))
        start, end = values[place % len(values)].span()
        return sheet[:start] + value + sheet[end:]

    with suppress(TableError):
        assert read_table(edited(workbook, edit)).rows


def test_text_that_does_not_decode_is_refused(tmp_path):
    (path := tmp_path / "cases.csv").write_bytes(b"slide,patient\na,\x81")
    with pytest.raises(TableError, match="not a text table in cp1252"):
        read_table(Table(path, encoding="cp1252"))
    with pytest.raises(TableError, match="is no encoding"):
        read_table(Table(path, encoding="western"))


def test_a_merge_of_the_whole_sheet_costs_nothing(workbook):
    table = read_table(edited(workbook, lambda sheet: sheet.replace(b"C2:C3", b"D1:XFD1048576")))
    assert [row.slide for row in table.rows] == ["a", "b"]
