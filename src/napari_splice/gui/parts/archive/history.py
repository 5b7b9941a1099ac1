"""Keeping the labels right: their history with undo, and merging their spellings."""

from qtpy.QtWidgets import QAbstractItemView, QListWidget, QWidget

from napari_splice.archive import Archive, Change, Edit
from napari_splice.gui.models.archive import ArchiveModel, heading
from napari_splice.gui.models.task import Task
from napari_splice.gui.widgets.controls import Text, TextTable, button, narrow_list, row
from napari_splice.gui.widgets.dialogs import ToolWindow
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.progress import Progress

_MOST_CHANGES = _MOST_EDITS = 1000


class _LabelsWindow(ToolWindow):
    """While it is open, it reads the archive again after every change."""

    def __init__(self, parent: QWidget, title: str, archives: ArchiveModel) -> None:
        super().__init__(parent, title, (760, 520))
        self._archives, self.task = archives, Task(self)
        self.advice, self.outcome = Text(), Text()
        archives.changed.connect(self._follow)
        archives.reported.connect(self._show_outcome)

    def present(self) -> None:
        super().present()
        self.outcome.setText("")
        self._follow()

    def read(self, archive: Archive) -> None:
        raise NotImplementedError

    def _follow(self) -> None:
        if self.isVisible() and self._archives.archive is not None:
            self.read(self._archives.archive)

    def _show_outcome(self) -> None:
        self.outcome.setText(self._archives.report.summary)


class HistoryWindow(_LabelsWindow):
    def __init__(self, parent: QWidget, archives: ArchiveModel) -> None:
        super().__init__(parent, "History of the labels", archives)
        self._listed: list[Change] = []
        self.changes, self.edits = TextTable(), TextTable()
        self.changes.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.changes.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.changes.itemSelectionChanged.connect(self._read_edits)
        self.undo = button("Undo this change", self._undo, "What was changed again since is kept")
        bars = TaskBar(self.task), TaskBar(archives.working)
        self.lay_out(
            self.advice, self.changes, self.edits, *bars, self.outcome, self.undo, grow=self.edits
        )
        archives.working.changed.connect(self._enable)

    def read(self, archive: Archive) -> None:
        self._list([])
        self.task.start("Reading", lambda _: archive.history(limit=_MOST_CHANGES), self._list)

    @property
    def _chosen(self) -> Change | None:
        return self._listed[self.changes.currentRow()] if self.changes.selectedItems() else None

    def _list(self, changes: list[Change]) -> None:
        self.changes.clearSelection()
        self._listed = changes
        self.advice.setText("Choose a change to see it." if changes else "No label has changed.")
        rows = [
            (
                f"{c.time.astimezone():%Y-%m-%d %H:%M}",
                c.user,
                c.source,
                f"{c.cells:,}",
                "undone" * c.undone,
            )
            for c in changes
        ]
        self.changes.fill(["When", "Who", "Source", "Values", ""], rows)
        self._show_edits([])
        self.changes.selectRow(0)

    def _read_edits(self) -> None:
        self._show_edits([])
        if (change := self._chosen) is not None and (archive := self._archives.archive):
            self.task.start("Reading", lambda _: archive.edits(change.id), self._show_edits)

    def _show_edits(self, edits: list[Edit]) -> None:
        rows = [(e.slide, heading(e.column), e.old or "", e.new or "") for e in edits[:_MOST_EDITS]]
        if more := len(edits) - len(rows):
            rows.append((f"and {more:,} more", "", "", ""))
        self.edits.fill(["Slide", "Column", "Before", "After"], rows)
        self._enable()

    def _enable(self) -> None:
        change = self._chosen
        self.undo.setEnabled(change is not None and not change.undone and self._archives.idle)

    def _undo(self) -> None:
        assert self._chosen is not None
        self._archives.undo(self._chosen.id)


class SpellingsWindow(_LabelsWindow):
    def __init__(self, parent: QWidget, archives: ArchiveModel) -> None:
        super().__init__(parent, "Merge spellings", archives)
        self._listed: list[tuple[str, list[str]]] = []
        self.groups, self.kept = QListWidget(wordWrap=True), narrow_list()
        self.groups.currentRowChanged.connect(self._offer)
        self.merge = button("Merge", self._merge, "It can be undone under History")
        choice = row("Spell them all", self.kept, self.merge, grow=self.kept)
        bars = TaskBar(self.task), TaskBar(archives.working)
        self.lay_out(self.advice, self.groups, *bars, self.outcome, choice, grow=self.groups)
        archives.working.changed.connect(self._enable)

    def read(self, archive: Archive) -> None:
        columns = [name for name in self._archives.values if name != "patient"]

        def work(_: Progress) -> list[tuple[str, list[str]]]:
            return [(name, group) for name in columns for group in archive.similar_spellings(name)]

        self.groups.clear()
        self._offer(-1)
        self.task.start("Comparing spellings", work, self._list)

    def _list(self, groups: list[tuple[str, list[str]]]) -> None:
        self._listed = groups
        alike = "These values are spelt almost alike. Merge only those that mean the same."
        self.advice.setText(alike if groups else "No two values are spelt almost alike.")
        self.groups.addItems([f"{heading(c)}: “{'”, “'.join(values)}”" for c, values in groups])
        self.groups.setCurrentRow(0)

    def _offer(self, position: int) -> None:
        self.kept.clear()
        self.kept.addItems(self._listed[position][1] if position >= 0 else [])
        self._enable()

    def _enable(self) -> None:
        self.merge.setEnabled(self.kept.count() > 0 and self._archives.idle)

    def _merge(self) -> None:
        column, values = self._listed[self.groups.currentRow()]
        self._archives.merge(column, values, self.kept.currentText())
