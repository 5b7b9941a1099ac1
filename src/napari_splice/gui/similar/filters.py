"""Narrowing a search to some of the archive's cases."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QFormLayout, QLabel, QWidget

from napari_splice.gui.archive.model import ArchiveModel
from napari_splice.gui.archive.words import heading
from napari_splice.gui.controls import narrow_list
from napari_splice.gui.similar.model import SearchModel

_MOST_LISTED = 500  # Longer lists of values are typed, not picked.


class Filters(QWidget):
    """One box for each column of the case table that has values."""

    def __init__(self, archives: ArchiveModel, search: SearchModel) -> None:
        super().__init__()
        self.boxes: dict[str, QComboBox] = {}
        self._archives, self._search = archives, search
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setVerticalSpacing(4)
        archives.changed.connect(self._rebuild)
        search.changed.connect(self._follow_question)
        self._where = search.question.where
        self._rebuild()

    def _rebuild(self) -> None:
        typed = {column: box.currentText() for column, box in self.boxes.items()}
        while self._form.rowCount():
            self._form.removeRow(0)
        self.boxes = {}
        for column, values in self._archives.values.items():
            if not values:
                continue
            box = self.boxes[column] = narrow_list(editable=True)
            box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
            box.addItems(["", *values[:_MOST_LISTED]])
            box.setCurrentText(typed.get(column, self._search.question.where.get(column, "")))
            box.lineEdit().setPlaceholderText("any")
            box.activated.connect(self.apply)
            box.lineEdit().editingFinished.connect(self.apply)
            caption = QLabel(heading(column)[:20])
            caption.setTextFormat(Qt.TextFormat.PlainText)
            self._form.addRow(caption, box)
        self._search.refine(
            where={c: value for c, value in self._search.question.where.items() if c in self.boxes}
        )

    def _follow_question(self) -> None:
        """The same part in another dock may have changed it."""
        if (where := self._search.question.where) != self._where:
            self._where = where
            for column, box in self.boxes.items():
                box.setCurrentText(where.get(column, ""))

    def apply(self) -> None:
        chosen = {column: box.currentText().strip() for column, box in self.boxes.items()}
        self._search.refine(where={column: value for column, value in chosen.items() if value})
