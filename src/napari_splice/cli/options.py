"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_splice.cli.terminal import note
from napari_splice.location import Place

if TYPE_CHECKING:
    from napari_splice.slide import Box, Slide

SlideArgument = Annotated[
    str, typer.Argument(metavar="SLIDE", help="A slide or an image: a path or a URL.")
]
ArchiveOption = Annotated[Path, typer.Option("--archive", help="The archive file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")]
MppOption = Annotated[
    float | None, typer.Option("--mpp", help="µm per pixel, in place of the file's own value.")
]
BatchMppOption = Annotated[
    float | None, typer.Option("--mpp", help="µm per pixel for slides that state no plausible one.")
]
PathsArgument = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Slides or folders: paths or URLs.")
]
WorkersOption = Annotated[int, typer.Option(min=1, help="Processes to use on this machine.")]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A dask scheduler whose workers can read the slides."),
]
ModelOption = Annotated[
    str | None, typer.Option(help="A trained model's name or file, in place of the shipped.")
]
RegionOption = Annotated[
    str | None, typer.Option("--region", metavar="X,Y,W,H", help="A box in level-0 pixels.")
]


def parse_region(text: str | None) -> "Box | None":
    from napari_splice.slide import Box

    if text is None:
        return None
    try:
        return Box(*map(int, text.split(",")))
    except (TypeError, ValueError):
        raise typer.BadParameter(
            f"{text!r} is not four whole numbers, X,Y,W,H.", param_hint="--region"
        ) from None


def open_one_slide(path: Place, mpp: float | None) -> "Slide":
    """Open the slide of a one-slide command, saying so if `--mpp` overrides the file."""
    from napari_splice.slide import open_slide

    slide = open_slide(path, mpp=mpp)
    stated = slide.calibration.stated
    if mpp is not None and stated is not None and stated != mpp:
        note(f"Using {mpp:g} µm/px in place of the {stated:.4g} that {slide.name} states.")
    return slide
