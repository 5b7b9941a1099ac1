import pytest
from qtpy.QtTest import QTest

from napari_splice.archive import Archive
from napari_splice.embedding import make_recipe
from napari_splice.gui.parts.archive import part as archive_part
from napari_splice.location import as_location
from napari_splice.remote import requesting
from tests.archive.slides import tissue, write_table
from tests.gui.driver import text_of
from tests.remote.atlas import stand_in
from tests.remote.servers import Troubled
from tests.remote.slides import write_svs


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(requesting, "_PAUSES", ())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Troubled(tmp_path) as server:
        yield server


def test_empty_archive_tab_starts_the_atlas_and_its_cases_open(window, server, monkeypatch):
    cases, questions = stand_in(server, monkeypatch), []
    monkeypatch.setattr(archive_part, "confirm", lambda _, text: not questions.append(text))
    part = window.part("archive")
    window.click(part.atlas)
    assert " MB " in questions[0] and "Pathology Atlas" in questions[0]
    assert "splice: 3 slides" in text_of(part) and not part.atlas.isVisible()
    part.table.doubleClicked.emit(part.table.rows.index(0, 0))
    window.settle()
    assert window.canvas.shown.slide.path == cases[0].url and window.pixels().std() > 10


def test_table_of_urls_adds_its_slides(window, server, lab, tmp_path):
    write_svs(tmp_path / "a.svs", tissue("pink", 0, (512, 512)))
    table = write_table(tmp_path / "urls.csv", "slide,diagnosis", f"{server.url}/a.svs,Pink")
    part = window.part("archive")
    part.model.open(Archive.create(tmp_path / "new.splice", make_recipe(lab.encoder)).path)
    window.settle()
    window.drag_onto(part.summary, table)
    assert part.adding.start.text() == "Add these slides"
    window.click(part.adding.start)
    assert [(case.location, case.diagnosis) for case in part.model.cases] == [
        (f"{server.url}/a.svs", "Pink")
    ]


def test_window_goes_on_while_a_server_hangs(window, server, tmp_path):
    write_svs(tmp_path / "a.svs", tissue("pink", 0, (512, 512)))
    window.widget()
    server.trouble = lambda _: "stall"
    window.parts.opener.open([as_location(f"{server.url}/a.svs")])
    QTest.qWait(200)
    assert window.canvas.opening.running and window.canvas.shown is None
    server.released.set()
    window.settle()
    assert window.canvas.shown.slide.remote and window.pixels().std() > 10
