"""Embedding the collage on screen, and showing its barcodes."""

from collections.abc import Iterator

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QWidget

from napari_splice.embedding import Patch, Recipe, embed_collage, make_recipe
from napari_splice.gui.collage.model import CollageModel
from napari_splice.gui.controls import column, pixmap
from napari_splice.gui.task_bar import TaskBar
from napari_splice.gui.workspace import Workspace
from napari_splice.progress import Progress

_SIZE = QSize(290, 14)
_MOST_ROWS = 6


class Barcodes(QWidget):
    """One stripe a patch, in the order in which they are embedded."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.patches: list[Patch] = []
        self.recipe: Recipe | None = None
        self.stripes = QListWidget()
        self.stripes.setIconSize(_SIZE)
        self.stripes.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.task = workspace.task_for(self)
        column(TaskBar(self.task), self.stripes, on=self)
        self._workspace = workspace
        self._model = workspace.model(CollageModel)
        self._model.changed.connect(self._clear)
        self._clear()

    def embed(self, encoder: str) -> None:
        self._clear()
        collage, settings, shown = (
            self._model.collage,
            self._model.settings,
            self._workspace.current,
        )
        if collage is None or shown is None:
            return
        slide = shown.slide

        def work(progress: Progress) -> Iterator[tuple[Recipe, Patch]]:
            recipe = make_recipe(encoder, settings, progress)
            return ((recipe, patch) for patch in embed_collage(slide, collage, recipe, progress))

        self.task.stream("Making barcodes", work, self._add)

    def _add(self, embedded: tuple[Recipe, Patch]) -> None:
        self.recipe, patch = embedded
        assert self._model.collage is not None
        self.patches.append(patch)
        bars = np.where(np.unpackbits(patch.barcode), 0, 255).astype(np.uint8)
        stripe = pixmap(np.repeat(bars[None, :, None], 3, axis=2)).scaled(
            _SIZE, Qt.AspectRatioMode.IgnoreAspectRatio, Qt.TransformationMode.SmoothTransformation
        )
        number = self._model.collage.boxes.index(patch.box) + 1
        self.stripes.addItem(QListWidgetItem(QIcon(stripe), str(number)))
        rows = min(len(self.patches), _MOST_ROWS)
        self.stripes.setFixedHeight(rows * self.stripes.sizeHintForRow(0) + 6)
        self.stripes.show()

    def _clear(self) -> None:
        self.task.reset()
        self.patches = []
        self.stripes.clear()
        self.stripes.hide()
