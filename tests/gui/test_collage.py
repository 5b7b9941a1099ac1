import json

import numpy as np
import pytest
from PIL import Image
from qtpy.QtGui import QColor

from napari_splice import open_slide
from napari_splice.gui.parts.collage import part as collage_part
from napari_splice.gui.widgets.controls import Fold
from napari_splice.patching import (
    PAPER_SETTINGS,
    CollageSettings,
    corrections_digest,
    pass_colour,
    select,
    survey,
)
from napari_splice.slide import Box
from tests.gui.driver import pixels_of, text_of


def middle(box):
    return box.x + box.width / 2, box.y + box.height / 2


def test_layers_lie_exactly_on_the_fields_at_every_zoom(window, lab):
    part = window.part("collage")
    window.drop(lab.query)
    window.click(part.findChild(Fold).toggleButton())
    part.paper.click()
    window.settle()
    assert part.model.settings == PAPER_SETTINGS and "not the standard" in text_of(part)
    assert [layer.name for layer in window.viewer.layers][1:] == ["Tissue", "Passes", "Collage"]
    collage, passes, patches = part.model.collage, part.layers.passes, part.layers.patches
    lattice = collage.lattice
    assert f"{len(collage.fields)} patches stand for {len(lattice.boxes)} fields" in text_of(part)

    passes.layer.opacity = 1
    patches.set_visible(False)
    window.viewer.canvas.overlays["scale_bar"].visible = False
    window.settle()
    for box, position in zip(lattice.boxes, collage.passes, strict=True):
        expected = QColor(pass_colour(position)).getRgb()[:3]
        assert window.colour_at(*middle(box)) == pytest.approx(expected, abs=2)

    # The corner of the last patch, with a level-0 pixel 15 screen pixels wide.
    box, colour = collage.boxes[-1], QColor(pass_colour(len(collage.fields) - 1)).getRgb()[:3]
    window.canvas.go_to(Box(box.x - 20, box.y - 20, 40, 40))
    window.wait(200)
    stain = window.canvas.shown.slide.read(box.x + 9, box.y + 9, 1, 1)[0, 0]
    assert window.colour_at(box.x + 9.5, box.y + 9.5) == pytest.approx(stain, abs=4)
    passes.layer.opacity = 1
    assert window.colour_at(box.x + 0.2, box.y + 0.2) == pytest.approx(colour, abs=2)
    assert window.colour_at(box.x - 0.2, box.y + 0.2) != pytest.approx(colour, abs=2)
    assert window.colour_at(box.x + 0.2, box.y - 0.2) != pytest.approx(colour, abs=2)
    patches.set_visible(True)
    window.wait(200)
    assert window.colour_at(box.x, box.y + 10).max() < 60
    assert window.colour_at(box.x + 0.3, box.y + 10) == pytest.approx(colour, abs=2)

    window.canvas.go_to(box)
    assert passes.layer.opacity == 0
    window.canvas.go_to()
    assert passes.layer.opacity == 1
    excluded = next(f for f in range(len(lattice.boxes)) if f not in collage.fields)
    window.hover(*middle(lattice.boxes[excluded]))
    number = collage.passes[excluded] + 1
    assert f"pass {number}: like its reference, patch {number}" in part.layers.hover.text()


def test_sliders_strip_barcodes_and_saving(window, lab, tmp_path, monkeypatch):
    part = window.part("collage")
    shown = window.drop(lab.query)
    before = part.model.collage
    assert part.patches.count() == len(before.fields) == len(part.patches.pictures)
    assert pixels_of(part.patches).std() > 10

    for percentile in (40, 60, 80):
        part.percentile.setValue(percentile)
    window.settle()
    expected = select(survey(shown.slide).lattice, CollageSettings(percentile=80))
    assert part.model.collage.boxes == expected.boxes != before.boxes
    assert part.layers.patches.layer.nshapes == part.patches.count() == len(expected.fields)

    part.replay.setValue(1)
    assert set(np.unique(part.layers.passes.layer.data)) <= {0, 1}
    assert part.layers.patches.layer.nshapes == 1

    window.click_row(part.patches, 1)
    view = window.canvas.visible_box()
    assert middle(view) == pytest.approx(middle(expected.boxes[1]), abs=2) and view.width < 1200

    part.encoder.fill(listed="", own=lab.encoder)
    window.click(part.embed)
    assert {patch.box for patch in part.model.patches} == set(expected.boxes)
    stripe = part.barcodes.item(0).icon().pixmap(290, 14).toImage()
    assert len({stripe.pixel(x, 5) for x in range(280)}) > 1

    monkeypatch.setattr(collage_part, "choose_output", lambda *_: tmp_path / "patches.csv")
    window.click(part.export)
    assert part.model.patches[0].barcode.tobytes().hex() in (tmp_path / "patches.csv").read_text()
    window.viewer.layers["Collage"].save(str(tmp_path / "collage.geojson"))
    saved = json.loads((tmp_path / "collage.geojson").read_bytes())
    assert len(saved["features"]) == len(expected.fields)

    part.settings["method"].native.setCurrentText("Yottixel mosaic, nine patches")
    window.settle()
    assert len(part.model.collage.fields) == min(9, len(before.passes))
    assert not part.model.patches

    window.viewer.layers.remove("Passes")
    window.settle()
    window.click(part.draw_button)
    assert part.layers.passes.layer.data.any()


def test_corrections_are_stored_and_change_the_collage(window, lab, monkeypatch):
    shown = window.drop(lab.query)
    part = window.part("collage")
    boxes = part.model.collage.lattice.boxes
    gone = boxes[len(boxes) // 2]

    window.click(part.tools["erase"])
    assert part.editor.mask.visible and not part.layers.passes.visible
    part.editor.mask.layer.brush_size = 48
    window.drag(middle(gone), np.add(middle(gone), 8))
    window.wait(700)
    assert gone not in part.model.collage.lattice.boxes and "as you corrected it" in text_of(part)
    with open_slide(lab.query) as slide:
        assert gone not in survey(slide).lattice.boxes

    monkeypatch.setattr(collage_part, "confirm", lambda *_: True)
    window.click(part.reset)
    assert part.model.collage.lattice.boxes == boxes and not corrections_digest(shown.slide)

    window.click(part.tools["region"])
    x, y, width, height = gone
    corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y + 100)]
    window.drag(*corners)
    # Leaving at once must not lose the drawing.
    window.close_slide()
    window.settle()
    assert not window.viewer.layers
    window.drop(lab.query)
    assert part.model.collage.boxes == [gone] and "Collage region" in window.viewer.layers


def test_no_calibration_and_no_tissue_each_get_a_sentence(window, tmp_path):
    part = window.widget("Collage")
    Image.new("RGB", (1500, 1500), (244, 244, 244)).save(tmp_path / "& glass.png")
    window.drop(tmp_path / "& glass.png")
    assert "does not state its scale" in text_of(part) and not part.draw_button.isEnabled()
    window.type(part.calibration.field, "0.5")
    assert "No tissue was found on & glass.png" in text_of(part)
    assert "does not state its scale" not in text_of(part) and len(window.viewer.layers) == 1


def test_the_next_slide_takes_over_the_layers_but_no_strokes(window, lab):
    part = window.part("collage")
    window.drop(lab.query)
    layers, box = list(window.viewer.layers), part.model.collage.boxes[0]
    window.click(part.tools["erase"])
    assert not window.canvas.tools.buttons[window.canvas.tools.move].isChecked()
    window.drag(middle(box), np.add(middle(box), 8))
    window.parts.opener.open([min(lab.slides.iterdir())])
    window.wait(700)
    slide, mask = window.canvas.shown.slide, part.editor.mask.layer
    assert list(window.viewer.layers) == layers and part.editor.tool is None
    mask.undo()
    assert np.array_equal(mask.data == 1, survey(slide).tissue.mask)
    assert not corrections_digest(slide)

    mask.visible, part.layers.passes.layer.visible = False, True
    part.layers.passes.layer.opacity = 1
    box = part.model.collage.boxes[0]
    assert window.colour_at(*middle(box)) == pytest.approx(
        QColor(pass_colour(0)).getRgb()[:3], abs=2
    )
    assert window.colour_at(box.x, box.y + box.height / 2).max() < 110
