"""The commands that change an archive's labels, and how such changes are printed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_splice.cli.options import ArchiveOption, JsonOption
from napari_splice.cli.terminal import note, print_json, print_table, say
from napari_splice.errors import TableError
from napari_splice.words import counted

if TYPE_CHECKING:
    from napari_splice.archive import Case, LabelReport, Table
    from napari_splice.batch import Failure

ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ROLE=HEADING",
        help="The table's heading for slide, diagnosis, patient, site, lab or mpp; nothing after "
        "the = if it has none. May be repeated, and the archive remembers it.",
    ),
]
EncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The table's text encoding, such as cp1250.")
]
ReplaceEditsOption = Annotated[
    bool, typer.Option("--replace-edits", help="Let the table replace corrected values too.")
]
_Column = Annotated[str, typer.Option(help="The column, if not the diagnosis.")]
_LINES_SHOWN = 50
_ALIKE_SHOWN = 5
_LARGEST_NUMBER = 2**62


def label(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV, TSV or Excel file.")],
    archive: ArchiveOption,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    replace_edits: ReplaceEditsOption = False,
    as_json: JsonOption = False,
) -> None:
    """Import a case table: slide, diagnosis and, if known, patient, site, lab, mpp and more."""
    from napari_splice.archive import Archive

    opened = Archive.open(archive)
    with option_hints():
        report = opened.label(parse_table(table, column, encoding), replace_edits=replace_edits)
    note_changes(report, archive)
    if as_json:
        slides = [case_json(case) for case in opened.cases()]
        print_json({"labelled": report.labelled, **changes_json(report), "slides": slides})
    else:
        say(f"Labelled {report.labelled:,} of {len(opened):,} slides.{changes_summary(report)}")


def edit(
    slide: Annotated[str, typer.Argument(metavar="SLIDE", help="A file name or path.")],
    value: Annotated[str, typer.Argument(metavar="VALUE", help='The new value, or "" for none.')],
    archive: ArchiveOption,
    column: _Column = "diagnosis",
    as_json: JsonOption = False,
) -> None:
    """Correct one value of one case. No table replaces it unasked."""
    from napari_splice.archive import Archive

    opened = Archive.open(archive)
    (case,) = opened.cases_named([slide])
    _print_change(archive, opened.set_value(case.id, column, value), as_json)


def merge(
    archive: ArchiveOption,
    values: Annotated[list[str] | None, typer.Argument(metavar="[VALUE]...")] = None,
    into: Annotated[str | None, typer.Option(help="What the values become.")] = None,
    column: _Column = "diagnosis",
    as_json: JsonOption = False,
) -> None:
    """Make several spellings one. Without values, list those that look alike."""
    from napari_splice.archive import Archive

    if bool(values) != (into is not None):
        raise typer.BadParameter("Give both the values and --into, or neither.")
    opened = Archive.open(archive)
    if values and into is not None:
        _print_change(archive, opened.merge(column, values, into), as_json)
    elif as_json:
        print_json({"similar": opened.similar_spellings(column)})
    else:
        groups = [", ".join(f"“{v}”" for v in group) for group in opened.similar_spellings(column)]
        say("\n".join(groups) or "No values look alike.")


def history(
    archive: ArchiveOption,
    slide: Annotated[
        str | None, typer.Argument(metavar="[SLIDE]", help="Only this slide's changes.")
    ] = None,
    last: Annotated[int, typer.Option(min=1, max=_LARGEST_NUMBER, help="How many changes.")] = 20,
    as_json: JsonOption = False,
) -> None:
    """List the changes of an archive's labels, newest first."""
    from napari_splice.archive import Archive

    opened = Archive.open(archive)
    case_id = None if slide is None else opened.cases_named([slide])[0].id
    changes = [
        (change, [e for e in opened.edits(change.id) if case_id in (None, e.case_id)])
        for change in opened.history(case_id, last)
    ]
    if as_json:
        listed = [
            c._asdict() | {"time": c.time.isoformat(), "edits": [e._asdict() for e in edits]}
            for c, edits in changes
        ]
        print_json({"changes": listed})
        return
    rows = [
        (
            change.id,
            f"{change.time.astimezone():%Y-%m-%d %H:%M}",
            change.user,
            change.source + (" (undone)" if change.undone else ""),
            "\n".join(map(str, edits)) if len(edits) <= _ALIKE_SHOWN else f"{len(edits):,} values",
        )
        for change, edits in changes
    ]
    print_table(["change", "time", "user", "source", "edits"], rows)


def undo(
    archive: ArchiveOption,
    change: Annotated[
        int | None,
        typer.Argument(min=1, max=_LARGEST_NUMBER, help="Its number; by default the latest."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Put back the labels that a change replaced."""
    from napari_splice.archive import Archive

    _print_change(archive, Archive.open(archive).undo(change), as_json)


def _print_change(archive: Path, report: "LabelReport", as_json: bool) -> None:
    from napari_splice.archive import Archive

    edits = Archive(archive).edits(report.change) if report.change else []
    _note_some([f"Changed again since, and so kept: {edit}" for edit in report.conflicts])
    if as_json:
        print_json(changes_json(report) | {"edits": [edit._asdict() for edit in edits]})
    else:
        _note_some(list(map(str, edits)))
        say(f"Change {report.change}: {counted(len(edits), 'value')}." if edits else "No change.")


def parse_table(path: Path, columns: list[str] | None, encoding: str | None) -> "Table":
    from napari_splice.archive import Table

    chosen = {}
    for text in columns or []:
        role, equals, heading = text.partition("=")
        if not equals:
            raise typer.BadParameter(f"{text!r} is not ROLE=HEADING.", param_hint="--column")
        chosen[role.strip().lower()] = heading.strip()
    return Table(path, chosen, encoding)


@contextmanager
def option_hints() -> Iterator[None]:
    """Add to a table's error the option that answers it."""
    from napari_splice.archive import ColumnError, EncodingError

    try:
        yield
    except EncodingError as error:
        raise TableError(f"{error} The option is --encoding NAME.") from error
    except ColumnError as error:
        raise TableError(f'{error} The option is --column "slide=HEADING".') from error


def case_json(case: "Case") -> dict[str, object]:
    return {
        "case": case.id,
        "slide": case.name,
        "diagnosis": case.diagnosis,
        "patient": case.patient,
        "site": case.site,
        "lab": case.lab,
        "extra": case.extra,
        "mpp": case.mpp,
        "path": case.location,
    }


def changes_json(report: "LabelReport") -> dict[str, object]:
    return {
        "problems": report.problems,
        "columns": report.columns,
        "replaced": [edit._asdict() for edit in report.replaced],
        "conflicts": [edit._asdict() for edit in report.conflicts],
        "change": report.change,
    }


def changes_summary(report: "LabelReport") -> str:
    replaced = f" {counted(len(report.replaced), 'value')} replaced." if report.replaced else ""
    kept = f" {counted(len(report.conflicts), 'conflict')}." if report.conflicts else ""
    return replaced + kept


def note_changes(report: "LabelReport", archive: Path) -> None:
    """Say what a table did: its columns, its problems, and each value replaced or kept."""
    renamed = [f"“{h}” as {role}" for role, h in report.columns.items() if h and h.lower() != role]
    if renamed:
        note(f"Read {', '.join(renamed)}. --column chooses otherwise.")
    note_grouped(report.problems)
    _note_some([f"Replaced: {edit}" for edit in report.replaced])
    if report.replaced:
        note(f'To undo this import: napari-splice undo {report.change} --archive "{archive}"')
    _note_some(
        [
            f"Conflict: {slide} (case {case_id}) keeps the {column} “{old or ''}”; "
            f"the table says “{new}”."
            for case_id, slide, column, old, new in report.conflicts
        ]
    )
    if report.conflicts:
        note("To take the table's values, add --replace-edits.")


def note_grouped(messages: "Sequence[str | Failure]", prefix: str = "") -> None:
    """Of many that are alike, only the first few are shown, and after the rarer ones."""
    from napari_splice.archive import group_alike

    for group in group_alike(messages):
        _note_some([prefix + message for message in group.members], _ALIKE_SHOWN)


def _note_some(lines: list[str], most: int = _LINES_SHOWN) -> None:
    for line in lines[:most]:
        note(line)
    if len(lines) > most:
        note(f"… and {len(lines) - most:,} more like that, which --json lists.")
