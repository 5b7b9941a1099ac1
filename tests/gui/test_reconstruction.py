import numpy as np
import pytest
from PIL import Image

from napari_splice.compression import RATIOS
from napari_splice.demo import write_slide
from napari_splice.gui.canvas.coordinates import centre
from napari_splice.gui.parts.reconstruction import panes as reconstruction_panes
from napari_splice.gui.parts.reconstruction import part as reconstruction_part
from napari_splice.gui.parts.reconstruction.panes import Mode
from napari_splice.slide import Box
from napari_splice.vae.catalogue import trained_path
from tests.gui.driver import text_of
from tests.vae.images import tissue
from tests.vae.models import write_other_model


@pytest.fixture(autouse=True)
def _small_regions(monkeypatch):
    monkeypatch.setattr(reconstruction_panes, "USUAL_SIDE", 256)


def shown_in(window, pane, x, y):
    """The colour that a pane draws for a level-0 pixel."""
    canvas = window.pixels(pane.widget)
    camera = pane.viewer.scene.camera
    offset = (np.array([y, x]) - camera.center[1:]) * camera.zoom
    return canvas[tuple((offset + np.array(canvas.shape[:2]) / 2).astype(int))].astype(int)


def test_a_view_is_compared_in_every_way(window, tmp_path, monkeypatch):
    Image.fromarray(tissue(900, 900)).save(tmp_path / "slide.png")
    part = window.part("reconstruction")
    window.drop(tmp_path / "slide.png")
    model, panes = part.model, window.parts.panes
    window.click(part.view, settle=False)
    part.bar.cancel.click()
    assert not panes.panes and not part.modes[Mode.SWIPE].isVisible()
    window.click(part.view)
    assert "the outlined 256 × 256 px" in text_of(part)
    assert "Reconstructed region" in window.viewer.layers
    assert list(model.row) == [None, *RATIOS] and model.ours.psnr >= 30
    assert f"{model.ours.size:,}" in text_of(part)

    place = model.box.x + 60, model.box.y + 70
    window.click(part.point)
    window.drag(place, place)
    window.settle()
    assert centre(model.detail) == pytest.approx(place, abs=4) and not part.point.isChecked()
    detail = model.ours.original[model.detail.within(model.box)]
    shown = part.ratios.original.icon().pixmap(72).toImage()
    colours = [shown.pixelColor(x, y).getRgb()[:3] for x, y in np.ndindex(72, 72)]
    assert np.mean(colours, 0) == pytest.approx(detail.mean((0, 1)), abs=2)

    window.click(part.ratios.pictures[512])
    window.choose(part.peer, part.peer.findData("jpeg2000"))
    ours, theirs, box = model.ours, model.theirs, model.box
    assert part.ratio.value() == 512 <= ours.ratio <= theirs.ratio
    assert f"{theirs.psnr:.1f} dB" in text_of(part)

    # Magnified, at the pixel that compression changed most, each canvas shows its own picture.
    errors = ours.error_map()
    row, column = (at + 30 for at in np.unravel_index(errors[30:-30, 30:-30].argmax(), (196, 196)))
    x, y = box.x + column, box.y + row
    window.canvas.go_to(Box(x - 7, y - 7, 15, 15))
    window.settle()
    original = pytest.approx(ours.original[row, column].astype(int), abs=6)
    assert window.colour_at(x + 0.5, y + 0.5) == original
    for pane, result in zip(panes.panes, (ours, theirs), strict=True):
        expected = result.pixels[row, column].astype(int)
        assert shown_in(window, pane, x, y) == pytest.approx(expected, abs=6)
    assert errors[row, column] > 20
    first = panes.panes[0]
    window.click(part.modes[Mode.SWIPE])
    for position, image in ((190, ours.original), (10, ours.pixels)):
        part.swipe.setValue(position)
        assert shown_in(window, first, x, y) == pytest.approx(image[row, column].astype(int), abs=6)
    window.click(part.modes[Mode.ERRORS])
    brightness = first.viewer.layers[0].data.sum(2)
    assert np.corrcoef(brightness.ravel(), errors.ravel())[0, 1] > 0.85

    monkeypatch.setattr(reconstruction_part, "choose_output", lambda *_: tmp_path / "out.png")
    window.click(part.more.toggleButton())
    window.click(part.save)
    with Image.open(tmp_path / "out.png") as saved:
        assert np.array_equal(saved, ours.pixels)

    window.click(part.follow)
    window.canvas.go_to(Box(650, 80, 60, 60))
    window.wait(300)
    assert model.ours.box.intersection(Box(650, 80, 60, 60)) == (650, 80, 60, 60)
    window.canvas.go_to(Box(5000, 80, 60, 60))
    window.wait(300)
    assert "off the slide" in text_of(part)

    window.click(panes.close_button)
    assert (model.box, part.follow.isChecked(), len(window.viewer.layers)) == (None, False, 1)


def test_drawn_regions_collage_patches_and_other_models(window, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_splice.gui.models.reconstruction.ROW", ())
    write_other_model(trained_path("untrained"))
    collage = window.part("collage")
    window.drop(write_slide(tmp_path / "slide.tiff", "glands", 1, (1400, 700)))
    part = window.part("reconstruction")
    window.choose(part.patches, 1)
    assert part.model.ours.box == collage.model.collage.boxes[0]

    window.click(part.draw)
    window.drag((300, 200), (400, 300), (500, 350))
    window.settle()
    assert part.model.ours.box == pytest.approx((300, 200, 200, 150), abs=5)
    assert not part.draw.isChecked()

    window.choose(part.quality, 1)
    assert 64 <= part.model.ours.ratio < 70
    shipped = part.model.ours.psnr
    window.click(part.more.toggleButton())
    window.choose(part.weights, part.weights.findText("untrained"))
    assert part.model.ours.psnr < shipped - 3
    (tmp_path / "bad.safetensors").write_bytes(b"no weights")
    monkeypatch.setattr(reconstruction_part, "choose_file", lambda *_: tmp_path / "bad.safetensors")
    window.click(part.browse)
    assert "bad.safetensors is damaged" in text_of(part)
    panes = window.parts.panes
    assert not any(layer.visible for layer in panes.panes[0].viewer.layers)

    window.close_slide()
    window.settle()
    assert (panes.panes, part.model.box) == ([], None)
