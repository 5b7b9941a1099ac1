"""Any lab's export: its columns, its code page, and what is said before and after indexing."""

from pathlib import Path

import pytest

from napari_splice.archive import (
    ColumnError,
    EncodingError,
    Table,
    group_alike,
    plan_indexing,
    preview_table,
)
from napari_splice.archive.case_table.table import read_table
from napari_splice.batch import Failure
from napari_splice.errors import TableError
from tests.archive.slides import write_image, write_table


@pytest.mark.parametrize(
    "header",
    [
        "Scan file, Hospital number, Final diagnosis",
        "slide_id,case_id,Histological diagnosis",
        "Datei,Patient,Diagnose",
    ],
)
def test_columns_are_told_by_their_headings_or_their_file_names(tmp_path, header):
    (row,) = read_table(write_table(tmp_path / "t.csv", "Export", header, "a.svs,7,x")).rows
    assert (row.slide, row.values) == ("a.svs", {"patient": "7", "diagnosis": "x"})


def test_a_choice_of_columns_is_previewed_changed_and_remembered(archive, tmp_path):
    header = "Nr;Präparat;Fall;diagnosis;Befund"
    path = write_table(tmp_path / "t.csv", "Liste;2024", header, "1;pink0;7;clinical;final")
    preview = preview_table(path, archive)
    assert preview.headings == header.split(";")
    assert preview.rows == [["1", "pink0", "7", "clinical", "final"]]
    assert (preview.columns["slide"], preview.columns["diagnosis"]) == ("Präparat", "diagnosis")
    with pytest.raises(ColumnError, match="“Nr”, “Präparat”"):
        archive.label(path)

    archive.label(Table(path, {"slide": "präparat", "patient": "Fall", "diagnosis": "Befund"}))
    archive.label(write_table(path, f"{header};Neu", "2;pink1;8;clinical;later;x"))
    first, second = archive.cases()[:2]
    assert (first.diagnosis, first.extra["diagnosis (other)"]) == ("final", "clinical")
    assert (second.diagnosis, second.patient) == ("later", "8")
    assert preview_table(path, archive).columns["diagnosis"] == "Befund"
    assert preview_table(path).columns["diagnosis"] == "diagnosis"


def test_a_column_can_be_denied_its_role_and_a_wrong_choice_is_refused(tmp_path):
    path = write_table(tmp_path / "t.csv", "slide,case_id,dx", "a,7,x")
    assert read_table(Table(path, {"patient": ""})).rows[0].values == {
        "case_id": "7",
        "diagnosis": "x",
    }
    for columns, cause in (
        ({"patient": "MRN"}, "no column “MRN”"),
        ({"grade": "dx"}, "none of the columns"),
        ({"patient": "dx", "site": "DX"}, "two purposes"),
    ):
        with pytest.raises(TableError, match=cause):
            read_table(Table(path, columns))


@pytest.mark.parametrize(
    ("encoding", "diagnoses"),
    [
        ("cp1250", ["Dlaždicobuněčný karcinom", "Zánět žlučníku"]),
        ("cp1250", ["Rak płaskonabłonkowy", "Znamię"]),
        ("cp1251", ["Аденокарцинома", "Невус"]),
        ("cp932", ["扁平上皮癌", "悪性リンパ腫"]),
        ("cp1252", ["Großzelliges Lymphom", "Sézary", "Crohn’s disease"]),
    ],
)
def test_a_code_page_is_read_right_and_openly(tmp_path, encoding, diagnoses):
    rows = [f"s{n},adenoma" for n in range(20_000)] + [f"x,{text}" for text in diagnoses]
    (path := tmp_path / "t.csv").write_bytes("\r\n".join(["slide,dx", *rows]).encode(encoding))
    table = read_table(path)
    assert [row.values["diagnosis"] for row in table.rows[20_000:]] == diagnoses
    assert diagnoses[0] in table.problems[0]


def test_letters_that_can_be_read_in_two_ways_are_refused_until_the_user_chooses(tmp_path):
    (path := tmp_path / "t.csv").write_bytes("slide,dx\na,Yağ dokusu".encode("cp1254"))
    with pytest.raises(EncodingError, match="Yağ dokusu") as refusal:
        read_table(path)
    (chosen,) = (name for name, text in refusal.value.readings.items() if text == "Yağ dokusu")
    assert read_table(Table(path, encoding=chosen)).rows[0].values == {"diagnosis": "Yağ dokusu"}


def test_what_slides_lack_is_counted_before_any_is_embedded(archive, collection, tmp_path):
    a, b, c = (write_image(tmp_path / "in" / f"{n}.png", "brown", ord(n)) for n in "abc")
    (tmp_path / "in" / "d.isyntax").write_text("x")
    table = write_table(tmp_path / "t.csv", "slide,diagnosis,patient,mpp", "a,x,1,0.5", "b,NA,2,")
    before = archive.path.read_bytes()
    plan = plan_indexing([a.parent, collection / "pink0.png"], archive, labels=table)
    assert (plan.no_diagnosis, plan.no_patient, plan.no_calibration) == ([b, c], [c], [b, c])
    assert plan.summary == (
        "4 slides found, 3 to index; 2 without a diagnosis, 1 without a patient, "
        "2 without a calibration."
    )
    assert [path.name for path, _ in plan.failed] == ["d.isyntax"]
    assert archive.path.read_bytes() == before


def test_seventy_like_errors_do_not_hide_another():
    names = [f"lung {chr(65 + n % 26)} {n}.png" for n in range(70)]
    failed = [Failure(Path("in", name), f"{name} is uncalibrated.") for name in names]
    rows = [f"t.csv, row {n}: no slide is called “{name}”." for n, name in enumerate(names[:3])]
    assert [group.text for group in group_alike([*failed, *rows, "x.svs is cut short."])] == [
        "x.svs is cut short.",
        "t.csv, row 0: no slide is called “lung A 0.png”. (And 2 more like it.)",
        "lung A 0.png is uncalibrated. (And 69 more like it.)",
    ]
