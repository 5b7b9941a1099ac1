"""Changing labels: by hand, from a table, by merging spellings, and back again."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from napari_splice.archive.spelling import (
    is_missing,
    preferred_spellings,
    spelling_key,
    tidy,
    value_key,
)
from napari_splice.archive.store import cases, history
from napari_splice.archive.store.database import Connection
from napari_splice.archive.store.history import MPP, Edit, Kind
from napari_splice.archive.store.inputs import is_calibrated_by_hand
from napari_splice.errors import ArchiveError

Labels = Mapping[int, Mapping[str, str]]
"""Values by column, by case id."""
Keep = Literal["nothing", "edits", "corrections"]
"""What a table does not replace: values typed by hand, or whatever may be a correction of it."""


@dataclass
class LabelReport:
    labelled: int = 0
    """How many slides values were given for."""
    problems: list[str] = field(default_factory=list)
    """Sentences on what needs a look, such as rows of the case table that were not used."""
    replaced: list[Edit] = field(default_factory=list)
    """Every value that another took the place of."""
    conflicts: list[Edit] = field(default_factory=list)
    """Values that were kept, with what was offered in their place."""
    columns: dict[str, str] = field(default_factory=dict)
    """The heading of the table that was taken for each standard column."""
    change: int | None = None
    """The number by which all of it is undone; None if nothing changed."""


def record(
    connection: Connection,
    report: LabelReport,
    kind: Kind,
    source: str,
    edits: list[Edit],
    undoes: int | None = None,
) -> LabelReport:
    """Make edits as part of the report's change, which the first ones begin."""
    if edits:
        report.change = report.change or history.begin_change(connection, kind, source, undoes)
        history.record(connection, report.change, edits)
        report.replaced += [edit for edit in edits if edit.old is not None]
    return report


def compare(connection: Connection, labels: Labels, keep: Keep) -> tuple[list[Edit], list[Edit]]:
    """The edits that a table's values amount to, and its conflicts. Nothing is written."""
    present = history.read_cells(connection, labels)
    edits: list[Edit] = []
    conflicts: list[Edit] = []
    headings = dict.fromkeys(heading for values in labels.values() for heading in values)
    for heading, column in preferred_spellings(cases.read_columns(connection), headings).items():
        merges = {spelling_key(a): b for a, b in history.read_merges(connection, column).items()}
        offered = {i: labels[i][heading] for i in present if heading in labels[i]}
        offered = {i: merges.get(spelling_key(value), value) for i, value in offered.items()}
        spelt = cases.known_spellings(connection, column, offered.values())
        for i, value in offered.items():
            edit = Edit(i, present[i]["slide"], column, present[i].get(column), spelt[value])
            if edit.old is None or value_key(column, edit.old) != value_key(column, value):
                (conflicts if _is_kept(connection, edit, keep) else edits).append(edit)
    return edits, conflicts


def _is_kept(connection: Connection, edit: Edit, keep: Keep) -> bool:
    if keep == "nothing":
        return False
    if edit.column == MPP and is_calibrated_by_hand(connection, edit.case_id):
        return True
    past = history.read_past(connection, edit.case_id, edit.column)
    if past is not None and past.by_hand:
        return True
    if keep == "edits" or edit.old is None:
        return False
    if past is None:  # Format 1 did not record which labels were corrected.
        return edit.column != MPP
    return value_key(edit.column, edit.new or "") in {
        value_key(edit.column, v) for v in past.earlier
    }


def apply_table(
    connection: Connection, report: LabelReport, source: str, labels: Labels, keep: Keep
) -> None:
    edits, conflicts = compare(connection, labels, keep)
    record(connection, report, "table", source, edits)
    report.labelled += sum(map(bool, labels.values()))
    report.conflicts += conflicts


def accept(connection: Connection, conflicts: Iterable[Edit]) -> LabelReport:
    labels: dict[int, dict[str, str]] = defaultdict(dict)
    for edit in conflicts:
        if edit.new is not None:
            labels[edit.case_id][edit.column] = edit.new
    report = LabelReport()
    apply_table(connection, report, "a table's values, accepted", labels, "nothing")
    return report


def set_values(
    connection: Connection, report: LabelReport, case_id: int, values: Mapping[str, str]
) -> LabelReport:
    """Set or clear values by hand. Another spelling of the present value respells it everywhere."""
    (case,) = cases.require_cases(connection, [case_id])
    edits = []
    for typed, value in values.items():
        column = cases.find_column(connection, typed)
        old, new = case.value(column), None if is_missing(column, value) else tidy(value)
        if old == new:
            continue
        if old and new and spelling_key(old) == spelling_key(new):
            report.change = merge(connection, column, [old], new).change
        else:
            new = new and cases.known_spellings(connection, column, [new])[new]
            edits.append(Edit(case_id, case.name, column, old, new))
    report.labelled += 1
    return record(connection, report, "edit", "typed by hand", edits)


def merge(connection: Connection, column: str, values: Iterable[str], into: str) -> LabelReport:
    """Give one spelling to every case that has one of the values, or that one in other letters."""
    column, into = cases.find_column(connection, column), tidy(into)
    if is_missing(column, into):
        raise ArchiveError(
            f"“{into}” stands for a missing value, so nothing can be merged into it."
        )
    ids = cases.cases_with(connection, column, into)
    for value in values:
        if not (found := cases.cases_with(connection, column, value)):
            raise ArchiveError(f"No case has the {column} “{value}”.")
        ids += found
    edits = [
        Edit(case.id, case.name, column, case.value(column), into)
        for case in cases.read_cases(connection, ids)
        if case.value(column) != into
    ]
    return record(connection, LabelReport(len(edits)), "merge", f"{column} merged", edits)


def undo(connection: Connection, change_id: int | None) -> LabelReport:
    """Put back what a change replaced, except where a cell has changed again since."""
    if change_id is None:
        change_id = history.latest_to_undo(connection)
    if not (made := history.read_edits(connection, change_id)):
        raise ArchiveError(f"The history has no change {change_id}.")
    present = history.read_cells(connection, {edit.case_id for edit in made})
    report = LabelReport()
    edits: list[Edit] = []
    for edit in made:
        back = edit._replace(old=present[edit.case_id].get(edit.column), new=edit.old)
        if back.old != back.new:
            (edits if back.old == edit.new else report.conflicts).append(back)
    report.labelled = len({edit.case_id for edit in edits})
    return record(connection, report, "undo", f"undoing of change {change_id}", edits, change_id)
