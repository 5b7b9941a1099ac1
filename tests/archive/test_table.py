import csv
import datetime
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_splice.archive.case_table import sheets
from napari_splice.archive.case_table.matching import match_rows
from napari_splice.archive.case_table.table import read_table
from napari_splice.archive.spelling import spelling_key, tidy
from napari_splice.errors import TableError
from tests.archive.slides import write_table

CLEAN = "slide,diagnosis,patient,mpp\n007.svs,007,0012,0.25\nb.svs,Sézary,7,\n"
MEANING = [
    ("007.svs", {"diagnosis": "007", "patient": "0012", "mpp": "0.25"}),
    ("b.svs", {"diagnosis": "Sézary", "patient": "7"}),
]
AS_SAVED = {
    "clean": CLEAN.encode(),
    "Excel's UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel's plain CSV": CLEAN.encode("cp1252"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "continental": ("sep=;\n" + CLEAN.replace(",", ";").replace("0.25", "0,25")).encode(),
    "old Mac lines": CLEAN.replace("\n", "\r").encode(),
    "title and gaps": ("Our cases, 2024\n\n" + CLEAN.replace("\n", "\n,,,\n")).encode(),
    "typed": CLEAN.replace(",", " , ").replace("0.25", "0.25 µm").encode(),
    "other headings": CLEAN.replace("slide,", "File name,")
    .replace("patient", "Patient_ID")
    .encode(),
    "decomposed accent": CLEAN.replace("é", "e\u0301").encode(),
    "spare columns": CLEAN.replace("\n", ",,\n").encode(),
}


def meaning(path):
    table = read_table(path)
    assert [problem for problem in table.problems if "not saved as Unicode" not in problem] == []
    return [(row.slide, row.values) for row in table.rows]


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_means_the_same_however_it_was_saved(tmp_path, form):
    (path := tmp_path / "cases.csv").write_bytes(AS_SAVED[form])
    assert meaning(path) == MEANING


def test_excel_cells_are_read_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes for the registrar"])
    sheet = book.create_sheet("Cases")
    sheet.append(["Slide", "Diagnosis", "Patient", "Taken", "Size"])
    sheet.append([7, "007", 12, datetime.datetime(2024, 2, 1), 2.0])
    sheet.append(["b", "=1+1", None, None, 0.1 + 0.2])
    sheet["B3"].data_type = "s"
    sheet["A2"].number_format, sheet["C2"].number_format = "000", "0000"
    sheet.merge_cells("C2:C3")
    sheet["XFD1048576"].number_format = "0"
    book.save(tmp_path / "cases.xlsx")
    assert meaning(tmp_path / "cases.xlsx") == [
        ("007", {"diagnosis": "007", "patient": "0012", "Taken": "2024-02-01", "Size": "2"}),
        ("b", {"diagnosis": "=1+1", "patient": "0012", "Size": "0.3"}),
    ]


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"])), st.sampled_from(",;\t"))
def test_any_diagnosis_survives_a_round_trip(tmp_path_factory, text, delimiter):
    diagnosis = f"a{text}"
    rows = [["slide", "diagnosis"], ["a", diagnosis]]
    csv.writer(stream := io.StringIO(), delimiter=delimiter).writerows(rows)
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(stream.getvalue().encode())
    assert meaning(path) == [("a", {"diagnosis": tidy(diagnosis)})]
    assert spelling_key(f" {diagnosis}\u00a0") == spelling_key(f"A {text}")


def test_spellings_become_the_commonest(tmp_path):
    rows = ["a,ADENOSIS", "b,Adenosis", "c,Adenosis ", "d,Gleason 3+4", "e,gleason  3 + 4"]
    found = meaning(write_table(tmp_path / "t.csv", "slide,diagnosis", *rows))
    assert [values["diagnosis"] for _, values in found] == ["Adenosis"] * 3 + ["Gleason 3+4"] * 2


def test_rows_and_cells_that_need_a_guess_are_reported(tmp_path):
    rows = ["a,#N/A,1", "b,carcinoma, ductal,0.5", ",y,", "c,z,40x", "d,z,500"]
    table = read_table(write_table(tmp_path / "t.csv", "slide,diagnosis,mpp", *rows))
    assert [row.values for row in table.rows] == [{"mpp": "1.0"}, *[{"diagnosis": "z"}] * 2]
    causes = ["#N/A", "row 3: not used, as it has more cells", "names no slide", "40x", "500"]
    assert all(cause in problem for cause, problem in zip(causes, table.problems, strict=True))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", b"", "no header row"),
        ("t.csv", b"name,label\na,b\n", "no header row"),
        ("t.csv", b"slide,diagnosis\n", "no usable rows"),
        ("t.csv", b"slide,Diagnosis,diagnosis\na,b,c\n", "two “diagnosis” columns"),
        ("t.csv", b'slide,diagnosis\na,"open\nb,c\n', "row 2 on.*quotation mark"),
        ("t.csv", bytes(range(256)) * 3 + b"\x81", "not a text table"),
        ("t.xlsx", b"PK\x03\x04 cut short", "damaged"),
        ("t.xls", b"", "Save it as .xlsx or CSV"),
        ("missing.csv", None, "Cannot read"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(TableError, match=cause):
        read_table(tmp_path / name)


def test_a_huge_table_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_MEGABYTES", 1e-5)
    with pytest.raises(TableError, match="too large"):
        read_table(write_table(tmp_path / "t.csv", "slide,diagnosis", "a,b"))


SLIDES = [
    *("/x/S24-1.2.svs", "/x/OS.ome.tif", "/x/007.svs", "/x/01.svs", "/x/1.svs"),
    *(
        "/x/labA/same.svs",
        "/x/labB/same.svs",
        "/x/twin.svs",
        "/x/twin.png",
        "/x/Aa.png",
        "/x/aa.png",
    ),
]


def matched(tmp_path, *rows):
    table = read_table(write_table(tmp_path / "t.csv", "slide,diagnosis,patient", *rows))
    return match_rows(table, {path: path for path in SLIDES}), table.problems


@pytest.mark.parametrize(
    ("typed", "slide"),
    [
        ("s24-1.2", "/x/S24-1.2.svs"),
        ("S24-1.2.SVS", "/x/S24-1.2.svs"),
        ("os", "/x/OS.ome.tif"),
        ("007", "/x/007.svs"),
        ("1", "/x/1.svs"),
        ("01", "/x/01.svs"),
        ("labB/same", "/x/labB/same.svs"),
        ("LabA\\same.svs", "/x/labA/same.svs"),
        ("twin.png", "/x/twin.png"),
        ("Aa", "/x/Aa.png"),
    ],
)
def test_a_row_finds_its_slide(tmp_path, typed, slide):
    assert matched(tmp_path, f"{typed},x") == ({slide: {"diagnosis": "x"}}, [])


@pytest.mark.parametrize("typed", ["same.svs", "twin", "AA", "labC/007.svs", "007.tif", "S24-1"])
def test_an_ambiguous_or_unknown_name_labels_nothing(tmp_path, typed):
    labels, (problem,) = matched(tmp_path, f"{typed},x")
    assert labels == {}
    assert problem.startswith("t.csv, row 2: not used")
    assert typed in problem


def test_zeros_that_a_spreadsheet_dropped_are_restored_openly(tmp_path):
    labels, (remark,) = matched(tmp_path, "7,x")
    assert labels == {"/x/007.svs": {"diagnosis": "x"}}
    assert "leading zeros" in remark
    labels, (problem,) = matched(tmp_path, "7,x", "007,y")
    assert labels == {"/x/007.svs": {"diagnosis": "y"}}
    assert "no slide is called “7”" in problem


def test_rows_of_one_slide_keep_only_what_they_agree_on(tmp_path):
    labels, (problem,) = matched(tmp_path, "os,benign,p1", "OS.ome.tif,malignant,P1", "os,,")
    assert labels == {"/x/OS.ome.tif": {"patient": "p1"}}
    assert "row 2 and row 3: they contradict each other on the diagnosis" in problem


def matched_in_case_folders(folder, slides, *typed):
    rows = (f"{text},of row {number}" for number, text in enumerate(typed))
    table = read_table(write_table(folder / "t.csv", "slide,diagnosis", *rows))
    labels = match_rows(table, {f"/x/{case}/HE/1.svs": case for case in slides})
    return {case: values["diagnosis"] for case, values in labels.items()}, table.problems


@pytest.mark.parametrize("typed", [["18/HE/1.svs"], ["/x/18/HE/1"], ["Z:/18/HE/1", "Z:/19/HE/1"]])
def test_a_row_for_another_cases_folder_labels_nothing(tmp_path, typed):
    labels, problems = matched_in_case_folders(tmp_path, ["17"], *typed)
    assert (labels, len(problems)) == ({}, len(typed))


@pytest.mark.parametrize("root", ["", "../", "/x/", "Z:/scans/"])
def test_rows_for_slides_not_yet_scanned_do_not_contradict_the_right_one(tmp_path, root):
    labels, _ = matched_in_case_folders(tmp_path, ["17"], f"{root}18/HE/1", f"{root}17/HE/1")
    assert labels == {"17": "of row 1"}


def test_another_computers_path_is_matched_openly_unless_an_earlier_slide_fits_better(tmp_path):
    table = read_table(write_table(tmp_path / "t.csv", "slide,diagnosis", "D:\\18\\he\\1.svs,x"))
    assert match_rows(table, {"/x/HE/1.svs": 1}) == {1: {"diagnosis": "x"}}
    assert "another drive" in table.problems[0]
    assert match_rows(table, {"/x/HE/1.svs": 1}, ["/x/18/HE/1.svs"]) == {}


def test_thousands_of_slides_may_share_a_name(tmp_path):
    typed = (f"{case}/HE/1" for case in range(5000))
    labels, _ = matched_in_case_folders(tmp_path, range(5000), *typed)
    assert labels == {case: f"of row {case}" for case in range(5000)}
