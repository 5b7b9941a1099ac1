"""The list of the annotations of the slide in use, with the name and class of those selected."""

from collections import Counter
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import shapely
from qtpy.QtCore import QAbstractTableModel, QItemSelection, QItemSelectionModel, QModelIndex, Qt
from qtpy.QtGui import QAction, QColor
from qtpy.QtWidgets import QComboBox, QHeaderView, QLineEdit, QTableView, QWidget

from napari_splice.annotation import Annotation, measure
from napari_splice.annotation.annotation import CLASS_COLOURS
from napari_splice.annotation.measuring import summary
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.models.annotations import AnnotationModel, SlideAnnotations
from napari_splice.gui.parts.annotations.files import AnnotationFiles
from napari_splice.gui.parts.annotations.tools import EDITING_KEYS
from napari_splice.gui.parts.annotations.user_layers import UserLayers
from napari_splice.gui.widgets.controls import (
    Bold,
    Text,
    button,
    column,
    literal,
    narrow_list,
    row,
    toggle,
)

_COLUMNS = ("Name", "Class", "Size")
_ROW_HEIGHT, _ROWS_SHOWN = 22, (2, 5)
_ADVICE = (
    "Choose Ruler, Outline, Arrow or Point above the slide, or drop a file from QuPath, "
    "ImageScope or ASAP on it. All is saved as you go."
)
_KEEP_TIP = "Move what is in your Shapes and Points layers into this list, where it is saved"
_SMALLEST_ON_SCREEN = 12


class _Rows(QAbstractTableModel):
    """It measures only the rows in view."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.annotations: list[Annotation] = []
        self.mpp: float | None = None

    def fill(self, annotations: list[Annotation], mpp: float | None) -> None:
        self.beginResetModel()
        self.annotations, self.mpp = annotations, mpp
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.annotations)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(_COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int) -> Any:
        wanted = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return _COLUMNS[section] if wanted else None

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        each = self.annotations[index.row()]
        if role == Qt.ItemDataRole.DecorationRole and index.column() == 0:
            return QColor(each.shown_colour)
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        if index.column() == 2:
            text = "" if each.kind == "arrow" else str(measure(each, self.mpp))
        else:
            text = each.classification if index.column() else each.name or each.kind.capitalize()
        return text if role == Qt.ItemDataRole.DisplayRole else literal(text)


class AnnotationList(QWidget):
    def __init__(
        self,
        canvas: Canvas,
        model: AnnotationModel,
        files: AnnotationFiles,
        user_layers: UserLayers,
    ) -> None:
        super().__init__()
        self._canvas, self._model, self._rows = canvas, model, _Rows(self)
        self._edited: tuple[SlideAnnotations, list[str], str, str] | None = None
        self._filling = False
        self.heading, self.advice, self.details = Bold("Annotations"), Text(_ADVICE), Text()
        self.details.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.table = self._make_table()
        self.name, self.classes = QLineEdit(placeholderText="Name"), narrow_list()
        self.classes.setEditable(True)
        self.classes.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.classes.lineEdit().setPlaceholderText("Class")
        for finished in (self.name.editingFinished, self.classes.lineEdit().editingFinished):
            finished.connect(self._commit)
        self.classes.activated.connect(self._commit)
        self.delete = button("Delete", lambda: self._act("Del"), "Key Delete")
        self.search = button("Find similar", model.search_asked.emit, "Search with the selection")
        self.undo = button("Undo", lambda: self._act("Ctrl+Z"), "Ctrl+Z")
        self.redo = button("Redo", lambda: self._act("Ctrl+Y"), "Ctrl+Y")
        self.hide_all = toggle("Hide", lambda hidden: model.set_visible(not hidden), "Key V")
        self.import_ = button("Import…", files.choose, "From QuPath, ImageScope or ASAP")
        self.export = button("Export…", files.export, "For QuPath, or as a table of measurements")
        self._selection = column(row(self.name, self.classes), row(self.search, self.delete))
        self._user_layers = user_layers
        self.keep = button("Make my own layers annotations", user_layers.keep, _KEEP_TIP)
        column(
            self.heading,
            row(self.undo, self.redo, self.hide_all, self.import_, self.export),
            self.keep,
            self.advice,
            self.table,
            self._selection,
            self.details,
            on=self,
        )
        model.changed.connect(self._fill)
        model.selection_changed.connect(self._follow_selection)
        canvas.current.leaving.connect(self._commit)
        user_layers.changed.connect(self._offer_keeping)
        self._offer_keeping()
        self._fill()

    def _offer_keeping(self) -> None:
        self.keep.setVisible(bool(self._user_layers.unsaved()))

    def _make_table(self) -> QTableView:
        table = QTableView(showGrid=False, wordWrap=False)
        table.setModel(self._rows)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        table.verticalHeader().hide()
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        table.selectionModel().selectionChanged.connect(self._select)
        for key in EDITING_KEYS:
            action = QAction(table, shortcut=key, shortcutContext=Qt.ShortcutContext.WidgetShortcut)
            action.triggered.connect(lambda _=False, key=key: self._act(key))
            table.addAction(action)
        return table

    def _act(self, key: str) -> None:
        self._commit()  # On macOS a click on a button does not end typing.
        if annotations := self._model.in_use:
            EDITING_KEYS[key][0](annotations)

    def _fill(self) -> None:
        annotations, slide = self._model.in_use, self._model.slide
        listed = list(annotations.lookup.by_id.values()) if annotations else []
        self._filling, scrolled = True, self.table.verticalScrollBar().value()
        self._rows.fill(listed, self._canvas.active.frame.mpp)
        self.table.verticalScrollBar().setValue(scrolled)
        self._filling = False
        rows = min(max(len(listed), _ROWS_SHOWN[0]), _ROWS_SHOWN[1])
        frame = self.table.horizontalHeader().sizeHint().height() + 2 * self.table.frameWidth()
        self.table.setFixedHeight(rows * self.table.verticalHeader().defaultSectionSize() + frame)
        self.table.setVisible(bool(listed))
        self.advice.setVisible(not listed)
        beside = slide is not None and slide is not self._canvas.current.slide
        self.heading.setText(f"Annotations of {slide.name}" if slide and beside else "Annotations")
        self.undo.setEnabled(bool(annotations and annotations.saved.can_undo))
        self.redo.setEnabled(bool(annotations and annotations.saved.can_redo))
        self.hide_all.setChecked(not self._model.visible)
        self.import_.setEnabled(slide is not None)
        self.export.setEnabled(bool(listed))
        self._follow_selection()

    def _follow_selection(self) -> None:
        self._commit()
        annotations, listed = self._model.in_use, self._rows.annotations
        selected = annotations.selected if annotations else []
        ids = [each.id for each in selected]
        if set(ids) != set(self._selected_ids()):
            self._highlight(set(ids))
        self.details.setText(summary(selected, self._rows.mpp))
        self._selection.setVisible(bool(selected))
        on_current = self._model.slide is self._canvas.current.slide
        self.search.setEnabled(on_current and any(each.kind != "ruler" for each in selected))
        used = Counter(each.classification for each in listed if selected)
        self.classes.clear()
        self.classes.addItems(
            list(dict.fromkeys(["", *dict(used.most_common(50)), *CLASS_COLOURS]))
        )
        name, classification = (
            values.pop() if len(values) == 1 else ""
            for values in ({e.name for e in selected}, {e.classification for e in selected})
        )
        self.name.setText(name)
        self.classes.setCurrentText(classification)
        self._edited = annotations and (annotations, ids, self.name.text(), classification)

    def _selected_ids(self) -> list[str]:
        spans = self.table.selectionModel().selection()
        listed = self._rows.annotations
        return [each.id for span in spans for each in listed[span.top() : span.bottom() + 1]]

    def _highlight(self, ids: set[str]) -> None:
        selection, self._filling = QItemSelection(), True
        rows = [number for number, each in enumerate(self._rows.annotations) if each.id in ids]
        for _, run in groupby(enumerate(rows), lambda pair: pair[1] - pair[0]):
            numbers = [number for _, number in run]
            selection.select(self._rows.index(numbers[0], 0), self._rows.index(numbers[-1], 2))
        self.table.selectionModel().select(
            selection, QItemSelectionModel.SelectionFlag.ClearAndSelect
        )
        if rows:
            self.table.scrollTo(self._rows.index(rows[-1], 0))
        self._filling = False

    def _select(self) -> None:
        if not self._filling and (annotations := self._model.in_use):
            annotations.select(self._selected_ids())
            if len(annotations.selected) == 1:
                self._bring_into_view(annotations.selected[0])

    def _bring_into_view(self, annotation: Annotation) -> None:
        """The magnification changes only if it would be too large to fit or too small to see."""
        pane, view = self._canvas.active, self._canvas.active.view
        low, high = np.reshape(annotation.geometry.bounds, (2, 2))
        span = (high - low).max()
        if 0 < span * view.scale < _SMALLEST_ON_SCREEN:
            pane.look(replace(view.at((low + high) / 2), scale=min(view.size) / span / 5))
        elif not shapely.Polygon(view.corners).contains(annotation.geometry):
            scale = min(view.scale, 0.7 * min(view.size) / (span or 1))
            pane.look(replace(view.at((low + high) / 2), scale=scale))

    def _commit(self) -> None:
        """What was typed goes to what was selected then, even if the slide has changed since."""
        if self._edited is not None:
            (annotations, ids, *before), name = self._edited, self.name.text()
            classification = self.classes.currentText()
            self._edited = annotations, ids, name, classification
            if name != before[0]:
                annotations.rename(ids, name)
            if classification != before[1]:
                annotations.classify(ids, classification)
