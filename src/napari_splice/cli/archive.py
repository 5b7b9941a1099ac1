"""The commands that build and keep an archive."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_splice.cli.labels import (
    ColumnOption,
    EncodingOption,
    ReplaceEditsOption,
    case_json,
    changes_json,
    changes_summary,
    note_changes,
    note_grouped,
    option_hints,
    parse_table,
)
from napari_splice.cli.options import (
    ArchiveOption,
    BatchMppOption,
    JsonOption,
    PathsArgument,
    SchedulerOption,
    WorkersOption,
)
from napari_splice.cli.terminal import (
    failures_json,
    note,
    print_json,
    print_table,
    progress_bar,
    say,
)
from napari_splice.words import counted

if TYPE_CHECKING:
    from napari_splice.archive import IndexPlan, IndexReport
    from napari_splice.batch import Failure

WhereOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=VALUE", help="Only cases with this value. May be repeated."),
]


class _Colour(StrEnum):
    NORMALISED = "normalised"
    AS_SCANNED = "as-scanned"


_ColourOption = Annotated[
    _Colour | None,
    typer.Option(help="Whether each slide's stain is normalised, as is the default."),
]
_PaperOption = Annotated[
    bool, typer.Option("--paper", help="The paper's collage, colours as scanned and densenet121.")
]
_TilesOption = Annotated[
    bool | None,
    typer.Option(
        "--tiles/--no-tiles",
        help="Index every tile, or collages alone; the archive remembers it. The default is every "
        "tile with the shipped encoder, but for remote slides.",
        show_default=False,
    ),
]
_ENCODERS = "`encoders` lists them."
_ALIGNED_ROWS = 1000


def index(
    archive: ArchiveOption,
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH...]", help="Slides, folders or URLs. Without any, the table's URLs."
        ),
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="A case table (CSV, TSV or Excel) for these slides."),
    ] = None,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    replace_edits: ReplaceEditsOption = False,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"A new archive's encoder; {_ENCODERS}")
    ] = None,
    paper: _PaperOption = False,
    colour: _ColourOption = None,
    tiles: _TilesOption = None,
    mpp: BatchMppOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say which slides are new, and what they lack.")
    ] = False,
    workers: WorkersOption = 1,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add slides to an archive, which is made if need be. A rerun does only what is new."""
    from napari_splice.archive import Archive, index_slides, plan_indexing
    from napari_splice.cluster import Workers

    if labels is None and (column or encoding or replace_edits):
        raise typer.BadParameter("--column, --encoding and --replace-edits need --labels.")
    if not (paths or labels):
        raise typer.BadParameter("Name some slides, or with --labels a table of their URLs.")
    paths, table = paths or [], labels and parse_table(labels, column, encoding)
    if dry_run:
        with progress_bar() as progress, option_hints():
            plan = plan_indexing(paths, archive, labels=table, mpp=mpp, progress=progress)
        _print_plan(plan, as_json)
        return
    with progress_bar() as progress, option_hints():
        report = index_slides(
            paths,
            archive,
            **_recipe_options(encoder, paper, colour),
            tiles=tiles,
            labels=table,
            mpp=mpp,
            replace_edits=replace_edits,
            workers=Workers(workers, scheduler),
            progress=progress,
            planned=lambda plan: note(plan.summary),
        )
    if archive.exists() and Archive(archive).recipe.outdated:
        note(
            f"{archive.name} was embedded by an earlier release, whose matches follow stain and "
            f'scanner more. To bring it up to date: napari-splice reembed --archive "{archive}"'
        )
    _print_report(report, "added", archive, as_json)


def reembed(
    archive: ArchiveOption,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"The new encoder; {_ENCODERS}")
    ] = None,
    paper: _PaperOption = False,
    colour: _ColourOption = None,
    tiles: _TilesOption = None,
    workers: WorkersOption = 1,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Bring an archive up to date, with every tile, or move it to another encoder. Labels stay."""
    from napari_splice.archive import Archive

    # Not `Archive.open`, which refuses damaged weights: this command is their cure.
    with progress_bar() as progress:
        report = Archive(archive).reembed(
            **_recipe_options(encoder, paper, colour),
            tiles=tiles,
            progress=progress,
            workers=workers,
            scheduler=scheduler,
        )
    _print_report(report, "re-embedded", archive, as_json)


def check(
    archive: ArchiveOption,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Find, but do not repair.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Find the cases that are damaged in an archive, and index them again."""
    from napari_splice.archive import Archive

    with progress_bar() as progress:
        report = Archive.open(archive).check(progress, repair=not dry_run)
    note_grouped(report.problems)
    if as_json:
        listed = {"damaged": report.damaged, "repaired": report.repaired}
        found = {key: list(map(case_json, cases)) for key, cases in listed.items()}
        print_json({"checked": report.checked, **found, "problems": report.problems})
    else:
        repaired = {case.id for case in report.repaired}
        for case in report.damaged:
            say(f"{'Repaired' if case.id in repaired else 'Damaged'}: {case.name} (case {case.id})")
        say(report.summary)
    if len(report.repaired) < len(report.damaged):
        raise typer.Exit(1)


def list_cases(
    archive: ArchiveOption, where: WhereOption = None, as_json: JsonOption = False
) -> None:
    """List an archive's slides with their diagnoses."""
    from napari_splice.archive import Archive

    opened = Archive.open(archive)
    cases = opened.cases(parse_where(where))
    note_grouped([f"Case {c.id} is damaged. Run `check` to repair it." for c in cases if c.damaged])
    if as_json:
        print_json({"encoder": opened.recipe.encoder, "slides": [case_json(c) for c in cases]})
        return
    columns = [name for name in opened.columns() if any(case.value(name) for case in cases)]
    rows = [[str(c.id), c.name, *(c.value(name) or "" for name in columns)] for c in cases]
    header = ["case", "slide", *columns]
    if len(cases) <= _ALIGNED_ROWS:
        print_table(header, rows)
    else:  # Aligning takes about a millisecond a row.
        typer.echo("\n".join(map("\t".join, [header, *rows])))
    note(f"Slides: {len(cases):,}. Encoder: {opened.recipe.encoder}.")


def remove(
    archive: ArchiveOption,
    slides: Annotated[
        list[str] | None, typer.Argument(metavar="[SLIDE]...", help="File names or paths.")
    ] = None,
    case: Annotated[
        list[int] | None,
        typer.Option(min=1, max=2**62, help="A case's number, as `list` shows it."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Erase slides from an archive. Their files are not touched."""
    from napari_splice.archive import Archive

    if not slides and not case:
        raise typer.BadParameter("Name the slides to remove, or give --case.")
    opened = Archive.open(archive)
    removed = opened.remove([named.id for named in opened.cases_named(slides or [])] + (case or []))
    if as_json:
        print_json(
            {
                "removed": list(map(case_json, removed)),
                "slides": list(map(case_json, opened.cases())),
            }
        )
    else:
        for one in removed:
            say(f"Removed {one.name} (case {one.id}).")


def relink(paths: PathsArgument, archive: ArchiveOption, as_json: JsonOption = False) -> None:
    """Find an archive's moved or renamed slides, by their content."""
    from napari_splice.archive import Archive

    opened = Archive.open(archive)
    with progress_bar() as progress:
        report = opened.relink(paths, progress)
    note_grouped([f"Still missing: {case.location}" for case in report.missing])
    if as_json:
        listed = {"relinked": report.relinked, "missing": report.missing, "slides": opened.cases()}
        print_json({key: list(map(case_json, cases)) for key, cases in listed.items()})
    else:
        say(f"{len(report.relinked):,} relinked, {len(report.missing):,} still missing.")


def parse_where(conditions: list[str] | None) -> dict[str, str]:
    where = {}
    for condition in conditions or []:
        column, _, value = condition.partition("=")
        if not column.strip() or not value.strip() or column in where:
            raise typer.BadParameter(
                f"{condition!r} is not COLUMN=VALUE, or repeats a column.", param_hint="--where"
            )
        where[column] = value
    return where


def _recipe_options(encoder: str | None, paper: bool, colour: _Colour | None) -> dict[str, Any]:
    from napari_splice.patching import PAPER_SETTINGS

    papers = {"encoder": "densenet121", "collage": PAPER_SETTINGS, "colour": "as scanned"}
    given = {"encoder": encoder, "colour": colour and colour.replace("-", " ")}
    return (papers if paper else {}) | {name: value for name, value in given.items() if value}


def _print_plan(plan: "IndexPlan", as_json: bool) -> None:
    note_grouped(plan.problems)
    lacking = {
        "diagnosis": plan.no_diagnosis,
        "patient": plan.no_patient,
        "calibration": plan.no_calibration,
    }
    if as_json:
        print_json(
            {
                "slides": plan.slides,
                "due": plan.due,
                **{f"no_{what}": list(map(str, paths)) for what, paths in lacking.items()},
                "failed": failures_json(plan.failed),
                "problems": plan.problems,
            }
        )
    else:
        for what, paths in lacking.items():
            for path in paths:
                say(f"No {what}: {path}")
        say(plan.summary)
    _exit_if_failed(plan.failed)


def _print_report(report: "IndexReport", verb: str, archive: Path, as_json: bool) -> None:
    note_changes(report, archive)
    if as_json:
        print_json(
            {
                "added": list(map(str, report.added)),
                "unchanged": list(map(str, report.unchanged)),
                "tiled": list(map(str, report.tiled)),
                "failed": failures_json(report.failed),
                **changes_json(report),
            }
        )
    else:
        added, unchanged, failed = len(report.added), len(report.unchanged), len(report.failed)
        counts = f"{added:,} {verb}, {unchanged:,} unchanged, {failed:,} failed."
        if report.tiled:
            counts += f" All the tissue of {counted(len(report.tiled), 'slide')} was indexed."
        say(counts + changes_summary(report))
    _exit_if_failed(report.failed)


def _exit_if_failed(failed: "list[Failure]") -> None:
    note_grouped(failed, "Error: ")
    if failed:
        raise typer.Exit(1)
