"""The `compress` and `decompress` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_splice.cli.options import (
    JsonOption,
    ModelOption,
    MppOption,
    PathsArgument,
    SchedulerOption,
    WorkersOption,
    open_one_slide,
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
from napari_splice.location import as_location
from napari_splice.words import counted, in_bytes

if TYPE_CHECKING:
    from napari_splice.compression import Compressed


def compress(
    paths: PathsArgument,
    out: Annotated[
        Path, typer.Option(metavar="FILE.vaez", help="The compressed slide; for several, a folder.")
    ],
    ratio: Annotated[
        float | None, typer.Option(help="Raw over written bytes on tissue, in place of a fidelity.")
    ] = None,
    fidelity: Annotated[
        float | None,
        typer.Option(metavar="DB", help="The PSNR that tissue keeps: 24 to 36.", show_default="30"),
    ] = None,
    smallest: Annotated[
        bool, typer.Option("--smallest", help="Leave out the levels that only speed browsing.")
    ] = False,
    model: ModelOption = None,
    mpp: Annotated[
        float | None,
        typer.Option(help="µm per pixel of one slide; of several, for those that state none."),
    ] = None,
    workers: WorkersOption = 1,
    scheduler: SchedulerOption = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier compression of the same slide.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Compress whole slides with the VAE. Detail is lost; the slides themselves are not touched."""
    from napari_splice import compression
    from napari_splice.cluster import Workers

    aim: dict[str, Any] = {"ratio": ratio, "fidelity": fidelity, "smallest": smallest}
    pool = Workers(workers, scheduler)
    # For one file, a name with any suffix is a file too, if a wrong one.
    names_file = out.suffix.lower() == ".vaez" if as_location(paths[0]).is_dir() else out.suffix
    if len(paths) == 1 and names_file and not out.is_dir():
        if pool.distributed:
            raise typer.BadParameter("Workers are for folders: one slide uses every core already.")
        with open_one_slide(paths[0], mpp) as slide, progress_bar() as progress:
            written = compression.compress(
                slide, out, **aim, model=model, overwrite=overwrite, progress=progress
            )
        _print_one(written, as_json)
        return
    with progress_bar() as progress:
        report = compression.compress_slides(
            paths,
            out,
            **aim,
            model=model,
            mpp=mpp,
            overwrite=overwrite,
            workers=pool,
            progress=progress,
        )
    for written in report.written:
        for remark in written.remarks:
            note(remark)
    if as_json:
        print_json(
            {
                "written": list(map(_json, report.written)),
                "unchanged": list(map(str, report.unchanged)),
                "failed": failures_json(report.failed),
            }
        )
    else:
        for written in report.written:
            say(written.summary)
        if len(report.written) > 1 and all(written.source_size for written in report.written):
            after = sum(written.size for written in report.written)
            before = sum(written.source_size or 0 for written in report.written)
            say(f"Together they take {in_bytes(after)}, and their originals {in_bytes(before)}.")
        counts = len(report.written), len(report.unchanged), len(report.failed)
        say("{:,} written, {:,} unchanged, {:,} failed.".format(*counts))
    exit_if_failed(report.failed)


def decompress(
    path: Annotated[
        str, typer.Argument(metavar="FILE.vaez", help="A compressed slide: a path or a URL.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.ome.tif", help="A new file.")],
    jpeg: Annotated[
        int | None,
        typer.Option(metavar="QUALITY", help="Write JPEG tiles: far smaller, but lossy once more."),
    ] = None,
    mpp: MppOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a compressed slide as a pyramidal OME-TIFF, for other programs."""
    from napari_splice import export

    open_one_slide(path, mpp).close()  # Says so if --mpp overrides the file.
    with progress_bar() as progress:
        written = export.decompress(path, out, mpp=mpp, jpeg=jpeg, progress=progress)
    if as_json:
        damaged = [box._asdict() for box in written.damaged]
        print_json({"out": str(out), "bytes": written.size, "damaged": damaged})
    else:
        say(f"Saved {out} ({in_bytes(written.size)}).")
    if written.damaged:
        tiles = counted(len(written.damaged), "tile")
        name = as_location(path).name
        note(f"Error: {tiles} of {name} could not be read: grey stripes in {out.name}.")
        raise typer.Exit(1)


def _print_one(written: "Compressed", as_json: bool) -> None:
    for remark in written.remarks:
        note(remark)
    if as_json:
        print_json(_json(written))
        return
    say(f"{written.summary}\n\nThe worst tiles:")
    rows = ([*tile.box, f"{tile.psnr:.1f} dB"] for tile in written.worst)
    print_table(["x", "y", "width", "height", "PSNR"], rows)


def _json(written: "Compressed") -> dict[str, object]:
    return {
        "out": str(written.path),
        "bytes": written.size,
        "ratio": written.ratio,
        "tissue_ratio": written.tissue_ratio,
        "source_bytes": written.source_size,
        "psnr": written.psnr,
        "worst": [tile.box._asdict() | {"psnr": tile.psnr} for tile in written.worst],
        "damaged": [box._asdict() for box in written.damaged],
        "remarks": written.remarks,
    }
