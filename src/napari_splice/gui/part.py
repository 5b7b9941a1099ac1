"""What the parts of the dock have in common."""

import napari
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QScrollArea, QSizePolicy, QWidget

from napari_splice.gui.controls import Text, button, column
from napari_splice.gui.dialogs import choose_slide
from napari_splice.gui.workspace import Workspace

WIDTH = 380


class Part(QScrollArea):
    """A view of models kept in the workspace. It scrolls rather than outgrow a small screen.

    Connect signals to a part's own methods, never to lambdas, so that Qt drops the connection
    when the user closes the part.
    """

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.workspace = Workspace.of(napari_viewer)
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.setMinimumWidth(WIDTH - 30)

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 560)

    def lay_out(self, *items: QWidget, grow: QWidget | None = None) -> None:
        content = column(*items, grow=grow)
        content.layout().setContentsMargins(4, 4, 4, 4)
        self.setWidget(content)

    def lay_out_for_slide(self, purpose: str, *items: QWidget, grow: QWidget | None = None) -> None:
        """Lay out `items`, replaced while no slide is open by advice that ends in `purpose`."""
        self.advice = column(
            Text(f"Drop a slide on the window, or open one, {purpose}."),
            button("Open a slide…", self.open_slide),
        )
        self._body = column(*items, grow=grow)
        self.lay_out(self.advice, self._body, grow=self._body)
        self.workspace.current_changed.connect(self._show_body_or_advice)
        self._show_body_or_advice()

    def open_slide(self) -> None:
        if path := choose_slide(self):
            self.workspace.open(path)

    def _show_body_or_advice(self) -> None:
        self.advice.setVisible(self.workspace.current is None)
        self._body.setVisible(self.workspace.current is not None)
