import os
import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from napari_splice.archive import Archive, index_slides
from napari_splice.archive.indexing import jobs
from napari_splice.archive.store.cases import write_labels
from napari_splice.errors import ArchiveError, SpliceError, TableError
from napari_splice.files import HOME_VARIABLE, data_folder
from napari_splice.patching import clear_corrections, save_region
from napari_splice.progress import Cancelled
from napari_splice.slide import open_slide
from tests.archive.slides import assert_sound, sql, write_image, write_table, write_two_stains

LEFT_FIELD = [[(0, 0), (1000, 0), (1000, 256), (0, 256)]]


def counts(report):
    return len(report.added), len(report.unchanged), len(report.failed)


def test_a_rerun_a_copy_and_a_renamed_file_add_nothing(empty, tmp_path):
    folder = tmp_path / "slides"
    first = write_image(folder / "a.png", "pink", 1)
    shutil.copy(first, folder / "copy.png")
    table = write_table(tmp_path / "t.csv", "slide,diagnosis", "copy,naevus")
    assert counts(empty.add(folder, labels=table, mpp=0.5)) == (1, 1, 0)
    assert counts(empty.add(folder)) == (0, 2, 0)
    first.rename(folder / "b.png")
    assert counts(empty.add(folder, mpp=0.5)) == (0, 2, 0)
    (case,) = empty.cases()
    assert (case.name, case.path, case.diagnosis) == ("b.png", folder / "b.png", "naevus")


def test_two_slides_of_one_name_stay_apart_and_keep_their_own_labs_table(empty, tmp_path):
    for seed, lab in enumerate("AB"):
        write_image(tmp_path / lab / "1.png", "pink", seed)
        write_image(tmp_path / lab / f"only {lab}.png", "purple", seed)
        rows = f"1,{lab}", f"only A,{lab}", f"only B,{lab}"
        table = write_table(tmp_path / "t.csv", "slide,diagnosis", *rows)
        report = empty.add(tmp_path / lab, labels=table, mpp=0.5)
    assert [case.diagnosis for case in empty.cases()] == list("AABB")
    assert "rows for slides indexed earlier (1)" in report.problems[0]
    with pytest.raises(ArchiveError, match="Several slides are called"):
        empty.cases_named(["1.png"])


def test_a_file_that_was_replaced_becomes_a_new_case_and_is_reported(empty, tmp_path):
    empty.add(write_image(tmp_path / "a.png", "pink", 1), mpp=0.5)
    report = empty.add(write_image(tmp_path / "a.png", "pink", 2), mpp=0.5)
    assert len(empty) == 2
    assert "not the file that was indexed there as case 1" in report.problems[0]


def test_bad_slides_are_reported_and_the_rest_go_on(empty, tmp_path, monkeypatch):
    folder = tmp_path / "slides"
    good = write_image(folder / "z good.png", "pink", 1)
    write_image(folder / "bug.png", "pink", 2)
    (folder / "empty.svs").touch()
    (folder / "cut.png").write_bytes(good.read_bytes()[:5000])
    Image.fromarray(np.full((256, 256, 3), 245, np.uint8)).save(folder / "glass.png")
    survey = jobs.survey
    monkeypatch.setattr(
        jobs, "survey", lambda s, *a, **k: 1 / 0 if s.name == "bug.png" else survey(s, *a, **k)
    )
    report = empty.add([folder, tmp_path / "missing.svs"], mpp=0.5)
    assert report.added == [good]
    failed = {path.name for path, reason in report.failed if path.name in reason}
    assert failed == {"bug.png", "empty.svs", "cut.png", "glass.png", "missing.svs"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such a name")
def test_a_name_that_is_not_text_fails_alone(empty, tmp_path):
    write_image(tmp_path / "in" / os.fsdecode(b"\xe9.png"), "pink", 1)
    write_image(tmp_path / "in" / "é 病理.png", "pink", 2)
    assert counts(empty.add(tmp_path / "in", mpp=0.5)) == (1, 0, 1)


def test_a_failed_run_leaves_no_archive(tmp_path, encoder):
    slide = write_image(tmp_path / "a.png", "pink", 1)
    (tmp_path / "nothing").mkdir()
    path = tmp_path / "out" / "new.splice"
    assert "uncalibrated" in index_slides(slide, path, encoder=encoder).failed[0].reason
    assert "no slides" in index_slides(tmp_path / "nothing", path).failed[0].reason
    for bad in (
        {"labels": tmp_path / "none.csv"},
        {"mpp": -1},
        {"encoder": str(tmp_path / "nothing")},
    ):
        with pytest.raises(SpliceError):
            index_slides(slide, path, **{"encoder": encoder, "mpp": 0.5} | bad)
    assert not path.parent.exists()


def test_an_archive_keeps_its_encoder(archive, collection):
    with pytest.raises(ArchiveError, match="Re-embed it to change to densenet121"):
        index_slides(collection, archive.path, encoder="densenet121")


def test_a_new_calibration_reindexes_and_keeps_the_labels(empty, tmp_path):
    path = write_image(tmp_path / "a.png", "pink", 31)
    table = write_table(tmp_path / "t.csv", "slide,diagnosis,mpp", "a,naevus,1")

    def indexed(**options):
        added = len(empty.add(path, **options).added)
        (case,) = empty.cases()
        assert (case.id, case.diagnosis, case.extra) == (1, "naevus", {})
        return added, case.mpp

    assert indexed(labels=table, mpp=0.5) == (1, 1.0)
    assert indexed(mpp=0.5) == (0, 1.0)
    with open_slide(path) as slide:
        slide.calibrate(0.25)
    assert indexed() == (1, 0.25)
    assert indexed(labels=table) == (0, 0.25)
    assert empty.label(table).conflicts == [(1, "a.png", "mpp", "0.25", "1.0")]
    assert "Index them again" in empty.label(table, replace_edits=True).problems[0]
    assert indexed() == (1, 1.0)
    assert indexed() == (0, 1.0)
    empty.undo()
    assert indexed() == (1, 0.25)
    assert_sound(empty.path)


def test_a_corrected_mask_reindexes_and_a_colleague_does_not_undo_it(empty, tmp_path, monkeypatch):
    path = write_two_stains(tmp_path / "two.png", seed=32)

    def patches():
        return len(empty.add(path, mpp=0.5).added), sql(empty.path, "SELECT patches FROM collages")

    _, whole = patches()
    with open_slide(path) as slide:
        save_region(slide, LEFT_FIELD)
        assert patches() == (1, [(1,)])
        with monkeypatch.context() as colleague:
            colleague.setenv(HOME_VARIABLE, str(tmp_path / "colleague"))
            assert not data_folder("tissue").exists()
            assert patches() == (0, [(1,)])
        clear_corrections(slide)
    assert patches() == (1, whole)
    assert whole != [(1,)]


def test_cancelling_keeps_finished_slides_with_their_labels(empty, collection):
    def stop_at_three(stage, done, total):
        if stage.startswith("Indexing") and done == 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        empty.add(collection, labels=collection / "cases.csv", mpp=0.5, progress=stop_at_three)
    assert [case.diagnosis for case in empty.cases()] == ["pink tumour"] * 3


def test_labels_follow_the_archives_spellings_and_blanks_erase_nothing(archive, tmp_path):
    rows = "PINK0,PURPLE  tumour,,g9", "purple0,,SKIN-0,", "stranger,x,,"
    report = archive.label(write_table(tmp_path / "t.csv", "slide,diagnosis,patient,Grade", *rows))
    assert (report.labelled, len(report.problems)) == (2, 1)
    pink, purple = archive.cases_named(["pink0", "purple0"])
    assert (pink.diagnosis, pink.patient, pink.extra) == (
        "purple tumour",
        "skin-0",
        {"grade": "g9"},
    )
    assert (purple.diagnosis, purple.patient) == ("purple tumour", "skin-0")
    assert archive.columns() == ["diagnosis", "patient", "site", "lab", "grade"]


def test_labelling_does_not_scan_the_archive_for_each_new_value(empty):
    def steps_to_label(first, count):
        steps = []
        with closing(sqlite3.connect(empty.path)) as connection, connection:
            connection.set_progress_handler(lambda: steps.append(1), 100)
            write_labels(connection, {n: {"patient": str(n)} for n in range(first, first + count)})
        return len(steps)

    alone = steps_to_label(0, 100)
    steps_to_label(100, 3000)
    assert steps_to_label(4000, 100) < 2 * alone


def test_a_table_for_other_slides_changes_nothing(archive, tmp_path):
    before = archive.path.read_bytes()
    with pytest.raises(TableError, match="no slide is called “stranger”"):
        archive.label(write_table(tmp_path / "t.csv", "slide,diagnosis", "stranger,x"))
    assert archive.path.read_bytes() == before


def test_a_value_is_corrected_respelt_everywhere_or_cleared(archive):
    archive.set_value(1, "diagnosis", "'); DROP TABLE cases; --")
    archive.set_value(2, "diagnosis", "Pink Tumour")
    archive.set_value(3, "lab", " ")
    assert archive.values("diagnosis") == [
        "'); DROP TABLE cases; --",
        "Pink Tumour",
        "purple tumour",
    ]
    assert archive.cases()[2].lab is None


def test_removing_is_all_or_nothing_and_erases(archive, collection):
    with pytest.raises(ArchiveError, match="Case 99"):
        archive.remove([1, 99])
    assert len(archive) == 24
    size = archive.path.stat().st_size
    archive.search(collection / "pink0.png")
    archive.remove(case.id for case in archive.cases({"site": "node"}))
    assert len(archive.search(collection / "pink0.png", top=30).matches) == 10
    assert archive.path.stat().st_size < size
    assert b"node-3" not in archive.path.read_bytes()
    assert (collection / "purple0.png").exists()
    assert_sound(archive.path)
    archive.remove(case.id for case in archive.cases())
    assert len(Archive.open(archive.path)) == 0


def test_a_name_never_means_just_one_of_the_cases_of_a_replaced_file(empty, tmp_path):
    for seed in (1, 2):
        empty.add(path := write_image(tmp_path / "17" / "HE" / "a.png", "pink", seed), mpp=0.5)
    for name in ("a", str(path)):
        with pytest.raises(ArchiveError, match=r"case 1.*case 2"):
            empty.cases_named([name])
    with pytest.raises(ArchiveError, match="no slide called"):
        empty.cases_named(["18/HE/a.png"])
