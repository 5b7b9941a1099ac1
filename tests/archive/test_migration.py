"""Format 1 is read in place, and the first change migrates it."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from napari_splice.archive import Archive
from napari_splice.archive.store import schema
from napari_splice.archive.store.inputs import read_inputs
from napari_splice.cli import app
from napari_splice.errors import ArchiveError
from napari_splice.patching import CollageSettings
from tests.archive.slides import assert_sound, sql, write_table

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"
KILLED = """
import os, sys
from napari_splice.archive import Archive
from napari_splice.archive.store import schema
migrate = schema.migrate
def migrate_and_die(connection):
    connection.execute("PRAGMA cache_size = 1")
    migrate(connection)
    os._exit(9)
schema.migrate = migrate_and_die
Archive(sys.argv[1]).set_value(1, "site", "x")
"""


@pytest.fixture
def old(tmp_path):
    return Archive.open(shutil.copy(RELEASED / "lab.splice", tmp_path))


def migrate(archive):
    with archive._database.writing():
        pass
    assert sql(archive.path, "PRAGMA user_version") == [(2,)]


def answers(archive):
    results = [archive.search(case) for case in archive.cases()]
    return [[(match.case, match.distance) for match in result.matches] for result in results]


def rows(archive, table):
    with archive._database.reading() as connection:
        cursor = connection.execute(f"SELECT * FROM {table}")
        names = [column[0] for column in cursor.description]
        found = [
            sorted(i for i in zip(names, row, strict=True) if i[0] != "path") for row in cursor
        ]
    return sorted(found, key=repr)


def layout(path):
    parts = sql(path, "SELECT type, name FROM sqlite_master WHERE sql NOT NULL")
    return {
        name: (
            sql(path, f"PRAGMA {kind}_info({name})"),
            sql(path, f"PRAGMA foreign_key_list({name})"),
        )
        for kind, name in parts
    }


def test_reading_changes_nothing_and_shows_what_the_migration_gives(old):
    bytes_before = old.path.read_bytes()
    tables = [
        name for (name,) in sql(old.path, "SELECT name FROM sqlite_master WHERE type = 'table'")
    ]
    renamed = {"yardstick": "statistics", "sqlite_sequence": "main.sqlite_sequence"}
    tables = [*(renamed.get(name, name) for name in tables), "corrections", "edits"]
    before = answers(old), [rows(old, table) for table in tables]
    assert old.history() == []
    assert "no checksums" in old.check().problems[0]
    assert old.path.read_bytes() == bytes_before
    migrate(old)
    old.close()
    assert (answers(old), [rows(old, table) for table in tables]) == before
    assert (old.check().damaged, old.check().problems) == ([], [])
    assert_sound(old.path)


def test_a_migrated_archive_has_a_new_ones_tables(old, tmp_path):
    migrate(old)
    assert layout(old.path) == layout(Archive.create(tmp_path / "new.splice", old.recipe).path)


def test_a_write_protected_archive_is_searched_and_says_why_it_cannot_change(old, monkeypatch):
    expected, connect = answers(old), sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda name, **options: connect(name.replace("=rw", "=ro"), **options)
    )
    assert answers(Archive.open(old.path)) == expected
    with pytest.raises(ArchiveError, match="read-only"):
        old.set_value(1, "site", "x")


def test_a_killed_migration_leaves_format_1_whole(old):
    before = old.path.read_bytes()
    assert subprocess.run([sys.executable, "-c", KILLED, old.path]).returncode == 9
    assert old.path.read_bytes() != before
    assert len(old) == 10
    assert old.path.read_bytes() == before
    migrate(old)


def test_a_newer_format_is_refused_untouched(old):
    sql(old.path, f"PRAGMA user_version = {schema.FORMAT_VERSION + 1}")
    before = old.path.read_bytes()
    for use in (old.cases, old.check, old.reembed, lambda: old.set_value(1, "site", "x")):
        with pytest.raises(ArchiveError, match="newer napari-splice"):
            use()
    assert old.path.read_bytes() == before


@pytest.mark.parametrize("migrated", [False, True])
def test_old_labels_follow_todays_rules(old, migrated):
    change = "UPDATE labels SET value = '{0}', spelling_key = lower('{0}') WHERE case_id = 3 AND "
    sql(old.path, change.format("NA") + "column_id = 1")
    sql(old.path, change.format("42.0") + "column_id = 2")
    if migrated:
        migrate(old)
        assert old.edits(old.history()[0].id)[0][2:] == ("diagnosis", "NA", None)
    assert old.cases()[2].diagnosis is None
    assert 3 in [case.id for case in old.cases({"patient": "0042"})]


def test_indexing_keeps_old_labels_and_takes_in_the_mask_and_the_look(old, fresh_home, tmp_path):
    shutil.copytree(RELEASED / "data", fresh_home / "data")
    table = write_table(tmp_path / "t.csv", "slide,diagnosis", "corrected,as first reported")
    report = old.add(shutil.copy(RELEASED / "corrected.tiff", tmp_path), labels=table)
    assert (report.added, [edit.old for edit in report.conflicts]) == ([], ["Adénome"])
    assert sql(old.path, "SELECT count(data) FROM corrections") == [(1,)]
    assert sql(old.path, "SELECT case_id FROM overviews") == [(1,)]
    with old._database.reading() as connection, old.open_case(old.cases()[0]) as slide:
        assert read_inputs(connection, slide.identity).mpp == 0.75


def test_reembedding_takes_todays_settings_and_the_authors_mask(old, fresh_home, tmp_path, encoder):
    shutil.copytree(RELEASED / "data", fresh_home / "data")
    old.remove(range(2, 11))
    path = shutil.copy(RELEASED / "corrected.tiff", tmp_path)
    command = ["index", path, "--archive", str(old.path)]
    assert "napari-splice reembed" in CliRunner().invoke(app, command).stderr
    labels = old.cases()[0].values()
    assert old.reembed(encoder).problems == []
    assert (old.recipe.collage, old.recipe.colour) == (CollageSettings(), "normalised")
    assert old.cases()[0].values() == labels
    assert all(patch.box.x < 680 for patch in old.patches(old.cases()[0]))
    assert "reembed" not in CliRunner().invoke(app, command).stderr


def test_a_failed_reembedding_leaves_format_1_and_is_taken_up(old, fresh_home, tmp_path, encoder):
    path = shutil.copy(RELEASED / "corrected.tiff", tmp_path)
    with closing(sqlite3.connect(old.path)) as connection, connection:
        connection.execute("UPDATE cases SET path = ? WHERE id = 1", (path,))
    before = old.path.read_bytes()
    assert len(old.reembed(encoder).failed) == 9
    assert old.path.read_bytes() == before
    old.remove(range(2, 11))
    Path(path).unlink()  # It is embedded already.
    assert old.reembed(encoder).added == [Path(path)]
    assert not old.recipe.outdated and old.check().damaged == []
    assert not list(fresh_home.glob("cache/reembedding*/*"))


def test_removing_a_case_erases_what_a_failed_reembedding_kept(old, fresh_home, tmp_path, encoder):
    path = shutil.copy(RELEASED / "corrected.tiff", tmp_path)
    with closing(sqlite3.connect(old.path)) as connection, connection:
        connection.execute("UPDATE cases SET path = ? WHERE id = 1", (path,))
    old.reembed(encoder)
    assert list(fresh_home.glob("cache/reembedding*/*/*"))
    old.remove([1])
    assert not list(fresh_home.glob("cache/reembedding*/*"))
