"""The file under kills, full disks, other processes and wrong input."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from napari_splice.archive import Archive, index_slides
from napari_splice.archive.store import database
from napari_splice.errors import ArchiveError, OutputError
from tests.archive.slides import assert_sound, sql, write_image

# Dies inside the fourth slide's transaction, with part of it already in the file.
KILLED_INDEXER = """
import os, sys
from napari_splice.archive import Archive
from napari_splice.archive.indexing import jobs
write = jobs.write_collage
def write_and_die(connection, case_id, *rest):
    write(connection, case_id, *rest)
    if case_id == 4:
        connection.execute("PRAGMA cache_size = 1")
        connection.execute("UPDATE tiles SET vectors = zeroblob(500000)")
        os._exit(9)
jobs.write_collage = write_and_die
Archive.open(sys.argv[1]).add(sys.argv[2], labels=sys.argv[2] + "/cases.csv", mpp=0.5)
"""
INDEXER = """
import sys
from napari_splice.archive import Archive
def progress(stage, done, total):
    if stage.endswith(": done"):
        print(done, flush=True)
Archive.open(sys.argv[1]).add(sys.argv[2], mpp=0.5, progress=progress)
"""


def test_a_kill_in_mid_write_loses_no_finished_slide(empty, collection):
    killed = subprocess.run([sys.executable, "-c", KILLED_INDEXER, empty.path, collection])
    assert killed.returncode == 9
    assert empty.path.with_name("new.splice-journal").exists()
    assert [case.diagnosis for case in empty.cases()] == ["pink tumour"] * 3
    assert len(empty.search(collection / "pink0.png", region=(0, 0, 256, 256)).matches) == 1
    assert_sound(empty.path)
    assert len(empty.add(collection, mpp=0.5).added) == 21
    assert [path.name for path in empty.path.parent.iterdir()] == ["new.splice"]


def test_searching_and_indexing_beside_another_process(empty, collection):
    command = [sys.executable, "-c", INDEXER, empty.path, collection]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as other:
        for _ in range(3):
            done = int(other.stdout.readline())
            assert len(empty.search(empty.cases()[0], top=30).matches) >= done - 1
        report = empty.add(sorted(collection.glob("*.png"), reverse=True), mpp=0.5)
        other.communicate()
    assert (other.returncode, report.failed, len(empty)) == (0, [], 24)
    assert_sound(empty.path)


def test_two_indexers_may_found_the_same_archive(collection, encoder, tmp_path):
    def index(stain):
        slides = [collection / f"{stain}{n}.png" for n in range(3)] + [collection / "pink9.png"]
        return index_slides(slides, tmp_path / "new.splice", encoder=encoder, mpp=0.5)

    with ThreadPoolExecutor(2) as pool:
        assert sum(len(report.added) for report in pool.map(index, ["pink", "purple"])) == 7
    assert len(Archive.open(tmp_path / "new.splice")) == 7
    assert_sound(tmp_path / "new.splice")


def limit_connections(monkeypatch, change):
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda *args, **options: change(connect, *args, **options)
    )


def test_a_full_disk_stops_the_run_and_keeps_what_was_finished(empty, collection, monkeypatch):
    pages = sql(empty.path, "PRAGMA page_count")[0][0] + 4

    def small_disk(connect, *args, **options):
        connection = connect(*args, **options)
        connection.execute(f"PRAGMA max_page_count = {pages}")
        return connection

    with monkeypatch.context() as patch:
        limit_connections(patch, small_disk)
        with pytest.raises(ArchiveError, match="disk is full"):
            empty.add(collection, mpp=0.5)
    assert 0 < (kept := len(empty)) < 24
    assert_sound(empty.path)
    assert len(empty.add(collection, mpp=0.5).added) == 24 - kept


def test_a_read_only_archive_is_searched_and_refuses_changes(archive, collection, monkeypatch):
    archive.set_value(1, "patient", "other")  # So that the stored statistics are out of date.
    before = archive.path.read_bytes()
    # File permissions would not bind a test that runs as root.
    limit_connections(
        monkeypatch, lambda connect, name, **options: connect(name.replace("=rw", "=ro"), **options)
    )
    assert archive.search(collection / "pink0.png").differential[0].value == "pink tumour"
    with pytest.raises(ArchiveError, match="read-only"):
        archive.add(collection, progress=lambda *_: pytest.fail("work began"))
    assert archive.path.read_bytes() == before


def test_a_lock_that_is_never_given_up_gets_a_message(archive, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    with closing(sqlite3.connect(archive.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(ArchiveError, match="busy"):
            archive.cases()


@pytest.mark.parametrize("kind", ["empty", "slide", "other database", "newer", "cut short"])
def test_a_file_that_is_no_usable_archive_is_refused_untouched(archive, collection, kind):
    path, cause = archive.path, "not a SPLICE archive"
    if kind == "empty":
        path.write_bytes(b"")
    elif kind == "slide":
        path = write_image(path.with_name("a.png"), "pink", 1)
    elif kind == "other database":
        sql(path := path.with_name("other.db"), "CREATE TABLE cases (id)")
    elif kind == "newer":
        sql(path, "PRAGMA user_version = 3")
        cause = "newer napari-splice"
    else:
        path.write_bytes(path.read_bytes()[:50_000])
        cause = "damaged or was copied only in part"
    before = path.read_bytes()
    for use in (Archive.open, lambda path: index_slides(collection, path, mpp=0.5)):
        with pytest.raises(ArchiveError, match=cause):
            use(path)
    with pytest.raises(OutputError, match="exists already"):
        Archive.create(path)
    assert path.read_bytes() == before


def test_a_missing_archive_is_not_made_by_opening_it(tmp_path):
    with pytest.raises(ArchiveError, match="does not exist"):
        Archive.open(tmp_path / "typo.splice")
    with pytest.raises(ArchiveError, match="is a folder"):
        Archive.open(tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_archive_may_have_any_name(archive):
    assert len(Archive.open(archive.path.rename(archive.path.with_name("é 100% #1&.splice")))) == 24


def test_a_deleted_archives_journal_is_not_played_into_a_new_one(empty, collection):
    empty.path.rename(f"{empty.path}-journal")
    with pytest.raises(ArchiveError, match="journal belongs to an earlier"):
        index_slides(collection, empty.path, mpp=0.5)
    with pytest.raises(ArchiveError, match="journal belongs to an earlier"):
        Archive.create(empty.path, Archive.open(collection / "lab.splice").recipe)
    assert not empty.path.exists()


def test_a_path_that_cannot_be_looked_at_gets_a_message(tmp_path):
    with pytest.raises(ArchiveError):
        Archive.open(tmp_path / ("a" * 300))
