import shutil
from pathlib import Path

import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from napari_splice.evaluation.latent_map import mapping
from napari_splice.gui.canvas.coordinates import centre
from napari_splice.gui.parts.latent_map import part as map_part
from tests.gui.driver import LEFT, NO_BUTTON, pixels_of, text_of


@pytest.fixture(autouse=True)
def _points_on_a_grid(monkeypatch):
    """UMAP has its own tests. Here each point must be easy to hit."""

    def grid(units, *_):
        return np.stack(np.divmod(np.arange(len(units), dtype=np.float32), 10), axis=1)

    monkeypatch.setattr(mapping, "lay_out", grid)


def mouse(window, plot, kind, at, button=NO_BUTTON, held=NO_BUTTON):
    at, view = QPointF(*at), plot.viewport()
    keys = Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(view, QMouseEvent(kind, at, view.mapToGlobal(at), button, held, keys))
    window.wait(20)


def drag(window, plot, *points):
    mouse(window, plot, QEvent.Type.MouseButtonPress, points[0], LEFT, LEFT)
    for point in points[1:]:
        mouse(window, plot, QEvent.Type.MouseMove, point, held=LEFT)
    mouse(window, plot, QEvent.Type.MouseButtonRelease, points[-1], LEFT)


def test_hover_click_and_lasso_on_a_slide(window, lab, tmp_path, monkeypatch):
    part = window.widget("Latent map")
    assert "Drop a slide" in text_of(part) and not part.draw.isEnabled()
    shown = window.drop(lab.query)
    part.settings["points"].value = 100
    window.click(part.draw)
    found, plot = part.model.map, part.plot
    places, picture = plot.on_screen(), pixels_of(plot)
    assert picture[int(places[33, 1]), int(places[33, 0])].tolist() == pytest.approx(
        (0, 114, 178), abs=9
    )

    mouse(window, plot, QEvent.Type.MouseMove, places[33])
    patch = shown.slide.read(*found.boxes[33]).mean((0, 1))
    assert pixels_of(part.preview.picture).mean((0, 1)) == pytest.approx(patch, abs=2)

    inside, outside = (centre(found.boxes[point]) for point in (33, 80))
    before = window.colour_at(*inside), window.colour_at(*outside)
    window.click(part.lasso)
    (left, bottom), (right, top) = places[33] + (-6, 6), places[44] + (6, -6)
    drag(window, plot, (left, top), (right, top), (right, bottom), (left, bottom))
    assert part.model.selection.tolist() == [33, 34, 43, 44]
    assert "4 circled, 4 on this slide" in text_of(part)
    assert window.colour_at(*inside)[0] < before[0][0] - 30
    assert np.array_equal(window.colour_at(*outside), before[1])
    window.click(part.lasso)
    assert "Circled on the map" not in window.viewer.layers

    drag(window, plot, places[80])
    assert centre(window.canvas.visible_box()) == pytest.approx(outside, abs=2)
    monkeypatch.setattr(map_part, "choose_output", lambda *_: tmp_path / "map.csv")
    window.click(part.save)
    assert len((tmp_path / "map.csv").read_text().splitlines()) == 101
    window.close_slide()
    assert part.model.map is None and not plot.isVisible()


def test_an_archives_map_leads_to_its_cases_and_follows_them(window, lab, tmp_path):
    archives = window.parts.archives
    archives.open(Path(shutil.copy(lab.archive, tmp_path)))
    part = window.part("latent_map")
    window.choose(part.scope, 1)
    part.settings["features"].value = "encoder"
    window.click(part.draw)
    found, legend = part.model.map, part.preview.legend
    assert any(legend.item(row).text().startswith(f"<b>{lab.pattern}</b>") for row in range(2))
    assert "patch of another patient" in text_of(part)
    assert not part.verticalScrollBar().maximum()
    drag(window, part.plot, part.plot.on_screen()[-1])
    shown = window.canvas.shown
    assert shown.slide.name == found.sources[-1].name and part.model.map is found
    view = window.canvas.visible_box()
    assert centre(view) == pytest.approx(centre(found.boxes[-1]), abs=2)

    places = part.plot.on_screen()
    part.plot.box.scaleBy(s=(0.01, 0.01))
    window.settle()
    QTest.mouseDClick(part.plot.viewport(), LEFT, pos=QPoint(2, 2))
    window.settle()
    assert part.plot.on_screen() == pytest.approx(places, abs=10)

    alone = window.widget("Latent map")
    window.choose(alone.scope, 2)
    assert part.scope.currentData() == "both"
    archives.set_value(archives.cases[0], "lab", "North")
    window.settle()
    window.choose(alone.colour, alone.colour.findData("lab"))
    assert legend.item(0).text().startswith("North")
    archives.remove(archives.cases[:1])
    window.settle()
    assert part.model.map is None
