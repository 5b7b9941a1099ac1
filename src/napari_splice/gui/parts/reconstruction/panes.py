"""The reconstructions in panes beside the original, and the outline of their region."""

from enum import StrEnum

import numpy as np
from napari.layers import Image
from napari.utils.colormaps import ensure_colormap
from qtpy.QtCore import QObject, Signal
from qtpy.QtGui import QColor

from napari_splice.compression import STANDARD_CODECS, USUAL_SIDE, Reconstruction
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.overlays import Outline
from napari_splice.gui.canvas.panes import SideBySide, SidePane
from napari_splice.gui.models.reconstruction import ReconstructionModel
from napari_splice.gui.models.task import timer
from napari_splice.gui.widgets.controls import ACCENT
from napari_splice.slide import Box
from napari_splice.vae import Pixels

BRIGHTEST_ERROR = 64
# In smaller regions the codecs' headers would decide the comparison.
_SMALLEST_VIEW = 512
_MILLISECONDS_AT_REST = 200


class Mode(StrEnum):
    PLAIN = "Side by side"
    SWIPE = "Swipe"
    ERRORS = "Error map"


class ReconstructionPanes(QObject):
    changed = Signal()
    swiped = Signal()

    def __init__(self, canvas: Canvas, panes: SideBySide, model: ReconstructionModel) -> None:
        super().__init__(canvas)
        self.mode = Mode.PLAIN
        self.swipe = 0.5
        """How much of the view, from the left, shows the original."""
        self.following = False
        self._canvas, self._panes, self._model = canvas, panes, model
        self._outline = Outline(canvas, "Reconstructed region", ACCENT)
        self._outlined: list[Box] = []
        self._drawn: dict[SidePane, tuple[object, ...]] = {}
        self._at_rest = timer(self, _MILLISECONDS_AT_REST, self._follow)
        self._model.changed.connect(self._show)
        self._model.row_changed.connect(self._draw_outlines)
        self._panes.changed.connect(self._leave_if_displaced)
        self._model.task.cancelled.connect(self._drop_empty_panes)
        canvas.view_changed.connect(self._on_view)

    def take_view(self) -> None:
        # The panes narrow the canvas, so they come first.
        self._open()
        if (view := self._canvas.visible_box()) is None:
            return
        x, y, width, height = view
        wider, taller = (max(0, _SMALLEST_VIEW - side) for side in (width, height))
        grown = Box(x - wider // 2, y - taller // 2, width + wider, height + taller)
        self._model.take(grown, USUAL_SIDE)

    def take_region(self, region: Box) -> None:
        self.set_following(False)
        self._open()
        self._model.take(region)
        self.zoom_to_region()

    def zoom_to_region(self) -> None:
        if self._model.box is not None:
            self._canvas.go_to(self._model.box)

    def set_following(self, following: bool) -> None:
        self.following = following
        if following:
            self.take_view()
        self.changed.emit()

    def set_mode(self, mode: Mode) -> None:
        self.mode = mode
        self._show()
        self.changed.emit()

    def set_swipe(self, swipe: float) -> None:
        self.swipe = swipe
        self._show()
        self.swiped.emit()

    def _on_view(self) -> None:
        if self.following:
            self._at_rest.start()
        if self.mode is Mode.SWIPE:
            self._show()

    def _follow(self) -> None:
        if self.following:
            self.take_view()

    def _open(self) -> None:
        count = 1 if self._model.peer is None else 2
        if self._panes.owner is not self or len(self._panes.panes) != count:
            self._drawn.clear()
            shown = self._canvas.shown
            self._panes.open(self, str((shown and shown.slide.lossy) or "Original"), [""] * count)

    def _drop_empty_panes(self) -> None:
        if self._model.ours is None:
            self._panes.close()
        else:
            self._model.set_peer(None)

    def _leave_if_displaced(self) -> None:
        if self._panes.owner is not self:
            self._drawn.clear()
            self.set_following(False)
            self._model.clear()

    def _draw_outlines(self) -> None:
        boxes = list(filter(None, (self._model.box, self._model.detail)))
        if boxes != self._outlined:
            self._outlined = boxes
            if boxes:
                self._outline.draw(boxes)
            else:
                self._outline.clear()

    def _show(self) -> None:
        model = self._model
        self._draw_outlines()
        if self._panes.owner is not self:
            return
        self._open()
        results = [("VAE", model.ours)]
        if model.peer is not None:
            results.append((STANDARD_CODECS[model.peer].title, model.theirs))
        for pane, (name, result) in zip(self._panes.panes, results, strict=False):
            self._draw(pane, name, result)

    def _draw(self, pane: SidePane, name: str, result: Reconstruction | None) -> None:
        divide = self._divide(result.box) if result and self.mode is Mode.SWIPE else None
        state = (name, result, self.mode, divide)
        if state == self._drawn.get(pane) or (shown := self._canvas.shown) is None:
            return
        before, self._drawn[pane] = self._drawn.get(pane), state
        if result is None:
            # An old picture must not pass for the one that is on its way.
            pane.title.setText(f"{name}…")
            for layer in pane.viewer.layers:
                layer.visible = False
            return
        title, pixels = f"{name} {result.ratio:.0f}:1, lossy", result.pixels
        if divide is not None:
            title, pixels = f"{self._model.source} | {title}", self._swiped(result, divide)
        elif self.mode is Mode.ERRORS:
            title, pixels = f"Errors of {title}", _coloured(result.error_map())
        pane.title.setText(title)
        if before is not None and before[1] is result:
            pane.viewer.layers[0].data = pixels
        else:
            place = shown.frame.placement(1, result.box.x, result.box.y)
            smoothing = shown.layer.interpolation2d
            picture = Image(pixels, rgb=True, interpolation2d=smoothing, **place)
            pane.show_layers([picture], reconstructs=True)

    def _divide(self, box: Box) -> int:
        """The column of `box` where the swipe stands: always in sight, at any zoom."""
        seen = (self._canvas.visible_box() or box).intersection(box) or box
        return seen.x - box.x + round(self.swipe * seen.width)

    def _swiped(self, result: Reconstruction, divide: int) -> Pixels:
        pixels = np.hstack([result.original[:, :divide], result.pixels[:, divide:]])
        line = max(1, (self._canvas.visible_box() or result.box).width // 250)
        pixels[:, divide : divide + line] = QColor(ACCENT).getRgb()[:3]
        return pixels


def _coloured(errors: Pixels) -> Pixels:
    colours = ensure_colormap("inferno").map(np.arange(256) / BRIGHTEST_ERROR)
    return (colours[:, :3] * 255).astype(np.uint8)[errors]
