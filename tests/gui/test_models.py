"""The models on their own: no napari, and no widget."""

import shutil
from pathlib import Path

import pytest
from qtpy.QtCore import QObject

from napari_splice import Archive, Box, open_slide
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.collage import CollageModel
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.importing import ImportModel
from napari_splice.gui.models.reconstruction import ReconstructionModel
from napari_splice.gui.models.search import SearchModel
from napari_splice.gui.models.task import running_stages
from napari_splice.patching import CollageSettings, select, survey


@pytest.fixture
def current(qapp, fresh_home, lab):
    owner = QObject()
    current = CurrentSlide(owner)
    with open_slide(lab.query) as slide:
        current.set(slide)
        yield current


@pytest.fixture
def settle(qtbot, current):
    return lambda: qtbot.waitUntil(lambda: not running_stages(current), timeout=240_000)


@pytest.fixture
def archives(current, settle, lab, tmp_path):
    model = ArchiveModel(current)
    model.open(Path(shutil.copy(lab.archive, tmp_path)))
    settle()
    return model


def test_the_last_archive_is_opened_again(current, archives, settle):
    next_time = ArchiveModel(current)
    settle()
    assert next_time.archive.path == archives.archive.path and len(next_time.cases) == 8


def test_a_table_is_read_as_the_user_says_and_that_is_remembered(archives, settle, tmp_path):
    name, table = archives.cases[0].name, tmp_path / "export.csv"
    table.write_bytes(f"A;B;C\n{name};névus;č. 7\n".encode("cp1250"))
    model = ImportModel(archives, archives)
    model.choose(None, table, None)
    settle()
    assert not model.ready and model.readings["cp1250"] == "névus č. 7"
    model.choose_encoding("cp1250")
    settle()
    assert model.table.columns["slide"] == "A"
    for role, heading in (("patient", "B"), ("diagnosis", "B"), ("lab", "C")):
        model.choose_column(role, heading)
    assert model.ready and model.table.columns["patient"] == ""
    model.start()
    settle()
    assert (archives.cases[0].diagnosis, archives.cases[0].lab) == ("névus", "č. 7")
    assert "replaced 1 value" in archives.report.summary

    table.write_text(f"A;B;C\n{name};x;y\n")
    again = ImportModel(archives, archives)
    again.choose(None, table, None)
    settle()
    assert again.table.columns == model.table.columns


def test_an_archive_is_not_left_while_it_is_being_changed(archives, settle, lab):
    mine = archives.archive
    archives.remove(archives.cases[:1])
    archives.open(lab.archive)
    settle()
    assert archives.archive is mine and len(archives.cases) == 7


def test_a_result_follows_its_query_and_its_cases_but_not_the_next_slide(
    current, archives, settle, lab
):
    search = SearchModel(current, archives)
    search.refine(where={"site": "organ 1"}, top=3)
    settle()
    assert search.result is None
    search.find()
    settle()
    expected = Archive.open(lab.archive).search(lab.query, search.query)
    assert [m.case.name for m in search.result.matches] == [m.case.name for m in expected.matches]

    first = search.result.matches[0].case
    archives.set_value(first, "site", "organ 0")
    settle()
    assert first.id not in [match.case.id for match in search.result.matches]

    search.refine(patient="somebody")
    with open_slide(first.path) as other:
        current.set(other)
        settle()
    assert (search.result, search.query.patient, search.query.top) == (None, None, 3)


def test_a_new_scale_answers_the_same_query_again(current, archives, settle):
    search = SearchModel(current, archives)
    search.find(Box(2000, 1500, 2, 2))
    settle()
    before = search.result.patches[0].box.width
    current.calibrate(0.25)
    assert search.result is None
    settle()
    assert search.result.patches[0].box.width == 2 * before


def test_only_the_last_settings_decide_the_collage(current, settle):
    model = CollageModel(current)
    model.draw()
    for percentile in (10, 80):
        model.configure(percentile=percentile, order="rows")
    settle()
    expected = select(survey(current.slide).lattice, CollageSettings(percentile=80, order="rows"))
    assert model.collage.boxes == expected.boxes
    current.set(None)
    assert model.collage is None and model.settings.percentile == 80


def test_a_region_is_cut_to_the_slide(current, settle, monkeypatch):
    monkeypatch.setattr("napari_splice.gui.models.reconstruction.ROW", ())
    model = ReconstructionModel(current)
    model.take(Box(-100, -100, 356, 356))
    settle()
    assert model.ours.box == (0, 0, 256, 256) and not model.partial
    model.take(Box(9000, 0, 10, 10))
    assert "off the slide" in model.task.error
