"""The examples that refine a search, as small pictures. A click takes one back."""

from functools import partial

import numpy as np
from qtpy.QtCore import QSize
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QPushButton, QWidget
from superqt import QFlowLayout

from napari_splice.archive import Example
from napari_splice.embedding.tiles import TILE_UM
from napari_splice.gui.canvas.picker import box_around
from napari_splice.gui.models.archive import ArchiveModel, diagnosis_of
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.pictures import PictureModel, Shot
from napari_splice.gui.models.search import SearchModel
from napari_splice.gui.models.search_history import Question
from napari_splice.gui.parts.similar.cards import MARK_COLOURS, MARK_NAMES
from napari_splice.gui.parts.similar.scenes import field_around
from napari_splice.gui.widgets.controls import button, pixmap
from napari_splice.slide import Box

_SIDE = 46


class Examples(QWidget):
    def __init__(
        self,
        current: CurrentSlide,
        archives: ArchiveModel,
        search: SearchModel,
        pictures: PictureModel,
    ) -> None:
        super().__init__()
        self.buttons: list[QPushButton] = []
        self._shots: list[Shot | None] = []
        self._current, self._archives = current, archives
        self._search, self._pictures = search, pictures
        self.setLayout(QFlowLayout())
        self.layout().setContentsMargins(0, 0, 0, 0)
        search.changed.connect(self._fill)
        pictures.arrived.connect(self._show_pictures)
        self._fill()

    def _fill(self) -> None:
        for control in self.buttons:
            control.hide()
            control.deleteLater()
        self.buttons, self._shots = [], []
        question = self._search.question or Question()
        for like, examples in ((True, question.like), (False, question.unlike)):
            for example in examples:
                self._add(example, like)
        self._pictures.read("examples", filter(None, self._shots))
        self._show_pictures()

    def _add(self, example: Example, like: bool) -> None:
        case, slide = self._archives.case(example.case_id), self._current.slide
        source = f"{diagnosis_of(case)}, {case.name}" if case else "a place on your slide"
        tip = f"{MARK_NAMES[like]}: {source}.\nClick to take this example back."
        control = button("+" if like else "−", partial(self._search.mark, example, None), tip)
        control.setAccessibleName(tip)
        control.setFixedSize(_SIDE + 20, _SIDE + 4)
        control.setIconSize(QSize(_SIDE, _SIDE))
        control.setStyleSheet(
            f"QPushButton {{ background: {MARK_COLOURS[like]}; color: white; font-weight: bold; "
            "padding: 0; }"
        )
        self.layout().addWidget(control)
        self.buttons.append(control)
        region, mpp = example.region, case.mpp if case else slide and slide.mpp
        if region is None or not mpp:
            self._shots.append(None)
        else:
            box = region if isinstance(region, Box) else box_around(np.concatenate(region))
            self._shots.append(Shot(case, field_around(box, QSize(1, 1), TILE_UM / mpp), 2 * _SIDE))

    def _show_pictures(self) -> None:
        for control, shot in zip(self.buttons, self._shots, strict=True):
            if (
                shot
                and control.icon().isNull()
                and (rgb := self._pictures.picture(shot)) is not None
            ):
                control.setIcon(QIcon(pixmap(rgb)))
