"""Whose slides are searched; the other options, folded away, and a line with those in force."""

from magicgui.widgets import SpinBox, Widget
from qtpy.QtWidgets import QLineEdit, QWidget

from napari_splice.archive import Query
from napari_splice.gui.models.archive import ArchiveModel, heading
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.search import SearchModel
from napari_splice.gui.widgets.controls import (
    WARNING_STYLE,
    Fold,
    Text,
    button,
    choice,
    column,
    complete,
    literal,
    row,
    show_choice,
)
from napari_splice.gui.widgets.forms import Form, choice_field, text_field

_RANKINGS = {"Refined": "refined", "Barcodes only (the paper's)": "barcode"}
_PATIENT_USES = {"Leave out patient": False, "Search only patient": True}
_MOST_LISTED = 100  # Longer lists of values are typed, not picked.
_LONGEST_CAPTION = 16


class PatientField(QWidget):
    """The window's one place for a patient, with what is to be done with their slides."""

    def __init__(self, current: CurrentSlide, search: SearchModel) -> None:
        super().__init__()
        self._search = search
        self.only = choice(_PATIENT_USES, False, self.apply)
        self.name = QLineEdit()
        self.name.editingFinished.connect(self.apply)
        self._shown: object = None
        column(row(self.only, self.name, grow=self.name), on=self)
        current.leaving.connect(self.apply)
        search.changed.connect(self._follow)
        self._follow()

    def apply(self) -> None:
        self._search.name_patient(self.name.text(), only=self.only.currentData())

    def _follow(self) -> None:
        history, result = self._search.history, self._search.result
        if (named := (id(history), history.patient, history.only_patient)) != self._shown:
            self._shown = named  # Else the user may be typing.
            self.name.setText(history.patient or "")
            show_choice(self.only, history.only_patient)
        known = result.patient if result and not history.only_patient else None
        self.name.setPlaceholderText(known or "their number")


class SearchOptions(QWidget):
    def __init__(self, archives: ArchiveModel, search: SearchModel) -> None:
        super().__init__()
        self._archives, self._search = archives, search
        self.form = Form()
        self.fold = Fold("Filters and options")
        self.in_force = Text(style=WARNING_STYLE)
        self.clear = button("Clear", self._clear, "Search all the cases, in the usual way")
        self._line = row(self.in_force, self.clear, grow=self.in_force)
        column(self.fold, self._line, on=self)
        archives.changed.connect(self._rebuild)
        search.changed.connect(self._follow)
        self._rebuild()

    def apply(self) -> None:
        chosen = self.form.values()
        where = {name: chosen.pop(f"only {name}").strip() for name in self._filtered}
        self._search.configure(where={c: value for c, value in where.items() if value}, **chosen)

    def _clear(self) -> None:
        self._search.configure(where={}, ranking=Query.ranking, column=Query.column)

    def _rebuild(self) -> None:
        values, query = self._archives.values, self._search.options
        self._filtered = [c for c in values if c != "patient" and (values[c] or c in query.where)]
        voted = dict.fromkeys([Query.column, query.column, *self._filtered])
        self.form.deleteLater()
        self.form = Form(
            column=choice_field("Vote on", {heading(c): c for c in voted}),
            **{f"only {name}": self._filter(name) for name in self._filtered},
            ranking=choice_field("Ranking", _RANKINGS),
            top=SpinBox(label="Patients shown", min=1, max=50),
        )
        self.form.edited.connect(self.apply)
        self.fold.addWidget(self.form)
        self._shown: Query | None = None
        self._follow()

    def _filter(self, name: str) -> Widget:
        values = self._archives.values[name]
        caption = literal(f"Only {heading(name).lower()[:_LONGEST_CAPTION]}")
        if len(values) <= _MOST_LISTED:
            listed = filter(None, [*values, self._search.options.where.get(name)])
            return choice_field(caption, {"(any)": ""} | {value: value for value in listed})
        field = text_field(caption, "(any)")
        complete(field.native, values)
        return field

    def _follow(self) -> None:
        if (query := self._search.options) == self._shown:  # The user may be typing.
            return
        self._shown = query
        where = {f"only {name}": query.where.get(name, "") for name in self._filtered}
        self.form.fill(column=query.column, ranking=query.ranking, top=query.top, **where)
        self.in_force.setText(_describe(query))
        self._line.setVisible(bool(self.in_force.text()))


def _describe(query: Query) -> str:
    """What differs from a plain search, in a way that can change the answer."""
    wanted = " and ".join(f"{heading(c).lower()} “{value}”" for c, value in query.where.items())
    sentences = {
        f"Only cases with {wanted} are searched.": wanted,
        f"The vote is on {heading(query.column).lower()}.": query.column != Query.column,
        "Cases are ranked by barcodes only.": query.ranking != Query.ranking,
    }
    return " ".join(sentence for sentence, due in sentences.items() if due)
