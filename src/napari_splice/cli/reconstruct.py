"""`napari-splice reconstruct`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_splice.cli.options import (
    JsonOption,
    ModelOption,
    MppOption,
    OverwriteOption,
    RegionOption,
    SlideArgument,
    open_one_slide,
    parse_region,
)
from napari_splice.cli.terminal import note, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from napari_splice.compression import Reconstruction


class CodecChoice(StrEnum):
    JPEG2000 = "jpeg2000"
    AVIF = "avif"
    JPEG = "jpeg"


def reconstruct(
    path: SlideArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.png", help="Where the reconstruction goes.")],
    region: RegionOption = None,
    ratio: Annotated[
        float | None, typer.Option(help="Raw bytes over bytes written: 32 to 512; 64 by default.")
    ] = None,
    fidelity: Annotated[
        float | None,
        typer.Option(metavar="DB", help="The PSNR to keep, in place of a ratio."),
    ] = None,
    model: ModelOption = None,
    compare: Annotated[
        list[CodecChoice] | None, typer.Option(help="Also measure this codec at the same bytes.")
    ] = None,
    mpp: MppOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Compress a region with the VAE, and save what is left of it."""
    from PIL import Image

    from napari_splice import compression
    from napari_splice.slide.outputs import refuse_png, write_png

    box = parse_region(region)
    with open_one_slide(path, mpp) as slide, progress_bar() as progress:
        refuse_png(out, overwrite, slide)
        ours = compression.reconstruct(
            slide, box, ratio=ratio, fidelity=fidelity, model=model, progress=progress
        )
        compared = {
            name.value: compression.at_same_bytes(ours, name, progress) for name in compare or ()
        }
        write_png(out, Image.fromarray(ours.pixels), overwrite, slide)
    if slide.lossy:
        note(f"{slide.name} is a lossy copy, so these figures are not against the scan.")
    if ours.box != (box or slide.bounds):
        note(f"Took the region {','.join(map(str, ours.box))} of {slide.name}.")
    if as_json:
        others = {name: _figures(result) for name, result in compared.items()}
        print_json({**_figures(ours), "region": ours.box._asdict(), "compared": others})
        return
    results = {"VAE": ours} | {
        compression.STANDARD_CODECS[name].title: r for name, r in compared.items()
    }
    print_table(
        ("Codec", *compression.FIGURES), [(name, *r.figures()) for name, r in results.items()]
    )


def _figures(result: "Reconstruction") -> dict[str, float]:
    return {"bytes": result.size, "ratio": result.ratio, "psnr": result.psnr, "ssim": result.ssim}
