"""The collage's patches as pictures."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_splice.gui.collage.model import CollageModel
from napari_splice.gui.controls import pixmap
from napari_splice.gui.workspace import Workspace
from napari_splice.patching import pass_colour
from napari_splice.progress import Progress
from napari_splice.slide import Box

_SIDE = 74
_BAND = 5  # The height of the stripe in the pass's colour.


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


class Strip(QListWidget):
    """Each patch with its number and the share of tissue that it stands for. A click goes there."""

    def __init__(self, workspace: Workspace) -> None:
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
        self._workspace = workspace
        self._model = workspace.model(CollageModel)
        self._task = workspace.task_for(self)
        self._model.changed.connect(self._fill)
        self.itemClicked.connect(self._go)
        self.itemActivated.connect(self._go)
        self._fill()

    def _go(self, item: QListWidgetItem) -> None:
        self._workspace.go_to(self._boxes[self.row(item)])

    def _fill(self) -> None:
        self._task.reset()
        self.clear()
        collage, shown = self._model.collage, self._workspace.current
        if collage is None or shown is None:
            self.pictures.clear()
            return
        self._boxes = collage.boxes
        for position, share in enumerate(collage.shares):
            item = QListWidgetItem(self._icon(position), f"{position + 1} · {percent(share)}")
            item.setToolTip(f"Patch {position + 1} stands for {percent(share)} of the tissue")
            self.addItem(item)
        slide = shown.slide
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
