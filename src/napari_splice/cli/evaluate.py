"""The `evaluate` and `compare` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_splice.cli.options import ArchiveOption, JsonOption, OverwriteOption
from napari_splice.cli.search import IdentifyOption, RankingChoice, RankingOption, ReportOption
from napari_splice.cli.terminal import (
    exit_if_failed,
    failures_json,
    print_json,
    print_table,
    progress_bar,
    say,
)

if TYPE_CHECKING:
    from napari_splice.archive import Archive
    from napari_splice.evaluation import Evaluation, Trial

LabelOption = Annotated[
    str, typer.Option(metavar="COLUMN", help="The column of the case table to score.")
]


def evaluate(
    archive: ArchiveOption,
    label: LabelOption = "diagnosis",
    ranking: RankingOption = RankingChoice.refined,
    report: ReportOption = None,
    identify: IdentifyOption = False,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Measure how often the vote is right on an archive's own cases, each patient left out."""
    from napari_splice import evaluation as core

    opened = _open(archive, report, overwrite)
    with progress_bar() as progress:
        evaluation = core.evaluate(opened, label, ranking.value, progress)
    if report:
        core.write_report(report, opened, evaluation, overwrite=overwrite, identify=identify)
    if as_json:
        print_json(_evaluation_json(evaluation))
        return
    for table in (core.scores_table(evaluation), core.labels_table(evaluation)):
        print_table(*table)
        say("")
    for line in (evaluation.summary, *evaluation.notes):
        say(line)


def compare(
    archive: ArchiveOption,
    label: LabelOption = "diagnosis",
    lattice: Annotated[
        bool, typer.Option(help="Also embed every field, which may take an hour a slide.")
    ] = True,
    report: ReportOption = None,
    identify: IdentifyOption = False,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Compare SPLICE, the mosaic and the whole lattice on an archive's slides."""
    from napari_splice import evaluation as core

    opened = _open(archive, report, overwrite)
    with progress_bar() as progress:
        comparison = core.compare(opened, label, lattice=lattice, progress=progress)
        if report:
            evaluation = core.evaluate(opened, label, progress=progress)
            core.write_report(
                report, opened, evaluation, comparison, overwrite=overwrite, identify=identify
            )
    notes = comparison.trials[0].evaluation.notes
    if as_json:
        failed = failures_json(comparison.failed)
        methods = list(map(_trial_json, comparison.trials))
        print_json({"methods": methods, "failed": failed, "notes": notes})
    else:
        for table in (core.comparison_table(comparison), core.costs_table(comparison)):
            print_table(*table)
            say("")
        say("\n".join(notes))
    exit_if_failed(comparison.failed)


def _open(archive: Path, report: Path | None, overwrite: bool) -> "Archive":
    from napari_splice.archive import Archive
    from napari_splice.evaluation import check_report_path

    if report:
        check_report_path(report, overwrite)
    return Archive.open(archive)


def _scores_json(evaluation: "Evaluation") -> dict[str, object]:
    names = [label.name for label in evaluation.labels]
    return {
        rule: scores.metrics._asdict()
        | {
            "intervals": dict(
                zip(scores.low._fields, zip(scores.low, scores.high, strict=True), strict=True)
            ),
            "no_vote": scores.no_vote,
            "by_label": {
                name: one._asdict() for name, one in zip(names, scores.by_label, strict=True)
            },
            "confusion": evaluation.confusion(rule).tolist(),
        }
        for rule, scores in evaluation.scores.items()
    }


def _evaluation_json(evaluation: "Evaluation") -> dict[str, object]:
    return _scores_json(evaluation) | {
        "label": evaluation.column,
        "ranking": evaluation.ranking,
        "rule": evaluation.rule,
        "right_when_given": evaluation.right_when_given,
        "slides": len(evaluation.outcomes),
        "labels": [label._asdict() | {"findable": label.findable} for label in evaluation.labels],
        "baseline": evaluation.baseline._asdict(),
        "same_lab": evaluation.same_lab and evaluation.same_lab._asdict(),
        "summary": evaluation.summary,
        "notes": evaluation.notes,
    }


def _trial_json(trial: "Trial") -> dict[str, object]:
    return {
        "method": trial.method.title,
        "patches": trial.patches,
        "patches_deviation": trial.patches_deviation,
        "bytes": {"barcodes": trial.barcode_bytes, "vectors": trial.vector_bytes},
        "seconds": {
            "selecting": trial.selecting,
            "embedding": trial.embedding,
            "searching": trial.searching,
        },
    } | _scores_json(trial.evaluation)
