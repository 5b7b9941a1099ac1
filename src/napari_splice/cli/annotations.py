"""`annotations`: a slide's annotations with their measurements, and files of them in and out."""

from pathlib import Path
from typing import Annotated

import typer

from napari_splice.cli.options import (
    JsonOption,
    MppOption,
    OverwriteOption,
    SlideArgument,
    open_one_slide,
)
from napari_splice.cli.terminal import note, print_json, print_table
from napari_splice.words import counted

AddOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="First add QuPath's GeoJSON, or ImageScope's or ASAP's XML."),
]
AnySlideOption = Annotated[
    bool, typer.Option("--any-slide", help="Add a file even if it was drawn on another slide.")
]
OutOption = Annotated[
    Path | None, typer.Option(help="Write a .geojson for QuPath, or a .csv of the measurements.")
]


def annotations(
    path: SlideArgument,
    add: AddOption = None,
    out: OutOption = None,
    any_slide: AnySlideOption = False,
    mpp: MppOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """List and measure the annotations that the window shows on a slide; import or export them."""
    from napari_splice.annotation import (
        OtherSlideError,
        SavedAnnotations,
        measure,
        read_annotations,
    )
    from napari_splice.export.annotations import export_annotations, measurement_record

    with open_one_slide(path, mpp) as slide:
        saved = SavedAnnotations(slide)
        try:
            read = [read_annotations(file, slide, any_slide=any_slide) for file in add or ()]
        except OtherSlideError as error:
            raise OtherSlideError(f"{error} To add it all the same, give --any-slide.") from error
        saved.change(put=[each for found in read for each in found])
        if out is not None:
            export_annotations(out, slide, saved, overwrite=overwrite)
            note(f"Wrote {counted(len(saved), 'annotation')} to {out}.")
        if as_json:
            records = [measurement_record(each, slide.mpp) for each in saved]
            print_json({"slide": slide.name, "mpp": slide.mpp, "annotations": records})
        elif not saved:
            note(f"{slide.name} has no annotations.")
        elif out is None:
            rows = (
                (each.kind, each.name, each.classification, measure(each, slide.mpp).in_full())
                for each in saved
            )
            print_table(("Kind", "Name", "Class", "Size"), rows)
