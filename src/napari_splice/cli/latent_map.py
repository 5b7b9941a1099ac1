"""`napari-splice map`."""

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from napari_splice.cli.options import (
    JsonOption,
    ModelOption,
    MppOption,
    OverwriteOption,
    open_one_slide,
)
from napari_splice.cli.terminal import exit_if_failed, failures_json, print_json, progress_bar, say


class FeatureChoice(StrEnum):
    vae = "vae"
    encoder = "encoder"


def draw_map(
    out: Annotated[
        list[Path], typer.Option(metavar="FILE", help="A .png picture or a .csv table, or both.")
    ],
    slide: Annotated[
        str | None, typer.Argument(metavar="[SLIDE]", help="Without one, the archive alone.")
    ] = None,
    archive: Annotated[Path | None, typer.Option(help="Also map this archive's collages.")] = None,
    features: Annotated[
        FeatureChoice, typer.Option(help="The VAE's latents, or the vectors that a search uses.")
    ] = FeatureChoice.vae,
    colour: Annotated[
        str | None,
        typer.Option(
            "--colour",
            "--color",
            metavar="COLUMN",
            help="slide, or a column of the case table.",
            show_default="diagnosis, if known",
        ),
    ] = None,
    points: Annotated[int, typer.Option(help="The most patches to map.")] = 2000,
    seed: Annotated[int, typer.Option(help="Decides the patches and the layout.")] = 0,
    model: ModelOption = None,
    mpp: MppOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Lay out patches of a slide, an archive or both with UMAP, so that like lie together."""
    from napari_splice.archive import Archive
    from napari_splice.evaluation.latent_map import SLIDE, latent_map
    from napari_splice.export.maps import check_map_output, write_map

    for path in out:
        check_map_output(path, overwrite)
    with ExitStack() as stack:
        cases = stack.enter_context(Archive.open(archive)) if archive else None
        if colour is not None and colour.strip().lower() == SLIDE:
            colour = SLIDE
        elif colour is not None:
            if cases is None:
                raise typer.BadParameter("Columns come from an --archive.", param_hint="--colour")
            colour = cases.column(colour)
        found = latent_map(
            stack.enter_context(open_one_slide(slide, mpp)) if slide else None,
            cases,
            features=features.value,
            model=model,
            points=points,
            seed=seed,
            progress=stack.enter_context(progress_bar()),
        )
    colour = colour or found.columns[0]
    for path in dict.fromkeys(out):
        write_map(path, found, colour, overwrite=overwrite)
    separation = found.separation(colour)
    if as_json:
        counts = {"points": len(found.places), "slides": len(found.sources), "colour": colour}
        accuracy = {"separation": separation and separation._asdict()}
        print_json(counts | accuracy | {"failed": failures_json(found.failed)})
    else:
        say(f"Mapped {len(found.places):,} patches, by {colour}. {separation or ''}".strip())
    exit_if_failed(found.failed)
