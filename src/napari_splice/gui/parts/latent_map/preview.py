"""The patch under the mouse, and otherwise the legend."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QLabel, QListWidget, QListWidgetItem, QStackedWidget

from napari_splice.evaluation.latent_map import SLIDE
from napari_splice.evaluation.latent_map.mapping import Group
from napari_splice.gui.models.latent_map import MapModel
from napari_splice.gui.models.task import Task
from napari_splice.gui.widgets.controls import Text, literal, pixmap, row
from napari_splice.progress import Progress
from napari_splice.vae import Pixels

_SIDE = 128


class Preview(QStackedWidget):
    def __init__(self, model: MapModel) -> None:
        super().__init__()
        self.setFixedHeight(_SIDE)
        self.legend = QListWidget()
        self.legend.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.legend.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.legend.setStyleSheet("QListWidget { background: transparent; }")
        self.picture, self.caption = QLabel(), Text()
        self.picture.setFixedSize(_SIDE, _SIDE)
        self.picture.setStyleSheet("QLabel { padding: 0; }")
        self.addWidget(self.legend)
        self.addWidget(row(self.picture, self.caption))
        self._model = model
        self._task = Task(self)
        self._task.changed.connect(self._show_failure)
        self._point = -1

    def show_groups(self, groups: list[Group]) -> None:
        self.show_point(-1)
        self.legend.clear()
        for name, colour, points in groups:
            swatch = QPixmap(12, 12)
            swatch.fill(QColor(colour))
            item = QListWidgetItem(QIcon(swatch), f"{name} ({len(points):,})")
            item.setToolTip(literal(name))
            self.legend.addItem(item)

    def show_point(self, point: int) -> None:
        """A negative one brings the legend back."""
        self._point, found = point, self._model.map
        self.picture.clear()
        self.setCurrentIndex(int(point >= 0))
        if point < 0 or found is None:
            self._task.reset()
            return
        source = found.sources[found.owners[point]]
        columns = dict.fromkeys(c for c in ("diagnosis", self._model.column) if c != SLIDE)
        values = [source.case.value(column) for column in columns] if source.case else []
        self.caption.setText("\n".join([source.name, *filter(None, values), "Click to go there."]))
        self._task.when_free(partial(self._read, point))

    def _read(self, point: int) -> None:
        assert self._model.map is not None
        opener, box = self._model.opener(point), self._model.map.boxes[point]

        def read(_: Progress) -> Pixels:
            with opener() as slide:
                return slide.read(*box, downsample=max(1, box.width // (2 * _SIDE)))

        self._task.start("Reading the patch", read, partial(self._show, point))

    def _show(self, point: int, rgb: Pixels) -> None:
        if point == self._point:
            self.picture.setPixmap(pixmap(rgb, _SIDE))

    def _show_failure(self) -> None:
        if self._task.error:
            self.caption.setText(self._task.error)
