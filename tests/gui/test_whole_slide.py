import pytest

from napari_splice.gui.canvas.coordinates import centre
from napari_splice.gui.parts.reconstruction import whole_slide
from napari_splice.slide import Box, open_slide
from tests.compression.slides import write_slide
from tests.gui.driver import text_of
from tests.vae.images import tissue


def test_a_slide_is_compressed_and_browsed_beside_its_original(window, tmp_path, monkeypatch):
    source, out = write_slide(tmp_path / "a.tiff", tissue(400, 700)), tmp_path / "far" / "b.vaez"
    monkeypatch.setattr(whole_slide, "choose_output", lambda *_: out)
    part = window.part("reconstruction")
    controls, panes = part.whole, window.parts.panes
    window.drop(source)
    part.ratio.setValue(512)
    assert "⚠ In the hardest test, " in text_of(part)
    window.click(controls.compress, settle=False)
    window.close_slide()
    at_closing = window.viewer.window._task_status_manager.get_status
    assert "a.tiff at 512:1" in text_of(part) and "will not be saved" in at_closing()[0]
    window.settle()
    assert "b.vaez saves" in text_of(part) and not at_closing()

    shown = window.drop(out)
    assert "Lossy copy, compressed 512:1" in text_of(window.surface)
    assert not controls.compress.isEnabled() and "b.vaez saves" in text_of(part)
    window.click(controls.worst[0])
    (pane,) = panes.panes
    assert pane.title.text() == "Original\na.tiff"
    view = window.canvas.visible_box()
    assert centre(view) == pytest.approx(centre(controls.model.result.worst[0].box), abs=2)
    with open_slide(source) as original:
        images = [slide.read(100, 100, 200, 200).astype(int) for slide in (shown.slide, original)]
    y, x = divmod(int(abs(images[0] - images[1]).sum(2).argmax()), 200)
    window.canvas.go_to(Box(93 + x, 93 + y, 15, 15))
    window.settle()
    for widget, image in zip((None, pane.widget), images, strict=True):
        canvas = window.pixels(widget)
        assert canvas[len(canvas) // 2, canvas.shape[1] // 2] == pytest.approx(image[y, x], abs=6)

    window.click(part.view, settle=False)
    assert "these figures flatter" in text_of(part)

    other = write_slide(tmp_path / "other.tiff", tissue(64, 64))
    monkeypatch.setattr(whole_slide, "choose_slide", lambda *_: out)
    window.drop(other)
    assert "Lossy" not in text_of(window.surface)
    window.click(controls.beside)
    assert "b.vaez is not a compressed copy of other.tiff" in text_of(part)
    assert window.drop(out) is shown and len(window.viewer.layers) == 2

    # The copy on screen must not pass for the one that replaces it.
    window.drop(source)
    window.click(controls.compress, settle=False)
    assert shown not in window.canvas.slides
