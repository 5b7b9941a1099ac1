"""The collage's patches as pictures and as barcodes."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_splice.gui.models.collage import CollageModel
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.task import Task
from napari_splice.gui.widgets.controls import pixmap
from napari_splice.patching import pass_colour
from napari_splice.progress import Progress
from napari_splice.slide import Box

_SIDE = 74
_BARCODE, _MOST_BARCODES = QSize(290, 14), 6
_BAND = 5  # The height of the stripe in the pass's colour.


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


class PatchList(QListWidget):
    """Each patch with its number and the share of tissue that it stands for."""

    def __init__(self, current: CurrentSlide, model: CollageModel) -> None:
        super().__init__()
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setMovement(QListWidget.Movement.Static)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setIconSize(QSize(_SIDE, _SIDE + _BAND))
        self.setGridSize(QSize(_SIDE + 8, _SIDE + _BAND + 24))
        self.setMinimumHeight(self.gridSize().height() + 8)
        self.setUniformItemSizes(True)
        self.setStyleSheet("QListWidget { background: transparent; }")
        self.pictures: dict[Box, QPixmap] = {}
        self._boxes: list[Box] = []
        self._current, self._model = current, model
        self._task = Task(self)
        self._model.changed.connect(self._fill)
        self._fill()

    def _fill(self) -> None:
        self._task.reset()
        self.clear()
        collage, slide = self._model.collage, self._current.slide
        if collage is None or slide is None:
            self.pictures.clear()
            return
        self._boxes = collage.boxes
        for position, share in enumerate(collage.shares):
            item = QListWidgetItem(self._icon(position), f"{position + 1} · {percent(share)}")
            item.setToolTip(f"Patch {position + 1} stands for {percent(share)} of the tissue")
            self.addItem(item)
        missing = [(at, box) for at, box in enumerate(self._boxes) if box not in self.pictures]

        def read(_: Progress) -> Iterator[tuple[int, NDArray[np.uint8]]]:
            for position, box in missing:
                yield position, slide.read(*box, downsample=max(1, max(box[2:]) / (2 * _SIDE)))

        self._task.stream("Reading patches", read, self._add_picture)

    def _add_picture(self, found: tuple[int, NDArray[np.uint8]]) -> None:
        position, rgb = found
        self.pictures[self._boxes[position]] = pixmap(rgb, _SIDE)
        self.item(position).setIcon(self._icon(position))

    def _icon(self, position: int) -> QIcon:
        tile = QPixmap(self.iconSize())
        tile.fill(Qt.GlobalColor.transparent)
        painter = QPainter(tile)
        painter.fillRect(0, _SIDE, _SIDE, _BAND, QColor(pass_colour(position)))
        if picture := self.pictures.get(self._boxes[position]):
            painter.drawPixmap((_SIDE - picture.width()) // 2, _SIDE - picture.height(), picture)
        painter.end()
        icon = QIcon(tile)
        icon.addPixmap(tile, QIcon.Mode.Selected)  # Else Qt tints the stain.
        return icon


class Barcodes(QListWidget):
    """One stripe a patch, in the order in which they are embedded."""

    def __init__(self, model: CollageModel) -> None:
        super().__init__(iconSize=_BARCODE)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.hide()
        self._model = model
        model.embedded.connect(self._fill)

    def _fill(self) -> None:
        collage, patches = self._model.collage, self._model.patches
        self.setVisible(bool(patches))
        if collage is None or not patches:
            self.clear()
            return
        for patch in patches[self.count() :]:
            bars = np.where(np.unpackbits(patch.barcode), 0, 255).astype(np.uint8)
            stripe = pixmap(np.repeat(bars[None, :, None], 3, axis=2)).scaled(
                _BARCODE,
                Qt.AspectRatioMode.IgnoreAspectRatio,
                Qt.TransformationMode.SmoothTransformation,
            )
            self.addItem(QListWidgetItem(QIcon(stripe), str(collage.boxes.index(patch.box) + 1)))
        self.setFixedHeight(min(len(patches), _MOST_BARCODES) * self.sizeHintForRow(0) + 6)
