"""The commands that build and keep an archive."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_splice.cli.options import (
    ArchiveOption,
    BatchMppOption,
    JsonOption,
    PathsArgument,
    SchedulerOption,
    WorkersOption,
)
from napari_splice.cli.terminal import (
    exit_if_failed,
    failures_json,
    note,
    print_json,
    print_table,
    progress_bar,
    say,
)

if TYPE_CHECKING:
    from napari_splice.archive import Case, IndexReport

WhereOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=VALUE", help="Only cases with this value. May be repeated."),
]
_ENCODERS = "Such as dino-s16 (the default), densenet121, phikon or vae."
_PROBLEMS_SHOWN = 50
_ALIGNED_ROWS = 1000


def index(
    paths: PathsArgument,
    archive: ArchiveOption,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="A case table (CSV, TSV or Excel) for these slides."),
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"A new archive's encoder. {_ENCODERS}")
    ] = None,
    mpp: BatchMppOption = None,
    workers: WorkersOption = 1,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add slides to an archive, which is made if need be. A rerun does only what is new."""
    from napari_splice.archive import index_slides
    from napari_splice.cluster import Workers

    with progress_bar() as progress:
        report = index_slides(
            paths,
            archive,
            encoder=encoder,
            labels=labels,
            mpp=mpp,
            workers=Workers(workers, scheduler),
            progress=progress,
        )
    _print_report(report, "added", as_json)


def reembed(
    archive: ArchiveOption,
    encoder: Annotated[str, typer.Option(metavar="NAME", help=f"The new encoder. {_ENCODERS}")],
    workers: WorkersOption = 1,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Move an archive to another encoder, keeping its labels. It can be searched meanwhile."""
    from napari_splice.archive import Archive

    # Not `Archive.open`, which refuses damaged weights: this command is their cure.
    with progress_bar() as progress:
        report = Archive(archive).reembed(encoder, progress, workers=workers, scheduler=scheduler)
    _print_report(report, "re-embedded", as_json)


def list_cases(
    archive: ArchiveOption, where: WhereOption = None, as_json: JsonOption = False
) -> None:
    """List an archive's slides with their diagnoses."""
    from napari_splice.archive import Archive

    opened = Archive.open(archive)
    cases = opened.cases(parse_where(where))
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


def label(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV, TSV or Excel file.")],
    archive: ArchiveOption,
    as_json: JsonOption = False,
) -> None:
    """Import a case table: slide, diagnosis and, if known, patient, site, lab, mpp and more."""
    from napari_splice.archive import Archive

    opened = Archive.open(archive)
    report = opened.label(table)
    _note_problems(report.problems)
    if as_json:
        slides = [case_json(case) for case in opened.cases()]
        print_json({"labelled": report.labelled, "problems": report.problems, "slides": slides})
    else:
        say(f"Labelled {report.labelled:,} of {len(opened):,} slides.")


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
    _note_problems([f"Still missing: {case.location}" for case in report.missing])
    if as_json:
        listed = {"relinked": report.relinked, "missing": report.missing, "slides": opened.cases()}
        print_json({key: list(map(case_json, cases)) for key, cases in listed.items()})
    else:
        say(f"{len(report.relinked):,} relinked, {len(report.missing):,} still missing.")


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


def _note_problems(problems: list[str]) -> None:
    for problem in problems[:_PROBLEMS_SHOWN]:
        note(problem)
    if len(problems) > _PROBLEMS_SHOWN:
        note(f"… and {len(problems) - _PROBLEMS_SHOWN:,} more, which --json lists.")


def _print_report(report: "IndexReport", verb: str, as_json: bool) -> None:
    _note_problems(report.problems)
    if as_json:
        print_json(
            {
                "added": list(map(str, report.added)),
                "unchanged": list(map(str, report.unchanged)),
                "failed": failures_json(report.failed),
                "problems": report.problems,
            }
        )
    else:
        added, unchanged, failed = len(report.added), len(report.unchanged), len(report.failed)
        say(f"{added:,} {verb}, {unchanged:,} unchanged, {failed:,} failed.")
    exit_if_failed(report.failed)
