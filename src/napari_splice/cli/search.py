"""The `search` command."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_splice.cli.archive import WhereOption, parse_where
from napari_splice.cli.labels import case_json
from napari_splice.cli.options import (
    ArchiveOption,
    JsonOption,
    MppOption,
    OverwriteOption,
    RegionOption,
    SlideArgument,
    open_one_slide,
    parse_region,
)
from napari_splice.cli.terminal import note, print_json, print_table, progress_bar, say

if TYPE_CHECKING:
    from napari_splice.archive import Example, Match, SearchResult
    from napari_splice.slide import Slide


_EXAMPLE = re.compile(
    r"(?P<whole>\d{1,15})|((?P<case>\d{1,15}):)?(?P<box>-?\d{1,9}(,-?\d{1,9}){3})", re.ASCII
)


class RankingChoice(StrEnum):
    refined = "refined"
    barcode = "barcode"


RankingOption = Annotated[
    RankingChoice, typer.Option(help="barcode is the paper's ranking; refined is more accurate.")
]


ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Also write a self-contained report.")
]
IdentifyOption = Annotated[
    bool,
    typer.Option("--identify", help="Show other patients' numbers and file names in the report."),
]


def _examples_option(which: str) -> Any:
    return typer.Option(
        metavar="EXAMPLE",
        help=f"{which}: X,Y,W,H or FILE.geojson on this slide, or a match's `example`, such as "
        "7:X,Y,W,H for a box of case 7, or 7 for all of it. May be repeated.",
    )


def search(
    slide: SlideArgument,
    archive: ArchiveOption,
    region: RegionOption = None,
    within: Annotated[
        Path | None,
        typer.Option(metavar="FILE.geojson", help="Search with the areas of a QuPath annotation."),
    ] = None,
    like: Annotated[list[str] | None, _examples_option("More like this")] = None,
    unlike: Annotated[list[str] | None, _examples_option("Not like this")] = None,
    patient: Annotated[
        str | None, typer.Option(metavar="ID", help="Leave out this patient's slides.")
    ] = None,
    where: WhereOption = None,
    top: Annotated[int, typer.Option(min=1, help="How many matches to show.")] = 10,
    one_a_patient: Annotated[
        bool, typer.Option("--one-a-patient", help="Show only each patient's best slide.")
    ] = False,
    ranking: RankingOption = RankingChoice.refined,
    label: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column of the case table to vote on.")
    ] = "diagnosis",
    mpp: MppOption = None,
    report: ReportOption = None,
    identify: IdentifyOption = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Also write the matches as a table.")
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the cases most like a slide or a region of it, with their differential and vote."""
    from napari_splice import evaluation, export
    from napari_splice.archive import Archive
    from napari_splice.slide.outputs import refuse_output

    box, conditions = parse_region(region), parse_where(where)
    if box and within:
        raise typer.BadParameter("Give either --region or --within, not both.")
    if report:
        evaluation.check_report_path(report, overwrite)
    if out:
        if out.suffix.lower() != ".csv":
            raise typer.BadParameter("Matches are written as .csv.", param_hint="--out")
        refuse_output(out, overwrite)
    opened = Archive.open(archive)
    with open_one_slide(slide, mpp) as query, progress_bar() as progress:
        result = opened.search(
            query,
            region=export.read_annotation(within, query) if within else box,
            like=[_parse_example(text, query, "--like") for text in like or []],
            unlike=[_parse_example(text, query, "--unlike") for text in unlike or []],
            one_a_patient=one_a_patient,
            patient=patient,
            where=conditions,
            top=top,
            ranking=ranking.value,
            column=label,
            progress=progress,
        )
    if report:
        evaluation.write_search_report(
            report, opened, query.name, result, overwrite=overwrite, identify=identify
        )
    if out:
        export.write_matches(out, result, overwrite=overwrite)
    if as_json:
        print_json(_result_json(result))
    else:
        _print_result(result)


def _parse_example(text: str, slide: "Slide", option: str) -> "Example":
    from napari_splice import export
    from napari_splice.archive import Example
    from napari_splice.slide import Box

    if parts := _EXAMPLE.fullmatch(text.replace(" ", "")):
        case, box = parts["case"] or parts["whole"], parts["box"]
        return Example(Box(*map(int, box.split(","))) if box else None, int(case) if case else None)
    if not Path(text).suffix:
        raise typer.BadParameter(
            f"{text!r} is not X,Y,W,H, CASE:X,Y,W,H, a case's number or a file.", param_hint=option
        )
    return Example(export.read_annotation(Path(text), slide))


def _example_text(match: "Match") -> str:
    """The match as `--like` and `--unlike` take it."""
    box = match.example and match.example.region
    return f"{match.case.id}:{','.join(map(str, box))}" if box else str(match.case.id)


def _result_json(result: "SearchResult") -> dict[str, object]:
    return {
        "matches": list(map(_match_json, result.matches)),
        "vote": result.vote,
        "label": result.column,
        "differential": [candidate._asdict() for candidate in result.differential],
        "record": result.record and result.record._asdict(),
        "verdict": result.verdict,
        "voters": [case_json(m.case) | {"distance": m.distance} for m in result.voters],
        "patient": result.patient,
        "scale_um": result.scale_um,
        "notes": result.notes,
    }


def _match_json(match: "Match") -> dict[str, object]:
    pairs = [
        {"query": p.query_box._asdict(), "match": p.match_box._asdict(), "distance": p.distance}
        for p in match.pairs
    ]
    return case_json(match.case) | {
        "distance": match.distance,
        "closeness": match.closeness,
        "far": match.far,
        "votes": match.votes,
        "example": _example_text(match),
        "pairs": pairs,
    }


def _print_result(result: "SearchResult") -> None:
    matches = result.matches + result.further_voters
    known = [
        c
        for c in dict.fromkeys((result.column, "patient", "site", "lab"))
        if c != "diagnosis" and any(m.case.value(c) for m in matches)
    ]
    print_table(
        ["slide", "diagnosis", *known, "distance", "closeness", "votes", "example"],
        (
            [
                match.case.name,
                match.case.diagnosis,
                *map(match.case.value, known),
                f"{match.distance:.4g}",
                match.closeness,
                "yes" if match.votes else "",
                _example_text(match),
            ]
            for match in matches
        ),
    )
    if result.differential:
        say("")
        print_table(
            ["differential", "weight", "close patients", "in the archive"],
            (
                [value, f"{share:.0%}", str(patients or "none"), f"{in_archive:,}"]
                for value, share, patients, in_archive in result.differential
            ),
        )
        say("")
    say(result.verdict)
    for remark in result.notes:
        note(remark)
