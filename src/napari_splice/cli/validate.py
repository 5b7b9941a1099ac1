"""`napari-splice validate`."""

from dataclasses import asdict
from typing import Annotated

import typer

from napari_splice.cli.evaluate import LabelOption
from napari_splice.cli.options import ArchiveOption, JsonOption, ModelOption
from napari_splice.cli.reconstruct import CodecChoice
from napari_splice.cli.terminal import (
    exit_if_failed,
    failures_json,
    print_json,
    print_table,
    progress_bar,
    say,
)


def validate(
    archive: ArchiveOption,
    label: LabelOption = "diagnosis",
    ratio: Annotated[
        list[float] | None,
        typer.Option(
            help="A ratio to test. May be repeated.", show_default="32 to 512, and compress's own"
        ),
    ] = None,
    compare: Annotated[
        list[CodecChoice] | None,
        typer.Option(help="A codec to test beside the VAE.", show_default="jpeg2000 and avif"),
    ] = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Test on an archive's slides whether their diagnoses survive compression."""
    from napari_splice.archive import Archive
    from napari_splice.evaluation import survival
    from napari_splice.evaluation.survival.validation import USUALLY_COMPARED, USUALLY_TESTED

    peers = [name.value for name in compare] if compare else USUALLY_COMPARED
    ratios = ratio or USUALLY_TESTED
    with Archive.open(archive) as cases, progress_bar() as progress:
        result = survival.validate(
            cases, label, ratios=ratios, peers=peers, model=model, progress=progress
        )
    if as_json:
        trials = [asdict(trial) for trial in result.trials]
        for trial in trials:
            codec, asked = trial.pop("treatment")
            trial.update(codec=codec or "original", ratio=asked)
        facts = {"label": result.column, "slides": result.slides, "model": result.model}
        failed = failures_json(result.failed)
        print_json(facts | {"trials": trials, "notes": result.notes, "failed": failed})
    else:
        print_table(*result.table())
        say("\n".join(["", *result.notes]))
    survival.remember(result, f"{archive.name}, {result.column}")
    exit_if_failed(result.failed)
