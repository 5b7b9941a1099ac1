import json
import shutil

import napari
import numpy as np
import pytest
import shapely
from napari_builtins._measure_shapes import toggle_shape_measures
from PIL import Image
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QImage, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog

from napari_splice.annotation import Annotation, SavedAnnotations, read_annotations
from napari_splice.errors import OutputError
from napari_splice.gui.parts.annotations import figure as module
from napari_splice.gui.parts.annotations import files
from napari_splice.slide import open_slide
from napari_splice.slide.source import Lossy
from tests.annotation.test_exchange import IMAGESCOPE, QUPATH
from tests.annotation.test_measuring import HORSESHOE
from tests.gui.driver import LEFT, NO_BUTTON
from tests.slide.scanners import write_aperio

Key, CTRL = Qt.Key, Qt.KeyboardModifier.ControlModifier
GREEN, GROUND = (0, 177, 64), (230, 180, 210)


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """Two flat slides of 0.499 µm/px. The second has stripes that only level 0 shows."""
    folder, image = tmp_path_factory.mktemp("case"), np.full((1600, 2400, 3), GROUND, np.uint8)
    first = write_aperio(folder / "Smith-1.svs", image)
    image[:400, :400] = np.array([0, 0, 255, 255] * 100)[:, None]
    return first, write_aperio(folder / "Smith-2.svs", image)


@pytest.fixture
def listing(window, case):
    window.viewer.window.add_dock_widget(listing := window.parts.annotating.listing())
    for dock in (window.canvas.qt_viewer.dockLayerControls, window.canvas.qt_viewer.dockLayerList):
        dock.hide()
    window.canvas.window.resize(1000, 520)  # Fewer pixels draw sooner.
    window.drop(case[0])
    return listing


def labels(window, pane=None):
    return [
        text for text, *_ in window.parts.annotating.labels[pane or window.canvas.main].placed()
    ]


def stored(path):
    with open_slide(path) as slide:
        return list(SavedAnnotations(slide))


def shows(window, colour, x, y, pane=None):
    window.wait(150)
    return np.abs(window.colour_at(x, y, pane) - colour).max() < 12


def mouse(window, kind, point, keys=Qt.KeyboardModifier.NoModifier):
    at, moves = QPointF(*window.on_screen(*point)), kind == "Move"
    kind = getattr(QEvent.Type, f"Mouse{kind}")
    event = QMouseEvent(kind, at, at, NO_BUTTON if moves else LEFT, LEFT, keys)
    QApplication.sendEvent(window.surface, event)


def test_draw_measure_name_reshape_and_undo_on_a_turned_slide(window, listing, case):
    pane = window.canvas.main
    pane.orient(pane.view.turned(37).flipped())
    window.press(Key.Key_R)
    mouse(window, "ButtonPress", (100, 900))
    mouse(window, "Move", (100, 1381))
    assert labels(window) == ["240 µm"] and not stored(case[0])
    mouse(window, "ButtonRelease", (100, 1381))
    assert shows(window, GREEN, 100, 1000) and shows(window, GROUND, 140, 1000)

    window.press(Key.Key_O)
    for corner in ((600, 200), (1600, 200), (1600, 1200), (600, 1200), (600, 200)):
        window.drag(corner)
    assert labels(window)[0].splitlines()[:2] == ["Area 0.249 mm²", "Perimeter 2.00 mm"]
    hole = {"ButtonPress": [(800, 400)], "Move": [(1300, 400), (1300, 900), (800, 900)]}
    for kind, points in {**hole, "ButtonRelease": [(800, 900)]}.items():
        for point in points:
            mouse(window, kind, point, CTRL)
    window.type(listing.name, "<b>Front")
    window.type(listing.classes.lineEdit(), "Tumor")
    ruler, tumour = stored(case[0])
    assert (tumour.name, tumour.geometry.area) == ("<b>Front", pytest.approx(750_000, rel=1e-3))
    assert shows(window, (200, 0, 0), 1000, 400)
    assert len(window.parts.annotations.selected_region()[0]) == 4 + 6

    window.press(Key.Key_Escape)
    window.drag((100, 1100))
    window.drag((100, 1381), (100, 1300), (100, 1141))
    assert listing.details.text() == "Length 120 µm"
    window.canvas.current.calibrate(1)
    assert listing.details.text() == "Length 241 µm" and labels(window)[0] == "241 µm"
    assert shows(window, GREEN, 100, 1000)
    window.press(Key.Key_Delete)
    assert stored(case[0]) == [tumour] and shows(window, GROUND, 100, 1000)
    QTest.keyClick(window.surface, Key.Key_Z, CTRL)
    window.click(listing.undo)
    assert set(stored(case[0])) == {ruler, tumour}
    window.click(listing.redo)
    assert sorted(round(each.geometry.length) for each in stored(case[0])) == [241, 6000]


def test_annotations_and_own_layers_stay_on_their_slide(window, listing, case, tmp_path):
    viewer, step = window.viewer, 0.499
    window.press(Key.Key_A)
    window.drag((1000, 1000), (1500, 1000))
    QTest.keyClicks(listing.name, "Typed but not entered")
    # One layer in the slide's pixels, as napari's button makes it, and one in µm.
    own = viewer.add_shapes(scale=(step, step), units=("µm", "µm"), name="Own")
    own.add_polygons(np.add(HORSESHOE, 500)[:, ::-1] - 0.5)
    spots = viewer.add_points([(1200 * step, 2000 * step)], size=30, face_color="blue")
    toggle_shape_measures(own)
    own.add_lines(np.array([(100, 100), (581, 100)]))
    assert list(own.text.values) == ["Area 22,410 µm²\nPerimeter 998 µm", "Length 240 µm"]

    window.press(Key.Key_Escape)
    window.canvas.step(1)
    window.settle()
    spots.visible = True
    assert all(shows(window, GROUND, *xy) for xy in ((1200, 1000), (2000, 1200), (650, 500)))
    assert not listing.table.isVisible() and not stored(case[1])
    assert stored(case[0])[0].name == "Typed but not entered"
    with pytest.raises(OutputError, match="no drawing on Smith-2"):
        spots.save(str(tmp_path / "a.geojson"))
    window.canvas.step(-1)
    window.settle()
    assert shows(window, GREEN, 1200, 1000) and shows(window, (0, 0, 255), 2000, 1200)

    viewer.layers.selection = {own, spots, viewer.layers["Annotations"]}
    viewer.layers.save(str(tmp_path / "all.geojson"), selected=True)
    found = {
        a.kind: a.geometry
        for a in read_annotations(tmp_path / "all.geojson", window.canvas.main.slide)
    }
    assert found["outline"].equals_exact(shapely.Polygon(np.add(HORSESHOE, 500)), 0.01)
    assert found["point"].distance(shapely.Point(2000.5, 1200.5)) < 0.01 and len(found) == 4
    spots.save(str(tmp_path / "spots.csv"))
    (back,) = viewer.open(str(tmp_path / "spots.csv"), plugin="napari")
    assert back.data_to_world(back.data[0]) == pytest.approx(spots.data[0])
    back.visible = False

    window.canvas.current.calibrate(1)
    assert own.text.values[1] == "Length 481 µm" and shows(window, (0, 0, 255), 2000, 1200)
    toggle_shape_measures(own)
    own.add_lines(np.array([(0, 0), (5, 5)]))
    assert not np.any(own.text.values != "")
    viewer.layers.clear()  # As napari does before it closes the window.
    window.canvas.window.hide()
    assert len(stored(case[0])) == 1 + 3


def test_naparis_own_tools_edit_the_annotations(window, listing, case):
    ring = Annotation(shapely.box(400, 400, 1400, 1200) - shapely.box(600, 600, 800, 800), "Ring")
    window.parts.annotations.in_use.change([ring, Annotation.arrow((1800, 300), (2200, 300))])
    window.wait(50)
    layer = window.viewer.layers["Annotations"]
    window.viewer.layers.selection.active = layer
    layer.mode = "add_ellipse"
    window.drag((1600, 800), (1900, 1100), (2200, 1200))
    window.wait(50)
    oval = stored(case[0])[-1]
    assert oval.is_ellipse and oval.geometry.bounds == pytest.approx((1600, 800, 2200, 1200), abs=9)
    layer.mode = "select"
    window.drag((1900, 300), (1900, 310), (1900, 400), (1900, 400))
    window.wait(50)
    arrow = shapely.get_coordinates(stored(case[0])[1].geometry)
    # napari counts a drag from its first move.
    assert arrow == pytest.approx(np.array([(1800, 390), (2200, 390)]), abs=6)
    layer.selected_data = {1}
    layer.remove_selected()
    window.wait(50)
    assert (stored(case[0])[0].name, stored(case[0])[0].geometry.area) == ("Ring", 800_000)
    QTest.keyClick(window.surface, Key.Key_Z, CTRL)
    assert stored(case[0])[0] == ring

    window.viewer.add_points([(100, 100)], features={"class": ["Mitosis"]})
    window.wait(0)
    window.click(listing.keep)
    assert stored(case[0])[-1].classification == "Mitosis" and "Points" not in window.viewer.layers

    window.viewer.layers.remove(layer)
    window.wait(50)
    assert len(stored(case[0])) == 4 and listing.hide_all.isChecked() and not labels(window)
    window.click(listing.hide_all)
    assert shows(window, GREEN, 400, 800)


def test_dropped_files_reach_the_slide_that_they_are_meant_for(
    window, listing, case, tmp_path, monkeypatch
):
    (tmp_path / "a.xml").write_text(IMAGESCOPE, "utf-8")
    (tmp_path / "a.geojson").write_text(QUPATH)
    window.viewer.open(str(tmp_path / "a.xml"), plugin="napari-splice")
    window.settle()
    assert window.canvas.notice.text.text() == "Added 6 annotations to Smith-1.svs."
    (pane,) = window.parts.panes.open(window, "", [""])
    pane.show_slide(open_slide(case[1]))
    window.drag_onto(pane.widget, tmp_path / "a.geojson")
    assert (len(stored(case[0])), len(stored(case[1]))) == (6, 6)
    assert "Smith-2" in listing.heading.text() and shows(window, (200, 50, 50), 300, 200, pane)

    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "b.geojson"), "")
    )
    window.click(listing.export)
    assert len(json.loads((tmp_path / "b.geojson").read_text())["features"]) == 6
    asked = []
    monkeypatch.setattr(files, "confirm", lambda _, question: asked.append(question))
    window.drag_onto(window.canvas.qt_viewer, tmp_path / "b.geojson")
    assert "another slide" in asked[0] and len(stored(case[0])) == 6

    window.parts.panes.close()
    (broken := tmp_path / "broken.svs").write_text("No slide")
    window.parts.opener.open([broken, tmp_path / "a.geojson"])
    window.settle()
    assert len(stored(case[0])) == 6 and "a.geojson was not" in window.canvas.notice.text.text()
    named = shutil.copy(tmp_path / "a.xml", tmp_path / "Smith-2.xml")
    window.parts.opener.open([named, case[1]])
    window.settle()
    assert (len(stored(case[0])), len(stored(case[1]))) == (6, 12)

    with open_slide(shutil.copy(case[1], tmp_path)) as elsewhere:
        cells = [Annotation.point((x, y)) for x in range(900, 2400, 50) for y in range(0, 1600, 50)]
        SavedAnnotations(elsewhere).add(*cells)
    window.parts.annotations.refresh()
    window.wait(150)
    green = np.abs(window.pixels().astype(int) - GREEN).max(axis=2) < 12
    x, y = window.on_screen(1700, 800).astype(int)
    assert (
        listing.table.model().rowCount() == 12 + 960 and green[y - 8 : y + 8, x - 8 : x + 8].any()
    )


def copied():
    image = QApplication.clipboard().image().convertToFormat(QImage.Format.Format_RGBA8888)
    return np.array(image.constBits()).reshape(image.height(), -1, 4)[..., :3].astype(int)


def test_a_figure_has_every_pane_as_shown_and_no_name(window, listing, case, tmp_path, monkeypatch):
    canvas, button, panels = window.canvas, window.parts.annotating.figure, []
    compose = module.compose
    monkeypatch.setattr(module, "compose", lambda *a: panels.extend(a[0]) or compose(*a))
    window.parts.annotations.in_use.add(Annotation.ruler([(800, 800), (1600, 800)]))
    (pane,) = window.parts.panes.open(window, "Your slide Smith-1", ["Smith-2"])
    pane.show_slide(other := open_slide(case[1]))
    other.lossy = Lossy(other.identity, 50, "model")
    canvas.main.orient(canvas.main.view.turned(90).flipped())
    canvas.main.go_to()
    window.wait(150)
    window.click(button)
    figure, (width, height) = copied(), canvas.main.view.size
    assert [(panel.caption[0], panel.warning) for panel in panels] == [
        ("A", ""),
        ("B", str(other.lossy)),
    ]
    assert "Smith" not in panels[0].caption + panels[1].caption
    x, y = window.on_screen(900, 800).astype(int)
    assert np.abs(figure[y, x] - GREEN).max() < 30 and np.abs(figure[y, x + 6] - GROUND).max() < 9
    assert tuple(figure[7, width + 6 + 6]) == (255, 233, 168)
    bar = (figure[height - 15, width // 2 : width].max(axis=1) < 60).sum() * 0.499 / pane.view.scale
    assert min(abs(bar / round_length - 1) for round_length in (100, 200, 500)) < 0.04

    def stripes(picture, scale):
        x, y = (np.add(window.on_screen(200, 200, pane), (width + 6, 0)) * scale).astype(int)
        return picture[y - 5 : y + 5, x - 5 : x + 5, 0].std()

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "f.png"), ""))
    button.for_print.setChecked(True)
    button.identify.setChecked(True)
    button.save()
    window.settle()
    with Image.open(tmp_path / "f.png") as saved:
        assert saved.width >= 3600 and round(saved.info["dpi"][0]) == 300
        printed, scale = np.asarray(saved).astype(int), saved.width / figure.shape[1]
    assert stripes(printed, scale) > 50 > 20 > stripes(figure, 1) and "Smith-2" in panels[3].caption
    x, y = (window.on_screen(900, 800) * scale).astype(int)
    assert np.abs(printed[y, x] - GREEN).max() < 12

    # A picture without a slide is another patient's, unless it is a reconstruction.
    button.identify.setChecked(False)
    button.for_print.setChecked(False)
    for reconstructs in (False, True):
        picture = napari.layers.Image(np.zeros((9, 9)), **pane.frame.placement(200))
        pane.show_layers([picture], reconstructs=reconstructs)
        window.click(button)
        assert bool(labels(window, pane)) == bool(panels[-1].warning) == reconstructs
        assert (pane.caption in panels[-1].caption) == reconstructs
    assert copied()[height // 2 + 30, width + 6 + width // 2 + 25].max() < 9

    canvas.main.slide.lossy = other.lossy
    canvas.main.slide_changed.emit()
    assert (np.abs(window.pixels().astype(int) - (255, 233, 168)).max(axis=2) < 3).sum() > 500
