"""What the parts of the dock have in common."""

from pathlib import Path

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QScrollArea, QSizePolicy, QWidget

from napari_splice.gui.canvas.opening import SlideOpener, dropped_places
from napari_splice.gui.widgets.controls import WARNING_STYLE, Text, button, column, row
from napari_splice.location import is_url

WIDTH = 380


class Part(QScrollArea):
    """It takes dropped slides, and scrolls rather than outgrow a small screen.

    Connect a model's signals to a part's own methods, never to lambdas, so that Qt drops the
    connection when the user closes the part.
    """

    def __init__(self, opener: SlideOpener, *, editing: bool = False) -> None:
        super().__init__(widgetResizable=True, acceptDrops=True)
        self._opener, self._current = opener, opener.current
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.setMinimumWidth(WIDTH - 30)
        self._foreign = Text(style=WARNING_STYLE)
        self.reopen = button("Open it as a slide", opener.reopen_foreign)
        opener.keys.watch(self, editing=editing)
        opener.foreign_changed.connect(self._offer_reopening)

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 560)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.mimeData().urls():
            event.setDropAction(Qt.DropAction.CopyAction)  # After a move, its source deletes it.
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        self.dragEnterEvent(event)
        places = dropped_places(event)
        self._opener.open([place for place in places if is_url(place)])
        if files := [Path(place) for place in places if "://" not in place]:
            self.receive(files)

    def receive(self, dropped: list[Path]) -> None:
        self._opener.open(dropped)

    def lay_out(self, *items: QWidget, grow: QWidget | None = None) -> None:
        content = column(self._foreign, self.reopen, *items, grow=grow)
        content.layout().setContentsMargins(4, 4, 4, 4)
        self.setWidget(content)
        self._offer_reopening()

    def lay_out_for_slide(self, purpose: str, *items: QWidget, grow: QWidget | None = None) -> None:
        """Lay out `items`, replaced while no slide is open by advice that ends in `purpose`."""
        self.advice = column(
            Text(f"Drop a slide or a folder of slides here, or open one, {purpose}."),
            row(
                button("Open a slide…", self._opener.choose),
                button("Open a folder…", self._opener.choose_folder),
                button("Open URL…", self._opener.choose_url),
            ),
        )
        self._body = column(*items, grow=grow)
        self.lay_out(self.advice, self._body, grow=self._body)
        self._current.changed.connect(self._show_body_or_advice)
        self._show_body_or_advice()

    def _show_body_or_advice(self) -> None:
        self.advice.setVisible(self._current.slide is None)
        self._body.setVisible(self._current.slide is not None)

    def _offer_reopening(self) -> None:
        path = self._opener.foreign
        text = path and f"Another reader opened {path.name}, so it cannot be used here yet."
        self._foreign.setText(text or "")
        self.reopen.setVisible(path is not None)
