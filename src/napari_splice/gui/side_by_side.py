"""Panes beside napari's canvas that share its camera: for matches and reconstructions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QEvent, QObject, Signal
from qtpy.QtWidgets import QApplication, QPushButton, QWidget

from napari_splice.gui.controls import Bold, button, row
from napari_splice.gui.floating import Floating
from napari_splice.gui.frame import is_transposed
from napari_splice.gui.overlay import Tint
from napari_splice.gui.pane import Pane
from napari_splice.gui.workspace import Workspace


class SideBySide(QObject):
    """One for a window: `workspace.model(SideBySide)`. One owner uses it at a time."""

    changed = Signal()
    """It was opened, closed or given to another owner."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.owner: object = None
        self.panes: list[Pane] = []
        self.title = Bold()
        self.close_button: QPushButton = button("Close", self.close, "Back to the slide alone")
        heading = row(self.title, self.close_button)
        heading.layout().setStretch(0, 5)
        self._heading = Floating(workspace.qt_viewer.canvas.native, heading, top=True)
        self._workspace = workspace
        self._made: list[Pane] = []
        self._hidden_docks: list[QWidget] = []
        self._hidden_tints: list[Tint] = []
        workspace.current_changed.connect(self.close)

    def open(self, owner: object, title: str, pane_titles: Sequence[str]) -> list[Pane]:
        """Show one pane a title to the right of the main canvas, which is headed `title`."""
        if owner is not self.owner:
            self._empty(self.panes)
        self._empty(self.panes[len(pane_titles) :])
        if is_transposed(self._workspace.viewer):  # The panes are not.
            self._workspace.viewer.dims.transpose()
        layout = self._workspace.window.centralWidget().layout()
        while len(self._made) < len(pane_titles):
            self._made.append(Pane(self._workspace))
            layout.addWidget(self._made[-1].widget, 1)
        layout.setStretchFactor(self._workspace.qt_viewer, 1)
        self.owner, self.panes = owner, self._made[: len(pane_titles)]
        self.title.setText(title)
        for pane, pane_title in zip(self.panes, pane_titles, strict=True):
            pane.title.setText(pane_title)
        self._arrange()
        return self.panes

    def close(self) -> None:
        if self.owner is not None:
            self._empty(self.panes)
            self.owner, self.panes = None, []
            self._arrange()

    def shows(self, path: Path) -> bool:
        return any(pane.shown and pane.shown.slide.path.resolve() == path for pane in self.panes)

    def _empty(self, panes: list[Pane]) -> None:
        for pane in panes:
            # A hidden layer stays behind, because an emptied canvas may crash on the next image.
            pane.show_layers([Layer.create(np.zeros((1, 1)), {"visible": False}, "image")])
            pane.offset, pane.linked = np.zeros(2), True

    def _arrange(self) -> None:
        workspace = self._workspace
        camera = workspace.viewer.scene.camera
        view = camera.center, camera.zoom
        self._heading.setVisible(self.owner is not None)
        for pane in self._made:
            pane.widget.setVisible(pane in self.panes)
        # On a laptop the panes need the room that napari's layer docks take.
        if self.panes:
            docks = (workspace.qt_viewer.dockLayerControls, workspace.qt_viewer.dockLayerList)
            self._hidden_docks += [dock for dock in docks if dock.isVisible()]
            self._hidden_tints += [tint for tint in workspace.findChildren(Tint) if tint.visible]
        for tint in self._hidden_tints:
            tint.set_visible(not self.panes)
        for dock in self._hidden_docks:
            dock.setVisible(not self.panes)
        if not self.panes:
            self._hidden_docks, self._hidden_tints = [], []
        # Lay out now, so that callers can fit a box to the canvases' new size.
        for _ in range(2):
            QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        camera.center, camera.zoom = view
        for pane in self.panes:
            pane.follow()
        self.changed.emit()
