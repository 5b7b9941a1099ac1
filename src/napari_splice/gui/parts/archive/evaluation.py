"""How often the archive's vote is right, and on which cases it is wrong."""

from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QAbstractItemView,
    QCheckBox,
    QComboBox,
    QHeaderView,
    QListWidget,
    QListWidgetItem,
    QTableWidgetItem,
    QWidget,
)

from napari_splice.archive import Archive, Case
from napari_splice.evaluation import Evaluation, evaluate, scores_table, write_report
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.models.archive import ArchiveModel, heading
from napari_splice.gui.models.task import Task
from napari_splice.gui.widgets.controls import (
    SMALL_STYLE,
    Bold,
    Text,
    TextTable,
    button,
    column,
    literal,
    row,
    show_choice,
)
from napari_splice.gui.widgets.dialogs import ToolWindow, choose_output
from napari_splice.gui.widgets.task_bar import TaskBar

_RIGHT, _WRONG, _NO_VOTE = "#1fbf4b", "#ff5a1f", "grey"
_LONGEST_HEADING = 28
_RULES = (
    "Vote is what Find similar shows. Top-1 follows the nearest case. MV@3 and MV@5 are plain "
    "majorities of the nearest three or five patients."
)


class EvaluationWindow(ToolWindow):
    def __init__(self, parent: QWidget, canvas: Canvas, archives: ArchiveModel) -> None:
        super().__init__(parent, "How often is the vote right?")
        self.evaluation: Evaluation | None = None
        self._canvas, self._archives = canvas, archives
        self._listed: list[Case] = []
        self.task = Task(self)
        self.label = QComboBox()
        self.label.activated.connect(self._evaluate)
        self.save = button("Save the report…", self._save)
        self.identify = QCheckBox("Name the files in it")
        self.summary, self.notes, self.legend, self.cell = Bold(), Text(), Text(), Text()
        self.scores, self.confusion = TextTable(), TextTable()
        self.confusion.verticalHeader().show()
        self.confusion.horizontalHeader().setStretchLastSection(False)
        self.scores.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.confusion.cellClicked.connect(self._list_cases)
        self.cases = QListWidget()
        self.cases.itemActivated.connect(self._open_case)
        cells = row(self.confusion, column(self.cell, self.cases, grow=self.cases))
        cells.layout().setStretch(0, 2)
        self._results = column(
            self.summary,
            self.scores,
            Text(_RULES, SMALL_STYLE),
            self.notes,
            self.legend,
            cells,
            grow=cells,
        )
        top = row("Predict", self.label, self.save, self.identify)
        self.lay_out(top, TaskBar(self.task), self._results, grow=self._results)
        self._archives.changed.connect(self._follow_archive)
        self.finished.connect(lambda: self.task.reset())

    def present(self) -> None:
        super().present()
        self._follow_archive()

    def _follow_archive(self) -> None:
        if self.isVisible():
            chosen = self.label.currentData()
            self.label.clear()
            for name, values in self._archives.values.items():
                if name == "diagnosis" or (values and name != "patient"):
                    self.label.addItem(heading(name), name)
            show_choice(self.label, chosen)
            self._evaluate()

    @property
    def _archive(self) -> Archive:
        assert self._archives.archive is not None
        return self._archives.archive

    def _evaluate(self) -> None:
        archive, label = self._archive, self.label.currentData()
        self.evaluation = None
        self._results.hide()
        self.save.setEnabled(False)
        self.task.start("Evaluating", lambda p: evaluate(archive, label, progress=p), self._show)

    def _show(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.summary.setText(evaluation.summary)
        self.notes.setText(" ".join(evaluation.notes))
        self.legend.setText(f"Rows: the true {evaluation.column}. Columns: the vote.")
        scores = scores_table(evaluation)
        self.scores.fill(scores.columns, scores.rows)
        self.scores.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.scores.setFixedHeight(self.scores.verticalHeader().length() + 30)
        self._fill_confusion(evaluation)
        self.cell.setText("Click a cell to list its cases.")
        self.cases.clear()
        self.save.setEnabled(True)
        self._results.show()

    def _fill_confusion(self, evaluation: Evaluation) -> None:
        names, counts = [label.name for label in evaluation.labels], evaluation.confusion()
        numbers = [str(number) for number in range(1, len(names) + 1)]
        self.confusion.fill([*numbers, "No vote"], [[n or "" for n in line] for line in counts])
        self.confusion.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        for truth, name in enumerate(names):
            title = QTableWidgetItem(f"{truth + 1} {name[:_LONGEST_HEADING]}")
            title.setToolTip(literal(name))
            self.confusion.setVerticalHeaderItem(truth, title)
            for said in counts[truth].nonzero()[0]:
                colour = QColor({truth: _RIGHT, len(names): _NO_VOTE}.get(said, _WRONG))
                colour.setAlphaF(0.1 + 0.6 * counts[truth, said] / counts[truth].sum())
                self.confusion.item(truth, said).setBackground(colour)

    def _list_cases(self, truth: int, said: int) -> None:
        assert self.evaluation is not None
        names = [label.name for label in self.evaluation.labels]
        vote = names[said] if said < len(names) else None
        self._listed = self.evaluation.cases(names[truth], vote)
        outcome = f"voted {vote}" if vote else "with no vote"
        self.cell.setText(
            f"{len(self._listed):,} × {names[truth]}, {outcome}. Double-click to open."
        )
        self.cases.clear()
        self.cases.addItems([case.name for case in self._listed])

    def _open_case(self, item: QListWidgetItem) -> None:
        self._canvas.open_with(self._archives.opener(self._listed[self.cases.row(item)]))

    def _save(self) -> None:
        archive, evaluation, named = self._archive, self.evaluation, self.identify.isChecked()
        assert evaluation is not None
        if path := choose_output(self, "Save the report", archive.path.stem, {"Web page": ".html"}):
            self._canvas.notice.save(
                path,
                lambda _: write_report(path, archive, evaluation, overwrite=True, identify=named),
            )
