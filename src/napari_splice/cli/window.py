"""The commands that open napari: `view` and `demo`."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from napari_splice.cli import search
from napari_splice.cli.options import JsonOption, MppOption, open_one_slide
from napari_splice.cli.terminal import note, progress_bar
from napari_splice.errors import SpliceError
from napari_splice.extras import require_extra
from napari_splice.location import Location


def view(
    slide: Annotated[
        str | None, typer.Argument(help="A slide, an image or a folder of them: a path or a URL.")
    ] = None,
    archive: Annotated[Path | None, typer.Option(help="The archive to search.")] = None,
    mpp: MppOption = None,
) -> None:
    """Open napari with the SPLICE dock, and a slide if one is named."""
    from napari_splice.archive import Archive
    from napari_splice.slide.finding import find_slides

    # Bad files are refused here, before a window takes seconds to appear.
    opened = open_one_slide(next(iter(find_slides([slide])), slide), mpp) if slide else None
    if archive is not None:
        Archive.open(archive).close()
    _require_qt()
    if not _has_display():
        raise SpliceError("There is no display to open a window on.")
    from napari_splice.gui import launch

    launch.open_window(opened, archive)
    launch.run()


def demo(
    real: Annotated[
        bool, typer.Option("--real", help="Download and open OpenSlide's CC0 slide CMU-1 (178 MB).")
    ] = False,
    atlas: Annotated[
        bool,
        typer.Option("--atlas", help="Stream real, diagnosed cases from the Pathology Atlas."),
    ] = False,
    screenshot: Annotated[
        Path | None,
        typer.Option(help="Save the window as a new PNG and print the matches instead."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Try it on a generated archive of synthetic slides, or with --atlas on real ones.

    Without a display, this saves a screenshot and prints the matches.
    """
    from napari_splice.slide.outputs import refuse_output

    if real and atlas:
        raise typer.BadParameter("Choose one of --real and --atlas.")
    if screenshot is not None:
        if screenshot.suffix.lower() != ".png":
            raise typer.BadParameter("The name must end in .png.", param_hint="--screenshot")
        refuse_output(screenshot, overwrite=False)
    _require_qt()
    archive, query = _atlas_demo() if atlas else _synthetic_demo(real)
    if _has_display():
        from napari_splice.gui import launch

        dock = launch.open_demo(open_one_slide(query, None), archive)
        if screenshot is None and not as_json:
            launch.run()
            return
        if screenshot is not None:
            launch.save_screenshot(dock, screenshot)
            note(f"Saved the window as {screenshot}.")
        dock.parts.canvas.viewer.close()
    elif shutil.which("xvfb-run"):
        flags = {"--real": real, "--atlas": atlas, "--json": as_json}
        chosen = [flag for flag, on in flags.items() if on]
        raise typer.Exit(_on_virtual_display("--screenshot", screenshot or _free_name(), *chosen))
    else:
        note("There is no display. Install Xvfb to get a screenshot of the window.")
    search.search(str(query), archive, as_json=as_json)


def _synthetic_demo(real: bool) -> tuple[Path, Location]:
    from napari_splice.demo import build_demo, fetch_cmu1

    with progress_bar() as progress:
        built = build_demo(progress)
        return built.archive, fetch_cmu1(progress) if real else built.query


def _atlas_demo() -> tuple[Path, Location]:
    from napari_splice.demo import atlas

    note(atlas.atlas_notice())
    with progress_bar() as progress, atlas.open_atlas_archive(progress) as archive:
        for failure in atlas.add_atlas_cases(archive, progress).failed:
            note(f"Left out for now: {failure.reason}")
    return archive.path, atlas.atlas_query()


def _require_qt() -> None:
    if find_spec("PyQt6") is None:
        require_extra("PySide6", "qt", "The window")


def _has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _free_name() -> Path:
    names = (Path("demo.png" if number == 1 else f"demo-{number}.png") for number in count(1))
    return next(name for name in names if not name.exists())


def _on_virtual_display(*arguments: str | Path) -> int:
    screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1366x768x24"]
    return subprocess.call([*screen, sys.executable, "-m", "napari_splice", "demo", *arguments])
