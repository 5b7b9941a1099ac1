"""The demo: an archive of synthetic cases, and a slide from outside it to search with."""

import csv
from itertools import product
from pathlib import Path
from typing import NamedTuple

from napari_splice.demo.drawing import PATTERNS
from napari_splice.demo.slides import write_slide
from napari_splice.errors import ArchiveError
from napari_splice.files import cache_folder, writing
from napari_splice.progress import Progress, silent

_FOLDER = "demo-3"  # A new number makes every user's demo be drawn again.
_PATIENTS = 8  # A pattern. A smaller archive has too short a record to earn a vote.
_CASE_SIZE = (2048, 1024)
_SAMPLE_SIZE = (3072, 2048)
_QUERY_SIZE = (4096, 3072)
_QUERY_PATTERN = "glands"
_QUERY_ISLANDS: tuple[str, ...] = ("lymphoid", "fat")


class Demo(NamedTuple):
    archive: Path
    query: Path


def sample_slide() -> Path:
    """A small slide like the demo's query. napari's sample menu waits while it is drawn."""
    return _mixed_slide("synthetic-sample.tiff", _SAMPLE_SIZE)


def _mixed_slide(name: str, size: tuple[int, int]) -> Path:
    """Glands, with an island of lymphoid tissue and one of fat."""
    path = cache_folder(_FOLDER) / name
    if not path.exists():
        write_slide(path, _QUERY_PATTERN, 0, size, islands=_QUERY_ISLANDS)
    return path


def build_demo(progress: Progress = silent) -> Demo:
    """Draw and index whatever the cache folder still lacks of the demo."""
    from napari_splice.archive import Archive

    folder = cache_folder(_FOLDER)
    path = folder / "synthetic-archive.splice"
    # The encoder comes first: without network and weights, that fails at once.
    with Archive.open(path) if path.exists() else Archive.create(path, None, progress) as archive:
        table = _draw_cases(folder / "cases", progress)
        report = archive.add([table.parent], labels=table, progress=progress)
    if report.failed:
        raise ArchiveError(f"{report.failed[0].reason} Delete {folder} to have the demo made anew.")
    progress("Drawing the slide to search with", 0, 0)
    return Demo(path, _mixed_slide("synthetic-query.tiff", _QUERY_SIZE))


def _draw_cases(folder: Path, progress: Progress) -> Path:
    """Write the slides, and return their case table."""
    cases = list(product(PATTERNS, range(1, _PATIENTS + 1)))
    rows = [("slide", "diagnosis", "patient")]
    for done, (pattern, number) in enumerate(cases):
        progress("Drawing synthetic slides", done, len(cases))
        path = folder / f"synthetic-{pattern}-{number}.tiff"
        others = [other for other in PATTERNS if other != pattern]
        size, islands = _CASE_SIZE, tuple(others[number - 1 : number])
        if pattern == _QUERY_PATTERN:  # A case is close only if it has all of the query's tissues.
            size, islands = _QUERY_SIZE, _QUERY_ISLANDS
        if not path.exists():
            write_slide(path, pattern, done + 1, size, islands=islands)
        rows.append((path.name, f"Synthetic {pattern}", f"S{done + 1:02}"))
    table = folder / "cases.csv"
    with (
        writing(table, overwrite=True) as partial,
        partial.open("w", encoding="utf-8", newline="") as stream,
    ):
        csv.writer(stream).writerows(rows)
    return table
