"""The panes beside napari's own canvas: for a case's slides, a match or a reconstruction."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.qt import QtViewer
from numpy.typing import ArrayLike, NDArray
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QWidget

from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.coordinates import Frame
from napari_splice.gui.canvas.overlays import Tint
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.canvas.shown_slide import ShownSlide
from napari_splice.gui.canvas.streaming import Stream, slide_layer_arguments
from napari_splice.gui.canvas.view import View, inverse
from napari_splice.gui.widgets.bar import RIGHT_HALF, bar_button
from napari_splice.slide import Slide

_SHRINKAGE = 0.12  # Sections of one block differ in size by less than this share.
_LINK_TIP = "Linked panes move together. Drag this slide with Shift to shift it alone."


class SidePane(Pane):
    """While it is linked, it and the main pane follow each other."""

    link_changed = Signal()
    linked_by_hand = Signal()
    """The user has linked it where it was, or nudged it."""

    def __init__(self, canvas: Canvas) -> None:
        viewer = ViewerModel()
        viewer.theme = canvas.viewer.theme
        super().__init__(QtViewer(viewer), canvas)
        canvas.viewer.events.theme.connect(self._follow_theme)
        viewer.canvas.overlays["scale_bar"].visible = True
        self.matrix: NDArray[np.float64] | None = np.eye(2, 3)
        """From the main slide's level-0 pixels to this one's. None while it moves alone."""
        self.link_button = bar_button("", self._switch_link, _LINK_TIP, checkable=True)
        self.close_button = bar_button("✕", lambda: self.closer(self), "Close this pane")
        self.closer: Callable[[SidePane], object] = lambda _: None
        self.heading.add(self.link_button, RIGHT_HALF + 20)
        self.heading.add(self.close_button, RIGHT_HALF + 40)
        self._stream: Stream | None = None
        self._canvas, self._main = canvas, canvas.main
        self._content: list[Layer] = []
        self._moving = False
        self._main.view_changed.connect(self.follow)
        self.view_changed.connect(self._lead)
        self._show_link()
        canvas.add_pane(self)

    @property
    def linked(self) -> bool:
        return self.matrix is not None

    def show_layers(self, layers: Sequence[Layer], *, reconstructs: bool = False) -> None:
        """Show layers that are placed in the main slide's frame, instead of what was shown."""
        self.reconstructs = reconstructs
        self._replace(layers, None, self._main.frame)

    def show_slide(self, slide: Slide, *overlays: Layer, frame: Frame | None = None) -> None:
        """Stream `slide`, in its own frame or another, and close it when it is replaced."""
        self.reconstructs = False
        self._replace(overlays, slide, frame or Frame(slide.mpp))

    def empty(self) -> None:
        self.show_layers([])
        self.remembers = False
        self.link_by(np.eye(2, 3))

    def link(self, linked: bool) -> None:
        """Move with the main pane from where both are now, or move alone."""
        self.link_by(self._main.view.matrix_to(self._as_magnified()) if linked else None)

    def link_at(self, main_xy: ArrayLike, own_xy: ArrayLike) -> None:
        """Move with the main pane, turned and magnified alike, so that two points correspond."""
        main = self._main.view.at(main_xy)
        own = replace(main.at(own_xy), scale=self._as_magnified().scale)
        self.link_by(main.matrix_to(own))

    def link_by(self, matrix: NDArray[np.float64] | None, *, leading: bool = False) -> None:
        """It goes to the main pane's place; if `leading`, the main pane comes to its own."""
        self.matrix = matrix
        if leading:
            self._lead()
        self.follow()
        self._show_link()
        self.link_changed.emit()

    def nudge(self, right: float, down: float) -> None:
        if self.matrix is None or self.shown is None:
            self.pan(right, down)
            return
        shift = np.array((right, down)) @ self.view.orientation / self.view.scale
        self.link_by(self.matrix + np.column_stack([np.zeros((2, 2)), shift]))
        self.linked_by_hand.emit()

    def follow(self) -> None:
        if self.matrix is not None and self in self._canvas.panes:
            self._carry(self._main, self, self.matrix)

    def _as_magnified(self) -> View:
        """Its view at the main pane's magnification, if both slides have a scale."""
        view, own, main = self.view, self.frame.mpp, self._main.frame.mpp
        return replace(view, scale=self._main.view.scale * own / main) if own and main else view

    def _lead(self) -> None:
        if self.matrix is not None and self in self._canvas.panes:
            self._carry(self, self._main, inverse(self.matrix))

    def _carry(self, source: Pane, target: Pane, matrix: NDArray[np.float64]) -> None:
        if self._moving:
            return
        view = source.view.carried(matrix)
        if source.frame.mpp and target.frame.mpp:
            scale = source.view.scale * target.frame.mpp / source.frame.mpp
            if abs(math.log(scale / view.scale)) < _SHRINKAGE:  # Then 20× is 20× in both.
                view = replace(view, scale=scale)
        self._moving = True
        try:
            target.look(view)
        finally:
            self._moving = False

    def _switch_link(self) -> None:
        self.link(not self.linked)
        if self.linked:
            self.linked_by_hand.emit()

    def _show_link(self) -> None:
        self.link_button.setVisible(self.shown is not None)
        self.link_button.setChecked(self.linked)
        self.link_button.setText("Linked" if self.linked else "Link")

    def _on_resize(self) -> None:
        """It must not lead, or the main pane would lose what it has fitted."""
        if self.linked:
            self.follow()
        else:
            super()._on_resize()

    def _replace(self, layers: Sequence[Layer], slide: Slide | None, frame: Frame) -> None:
        self.remember()
        before, shown, self._content = self._content, self.shown, list(layers)
        self._moving = True  # napari refits its camera to a first layer.
        self.own_layers.update(layers)
        self.set_shown(None, frame)
        if slide is not None:
            self._stream_slide(slide, frame)
        elif self._stream is not None:
            self._stream.layer.visible = False
            self._stream.stop()
        for position, layer in enumerate(layers, slide is not None):
            self.viewer.layers.insert(position, layer)
        if before and len(before) == len(self.viewer.layers):
            # One stays, hidden: napari crashes if an image arrives just after its last layers left.
            self._content.append(before.pop(0))
            self._content[-1].visible = False
        for layer in before:
            self.discard(layer)
        self.remove_discarded()
        self.select_slide_layer()
        self._moving = False
        self._show_link()
        self.follow()
        self.slide_changed.emit()
        if shown is not None:
            shown.close()

    def _stream_slide(self, slide: Slide, frame: Frame) -> None:
        layers = self.viewer.layers
        if self._stream is None:
            arguments = {**slide_layer_arguments(slide), **frame.placement(), "visible": False}
            layer = Layer.create(slide.padded_levels, arguments, "image")
            self.own_layers.add(layer)
            layers.insert(0, layer)
            self._stream = Stream(self.widget, layer, self)
        else:
            self._stream.show(slide, frame)
            layers.move(layers.index(self._stream.layer), 0)
        shown = ShownSlide(self._stream, frame, self._canvas.notice, self.surface)
        self.set_shown(shown)
        shown.prepared.connect(shown.reveal)
        shown.reveal()

    def _follow_theme(self, event: Any) -> None:
        self.viewer.theme = event.value


class SideBySide(QObject):
    """The panes beside napari's canvas. One owner uses them at a time."""

    changed = Signal()
    """It was opened, closed or given to another owner."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.owner: object = None
        self.panes: list[SidePane] = []
        self.title = canvas.main.title
        self._lasting = False
        self._canvas = canvas
        self._made: list[SidePane] = []
        self._hidden_docks: list[QWidget] = []
        self._hidden_tints: list[Tint] = []
        canvas.current.changed.connect(self._close_unless_lasting)

    @property
    def close_button(self) -> QWidget:
        return self.panes[-1].close_button

    def open(
        self,
        owner: object,
        title: str,
        pane_titles: Sequence[str],
        closer: Callable[[SidePane], object] | None = None,
    ) -> list[SidePane]:
        """Show one pane a title beside the main pane, which is headed `title`.

        All close together, and when the main slide changes, unless the owner has a `closer`.
        """
        for pane in self.panes[len(pane_titles) if owner is self.owner else 0 :]:
            pane.empty()
        self.make(len(pane_titles))
        self._lasting = closer is not None
        self.owner, self.panes = owner, self._made[: len(pane_titles)]
        self.title.setText(title)
        for pane, pane_title in zip(self.panes, pane_titles, strict=True):
            pane.title.setText(pane_title)
            pane.closer = closer or (lambda _: self.close())
        self._arrange()
        return self.panes

    def make(self, count: int) -> None:
        """Have that many panes ready."""
        while len(self._made) < count:
            self._made.append(pane := SidePane(self._canvas))
            self._canvas.house(pane)

    def remove(self, pane: SidePane) -> None:
        """Close one pane. The others keep what they show."""
        if self.panes == [pane]:
            self.close()
            return
        pane.empty()
        self._made.sort(key=lambda other: other is pane)
        self.panes = [other for other in self.panes if other is not pane]
        self._arrange()

    def close(self) -> None:
        if self.owner is not None:
            self.open(None, "", [])

    def shows(self, path: Path) -> bool:
        return any(pane.shown and pane.shown.slide.path.resolve() == path for pane in self.panes)

    def _close_unless_lasting(self) -> None:
        if not self._lasting:
            self.close()

    def _arrange(self) -> None:
        canvas = self._canvas
        # On a laptop the panes need the room that napari's layer docks take.
        if self.panes:
            self._hidden_docks += [dock for dock in canvas.layer_docks if dock.isVisible()]
            tints = canvas.findChildren(Tint)
            self._hidden_tints += [t for t in tints if t.visible and t.pane is canvas.main]
        for tint in self._hidden_tints:
            tint.set_visible(not self.panes)
        for dock in self._hidden_docks:
            dock.setVisible(not self.panes)
        if not self.panes:
            self._hidden_docks, self._hidden_tints = [], []
        canvas.arrange(self.panes)
        for pane in self.panes:
            pane.follow()
        self.changed.emit()
