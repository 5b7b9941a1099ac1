"""The models on their own: no napari, and no widget."""

import json
import shutil
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from qtpy.QtCore import QObject

from napari_splice import Archive, Box, open_slide
from napari_splice.archive import Example
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.collage import CollageModel
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.importing import ImportModel
from napari_splice.gui.models.reconstruction import ReconstructionModel
from napari_splice.gui.models.search import SearchModel
from napari_splice.gui.models.search_history import History, Question
from napari_splice.gui.models.task import running_stages
from napari_splice.gui.models.tray import TrayModel
from napari_splice.patching import CollageSettings, select, survey
from tests.archive.slides import write_image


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


def names(search):
    return [match.case.name for match in search.result.matches]


def test_a_result_follows_its_query_and_its_cases_and_stays_with_its_slide(
    current, archives, settle, lab
):
    search, own = SearchModel(current, archives), current.slide
    search.configure(where={"site": "organ 1"}, top=3)
    settle()
    assert search.result is None
    search.find()
    settle()
    expected = Archive.open(lab.archive).search(lab.query, search.query)
    assert names(search) == [match.case.name for match in expected.matches]
    assert len({match.case.patient for match in search.result.matches}) == 3

    first = search.result.matches[0].case
    archives.set_value(first, "site", "organ 0")
    settle()
    assert first.name not in names(search)

    search.name_patient("somebody")
    settle()
    before = search.result
    with open_slide(first.path) as other:
        current.set(other)
        settle()
        assert (search.result, search.query.patient, search.query.top) == (None, None, 3)
        assert first.id in [case.id for case in archives.patients_cases(other)]
    current.set(own)
    settle()
    assert search.result is before and search.query.patient == "somebody"


def test_a_file_that_takes_anothers_place_gets_neither_its_search_nor_its_patient(
    current, archives, settle, tmp_path
):
    path, other = tmp_path / "snapshot.png", archives.cases[0]
    search, tray = SearchModel(current, archives), TrayModel(current, archives)
    with open_slide(write_image(path, "pink", 1), mpp=0.5) as slide:
        current.set(slide)
        archives.add_slide(slide, {"patient": other.patient})
        search.name_patient("somebody")
        settle()
        assert other.path in tray.slides
    with open_slide(write_image(path, "pink", 2), mpp=0.5) as slide:
        current.set(slide)
        settle()
        assert (search.query.patient, tray.slides) == (None, [path])
    assert "snapshot" not in json.dumps(search.save()["slides"])


def test_examples_are_gone_through_restored_and_never_carried_to_other_cases(
    current, archives, settle, lab
):
    search = SearchModel(current, archives)
    search.find([[(1500, 1200), (2100, 1200), (1800, 1700)]])
    settle()
    plain, liked, disliked = search.result, *search.result.matches[1:3]
    spot = Example(Box(2000, 1500, 1, 1))
    for example, like in ((liked.example, True), (disliked.example, False), (spot, True)):
        search.mark(example, like)
    settle()
    refined, ranking = search.query, names(search)
    assert (refined.like, refined.unlike) == ((liked.example, spot), (disliked.example,))
    search.go(-3)
    settle()
    assert search.result is plain
    search.go(3)

    next_time = SearchModel(current, archives)
    next_time.restore(json.loads(json.dumps(search.save())))
    settle()
    assert (next_time.query, names(next_time)) == (refined, ranking)

    archives.remove([liked.case])
    settle()
    assert (search.query.like, search.query.unlike) == ((spot,), (disliked.example,))
    archives.open(lab.archive)  # Its cases have the same numbers.
    settle()
    assert (search.query.like, search.query.unlike) == ((spot,), ())


@given(st.lists(st.sampled_from([-1, 1, None, 10, 20, 30])))
def test_back_and_forward_lead_only_to_questions_that_were_asked(moves):
    history = History()
    for move in moves:
        if move in (-1, 1):
            history.position += move * history.can_go(move)
            continue
        before, question = history.question, move and Question(Box(move, 0, 1, 1))
        history.add(question)
        assert history.question == question
        if before not in (None, question):
            assert history.steps[history.position - 1] == before and not history.can_go(1)
    assert None not in history.steps[1:-1]


def test_a_new_scale_answers_the_same_query_again(current, archives, settle):
    search = SearchModel(current, archives)
    search.find(Box(2000, 1500, 1, 1))
    settle()
    before = search.result.patches[0].box.width
    current.calibrate(0.25)
    assert search.result is None
    settle()
    assert search.result.patches[0].box.width == 2 * before


def test_slides_are_searched_before_their_tiles_are_done(current, settle, lab, tmp_path):
    archives, seen = ArchiveModel(current), []
    archives.create(tmp_path / "new.splice", lab.encoder)
    settle()
    archives.choose_tiles(True)
    settle()

    def search_first(archive, progress):
        seen.append((archive.lacking_tiles(), len(archive.search(lab.query).matches)))
        return Archive.add_tiles(archive, progress)

    archives.archive.add_tiles = partial(search_first, archives.archive)
    archives.add(next(lab.slides.iterdir()), None, None)
    settle()
    assert seen == [(1, 1)] and archives.lacking_tiles == 0 and archives.indexes_tiles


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
