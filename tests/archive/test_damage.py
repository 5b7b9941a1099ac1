"""A bit that changes on the disk is noticed, and `check` repairs it."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from napari_splice.archive import Archive
from napari_splice.errors import ArchiveError
from napari_splice.slide import Box
from tests.archive.slides import assert_sound, sql, write_image

PLACES = [
    ("collages", "barcodes", "case_id = 3"),
    *(("vectors", column, "collage_id = 3") for column in ("boxes", "shares", "vectors")),
    ("tiles", "boxes", "collage_id = 3"),
    ("thumbnails", "images", "collage_id = 3"),
    ("cases", "name", "id = 3"),
    ("labels", "value", "case_id = 3 AND column_id = 1"),
]


def flip(archive, table, column, where):
    with closing(sqlite3.connect(archive.path)) as connection, connection:
        (value,) = connection.execute(f"SELECT {column} FROM {table} WHERE {where}").fetchone()
        data = bytearray(value.encode() if isinstance(value, str) else value)
        data[len(data) // 2 | 1] ^= 0x04
        changed = data.decode() if isinstance(value, str) else bytes(data)
        connection.execute(f"UPDATE {table} SET {column} = ? WHERE {where}", (changed,))
    archive.close()


def matches(archive, region=None):
    result = archive.search(archive.cases()[0], region=region, top=30)
    return {match.case.id: match.distance for match in result.matches}, result.notes


@pytest.mark.parametrize("place", PLACES, ids=lambda place: ".".join(place[:2]))
def test_a_damaged_case_is_named_left_out_and_repaired(archive, place):
    region = Box(0, 0, 256, 256) if place[0] == "tiles" else None
    cases, (before, _) = archive.cases(), matches(archive, region)
    flip(archive, *place)
    found, notes = matches(archive, region)
    assert set(found) == set(before) - {3}
    assert any("(case 3) is damaged" in note for note in notes)
    assert archive.check(repair=False).summary == "24 cases checked, 1 damaged, 0 repaired."
    assert archive.check().repaired == [cases[2]]
    assert archive.cases() == cases
    assert matches(archive, region)[0] == pytest.approx(before, abs=1e-3)
    assert archive.check().summary == "24 cases checked, none damaged."
    assert_sound(archive.path)


def test_a_damaged_label_is_noticed_even_if_its_case_is_not_shown(archive):
    flip(archive, "labels", "value", "case_id = 24 AND column_id = 3")
    notes = archive.search(archive.cases()[0], where={"site": "skin"}, top=1).notes
    assert any("(case 24) is damaged" in note for note in notes)


def test_a_damaged_index_is_noticed_and_made_again(archive):
    (page,) = sql(archive.path, "SELECT rootpage FROM sqlite_master WHERE name = 'labels_by_key'")[
        0
    ]
    data = bytearray(archive.path.read_bytes())
    data[data.index(b"skin-0", (page - 1) * 8192) + 5] ^= 0x10
    archive.path.write_bytes(data)
    archive.close()
    assert any("damaged" in note for note in archive.search(archive.cases()[5]).notes)
    assert "index in lab.splice was damaged" in archive.check().problems[0]
    assert len(archive.cases({"patient": "skin-0"})) == 2


def test_a_label_that_has_vanished_comes_back_from_the_history(archive):
    sql(archive.path, "DELETE FROM labels WHERE case_id = 3 AND column_id = 2")
    assert archive.check().problems == [
        "The patient of pink2.png (case 3) was damaged, and is “skin-1” again."
    ]


def test_a_damaged_case_whose_slide_is_offline_stays_damaged_and_can_be_removed(empty, tmp_path):
    empty.add(path := write_image(tmp_path / "a.png", "pink", 1), mpp=0.5)
    flip(empty, "cases", "location", "id = 1")
    report = empty.check()
    assert (report.repaired, "Relink it" in report.problems[0]) == ([], True)
    assert empty.relink(path).missing == []
    assert empty.check().damaged == []
    flip(empty, "cases", "name", "id = 1")
    assert empty.remove([1])[0].damaged


def test_a_case_whose_identity_is_damaged_is_taken_over_by_its_own_file(archive, collection):
    before = archive.cases()
    flip(archive, "cases", "identity", "id = 3")
    assert "index its file" in archive.check().problems[0]
    archive.add(collection / "pink2.png")
    assert (archive.cases(), archive.check().damaged) == (before, [])


def test_damaged_statistics_are_fitted_again(archive):
    before = matches(archive)
    flip(archive, "statistics", "data", "1")
    assert matches(archive) == (pytest.approx(before[0], abs=1e-4), before[1])


def test_a_damaged_recipe_is_refused_until_the_archive_is_reembedded(archive, encoder, collection):
    archive.remove(range(3, 25))
    flip(archive, "recipes", "json", "1")
    with pytest.raises(ArchiveError, match="record of its encoder is damaged"):
        archive.search(collection / "pink0.png")
    assert len(archive.reembed(encoder).added) == 2
    assert archive.check().damaged == []


@pytest.mark.parametrize("cure", ["check", "reembed"])
def test_damaged_weights_lock_nobody_out_and_are_restored(tmp_path, fresh_home, cure):
    path, slide = tmp_path / "lab.splice", tmp_path / "a.png"
    write_image(slide, "pink", 0)
    Archive.create(path).add(slide, mpp=0.5)
    flip(Archive(path), "recipes", "weights", "1")
    shutil.rmtree(fresh_home)
    archive = Archive.open(path)
    assert archive.check(repair=False).problems == ["The encoder stored in lab.splice is damaged."]
    getattr(archive, cure)()
    assert archive.check().problems == []
