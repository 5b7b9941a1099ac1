"""The table of cases."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import (
    QAbstractItemView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from napari_splice.archive import Case
from napari_splice.gui.models.archive import ArchiveModel, heading
from napari_splice.gui.widgets.controls import complete, literal

_Role = Qt.ItemDataRole


class CaseRows(QAbstractTableModel):
    """Filters and sorts plain lists: Qt's proxy would call into Python for every cell."""

    def __init__(self, model: ArchiveModel, parent: QTableView) -> None:
        super().__init__(parent)
        self.cases: list[Case] = []
        self._columns: list[str] = []
        self._words: list[str] = []
        self._order: tuple[int, bool] | None = None
        self._model = model
        model.changed.connect(self._refill)
        self._refill()

    def filter(self, text: str) -> None:
        self._words = text.casefold().split()
        self._refill()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._order = (column, order == Qt.SortOrder.DescendingOrder) if column >= 0 else None
        self._refill()

    def values(self, column: int) -> list[str]:
        return self._model.values[self._columns[column - 1]]

    def _text(self, case: Case, column: int) -> str:
        if column == 0:
            return f"{case.name} (damaged)" if case.damaged else case.name
        return case.value(self._columns[column - 1]) or ""

    def _refill(self) -> None:
        cases, columns = self._model.cases, list(self._model.values)
        for word in self._words:
            cases = [case for case in cases if word in _searchable(case)]
        same_columns, self._columns = columns == self._columns, columns
        if self._order is not None and self._order[0] <= len(columns):
            column, descending = self._order
            cases = sorted(
                cases, key=lambda c: self._text(c, column).casefold(), reverse=descending
            )
        if same_columns and cases and [c.id for c in cases] == [c.id for c in self.cases]:
            # A reset would close the editor that the user has moved on to.
            self.cases = cases
            self.dataChanged.emit(self.index(0, 0), self.index(len(cases) - 1, len(columns)))
        else:
            self.beginResetModel()
            self.cases = cases
            self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.cases)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._columns) + 1

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        if role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return heading(["slide", *self._columns][section])
        return None

    def data(self, index: QModelIndex, role: int = 0) -> str | None:
        case = self.cases[index.row()]
        if role in (_Role.DisplayRole, _Role.EditRole):
            return self._text(case, index.column())
        if role == _Role.ToolTipRole:
            return literal(self._text(case, index.column()) if index.column() else case.location)
        return None

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() else flags

    def setData(self, index: QModelIndex, value: Any, role: int = 0) -> bool:
        if value != self.data(index):
            self._model.set_value(self.cases[index.row()], self._columns[index.column() - 1], value)
        return True


def _searchable(case: Case) -> str:
    values = (case.name, case.diagnosis, case.patient, case.site, case.lab, *case.extra.values())
    return "\n".join(filter(None, values)).casefold()


class _CompletingEditor(QStyledItemDelegate):
    def createEditor(
        self, parent: QWidget, option: QStyleOptionViewItem, index: QModelIndex
    ) -> QWidget:
        editor = super().createEditor(parent, option, index)
        complete(editor, index.model().values(index.column()))
        return editor

    def setEditorData(self, editor: QWidget, index: QModelIndex) -> None:
        if not editor.isModified():  # The cases may be read again while the user types.
            super().setEditorData(editor, index)


class CaseTable(QTableView):
    def __init__(self, model: ArchiveModel) -> None:
        super().__init__()
        self.rows = CaseRows(model, self)
        self.setModel(self.rows)
        self.setItemDelegate(_CompletingEditor(self))
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        # Qt's default lets any key replace a selected cell, such as a key meant to zoom.
        triggers = QAbstractItemView.EditTrigger
        self.setEditTriggers(triggers.DoubleClicked | triggers.EditKeyPressed)
        self.setTabKeyNavigation(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setWordWrap(False)
        self.setMinimumHeight(140)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setDefaultSectionSize(125)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)

    def selected(self) -> list[Case]:
        ranges = self.selectionModel().selection()
        rows = {row for span in ranges for row in range(span.top(), span.bottom() + 1)}
        return [self.rows.cases[row] for row in sorted(rows)]
