"""The `collage` and `export` commands."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_splice.cli.options import (
    JsonOption,
    MppOption,
    OverwriteOption,
    SlideArgument,
    open_one_slide,
)
from napari_splice.cli.terminal import note, print_json, print_table, progress_bar, say

if TYPE_CHECKING:
    from napari_splice.patching import Collage, CollageSettings, Corrections
    from napari_splice.progress import Progress
    from napari_splice.slide import Slide


class MethodChoice(StrEnum):
    splice = "splice"
    mosaic = "mosaic"
    lattice = "lattice"


class DescriptorChoice(StrEnum):
    tissue = "tissue"
    histogram = "histogram"
    moments = "moments"


class OrderChoice(StrEnum):
    typical = "typical"
    rows = "rows"


_FORMATS = ".geojson for QuPath, .h5 for CLAM and TRIDENT, .csv, a .png picture, or a folder"
MethodOption = Annotated[
    MethodChoice | None,
    typer.Option(help="SPLICE, Yottixel's mosaic, or every field.", show_default="splice"),
]
PercentileOption = Annotated[
    float | None,
    typer.Option(
        help="How much each SPLICE pass excludes; less gives more patches.", show_default="30"
    ),
]
WithinOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Keep to the areas in a QuPath GeoJSON file.")
]


def collage(
    slide: SlideArgument,
    method: MethodOption = None,
    percentile: PercentileOption = None,
    fraction: Annotated[
        float | None,
        typer.Option(help="The part of each colour that the mosaic keeps.", show_default="0.05"),
    ] = None,
    descriptor: Annotated[
        DescriptorChoice | None,
        typer.Option(
            help="The colour of the tissue alone; or of the whole field, as in the paper "
            "(histogram) or its authors' code (moments).",
            show_default="tissue",
        ),
    ] = None,
    order: Annotated[
        OrderChoice | None,
        typer.Option(
            help="Start each pass from a well-filled, typical field, or by rows as in the paper.",
            show_default="typical",
        ),
    ] = None,
    within: WithinOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"Save as {_FORMATS} of patch images.")
    ] = None,
    overwrite: OverwriteOption = False,
    mpp: MppOption = None,
    as_json: JsonOption = False,
) -> None:
    """Choose the few patches that stand for a slide."""
    settings = _settings(
        method=method,
        percentile=percentile,
        mosaic_fraction=fraction,
        descriptor=descriptor,
        order=order,
    )
    with open_one_slide(slide, mpp) as opened, progress_bar() as progress:
        if out:
            from napari_splice.export import check_collage_output, write_collage

            check_collage_output(out, opened, overwrite)
        chosen = _choose(opened, settings, within, progress)
        if out:
            write_collage(out, opened, chosen, overwrite=overwrite, progress=progress)
    patches = list(enumerate(zip(chosen.boxes, chosen.shares.tolist(), strict=True), 1))
    size, fields = chosen.lattice.size, len(chosen.lattice.boxes)
    if as_json:
        listed = [
            {"patch": number, **box._asdict(), "size": size, "share": share}
            for number, (box, share) in patches
        ]
        print_json({"slide": opened.name, "mpp": opened.mpp, "fields": fields, "patches": listed})
    else:
        rows = ([number, *box, f"{share:.1%}"] for number, (box, share) in patches)
        print_table(["patch", "x", "y", "width", "height", "share"], rows)
        note(f"Chose {len(patches):,} of {fields:,} fields.")
    if out:
        note(f"Saved {out}")


def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help=f"Save as {_FORMATS}.")],
    slide: Annotated[
        str | None, typer.Argument(metavar="[SLIDE]", help="Without one, the whole archive.")
    ] = None,
    archive: Annotated[
        Path | None, typer.Option(help="Follow this archive's encoder and collage settings.")
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="The encoder, if there is no archive.")
    ] = None,
    method: MethodOption = None,
    percentile: PercentileOption = None,
    within: WithinOption = None,
    trident: Annotated[
        bool, typer.Option("--trident", help="Save the tiles in a folder, as TRIDENT expects them.")
    ] = False,
    overwrite: OverwriteOption = False,
    mpp: MppOption = None,
    as_json: JsonOption = False,
) -> None:
    """Save a slide's collage with its features and barcodes, or those of a whole archive.

    An archive goes to one .csv file, or to a folder with an .h5 file for each slide.
    """
    from napari_splice.archive import Archive
    from napari_splice.embedding import DEFAULT_ENCODER, embed_collage, make_recipe
    from napari_splice.export import (
        check_collage_output,
        holds_features,
        write_archive,
        write_collage,
        write_for_trident,
    )

    if archive and (encoder or method or percentile is not None):
        raise typer.BadParameter("An archive sets --encoder, --method and --percentile itself.")
    if slide is None:
        if archive is None or within or mpp is not None:
            raise typer.BadParameter("Name a slide, or only an --archive to export all of it.")
        with Archive.open(archive) as cases, progress_bar() as progress:
            write_archive(out, cases, trident=trident, overwrite=overwrite, progress=progress)
            _report(out, as_json, slides=len(cases))
        return

    with open_one_slide(slide, mpp) as opened, progress_bar() as progress:
        recipe = corrections = None
        if archive:
            with Archive.open(archive) as cases:
                recipe, opened.calibration = cases.recipe, cases.calibration_of(opened)
                corrections = cases.corrections_of(opened)
        settings = recipe.collage if recipe else _settings(method=method, percentile=percentile)
        if trident:
            chosen = _choose(opened, settings, within, progress, corrections)
            write_for_trident(out, opened, chosen, overwrite=overwrite)
        else:
            check_collage_output(out, opened, overwrite)
            chosen, patches = _choose(opened, settings, within, progress, corrections), []
            if holds_features(out):
                recipe = recipe or make_recipe(encoder or DEFAULT_ENCODER, settings, progress)
                patches = list(embed_collage(opened, chosen, recipe, progress))
            write_collage(
                out, opened, chosen, patches, recipe, overwrite=overwrite, progress=progress
            )
    _report(out, as_json, slides=1)


def _settings(**options: str | float | None) -> "CollageSettings":
    from napari_splice.patching import CollageSettings

    given: dict[str, Any] = {
        name: option.value if isinstance(option, StrEnum) else option
        for name, option in options.items()
        if option is not None
    }
    return CollageSettings(**given)


def _choose(
    slide: "Slide",
    settings: "CollageSettings",
    within: Path | None,
    progress: "Progress",
    corrections: "Corrections | None" = None,
) -> "Collage":
    from napari_splice.patching import select, survey

    region = None
    if within:
        from napari_splice.export import read_annotation

        region = read_annotation(within, slide)
    found = survey(slide, settings, progress, within=region, corrections=corrections)
    if found.tissue.region and not within:
        note(f"Keeping to the region that was drawn on {slide.name} in the window.")
    return select(found.lattice, settings)


def _report(out: Path, as_json: bool, slides: int) -> None:
    if as_json:
        print_json({"out": str(out), "slides": slides})
    else:
        say(f"Saved {out}")
