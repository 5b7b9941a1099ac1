"""Compressing many slides, in this process or on workers."""

import os
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from napari_splice.batch import Failure, explain, slide_by_slide
from napari_splice.cluster import Workers
from napari_splice.compression.goal import Goal
from napari_splice.compression.whole_slide import (
    Compressed,
    compact_weights,
    copy_at,
    refuse_compressing,
    write_compressed,
)
from napari_splice.errors import OutputError
from napari_splice.location import Location, Url
from napari_splice.progress import Progress, silent
from napari_splice.slide import Slide, open_slide
from napari_splice.slide.calibration import from_file
from napari_splice.slide.finding import Paths, as_paths, slide_files
from napari_splice.slide.suffixes import bare_name
from napari_splice.slide.vaez.container import is_intact, read_header
from napari_splice.slide.vaez.header import SUFFIX
from napari_splice.vae import model_header


@dataclass
class CompressionReport:
    written: list[Compressed] = field(default_factory=list)
    unchanged: list[Path] = field(default_factory=list)
    """Intact files that held their slide already, to this goal and µm/px and by this model."""
    failed: list[Failure] = field(default_factory=list)


class _Job(NamedTuple):
    path: Location
    out: Path
    goal: Goal
    mpp: float | None
    """A value from this user, which a worker cannot know."""
    overwrite: bool


def compress_slides(
    paths: Paths,
    folder: str | os.PathLike[str],
    *,
    ratio: float | None = None,
    fidelity: float | None = None,
    smallest: bool = False,
    model: str | Path | None = None,
    mpp: float | None = None,
    overwrite: bool = False,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> CompressionReport:
    """Compress the slides among some files and folders into `folder`, keeping their subfolders.

    `mpp` serves those that state no plausible µm/px. A rerun does only what is left.
    """
    goal = Goal.of(ratio, fidelity, smallest)
    weights, digest = compact_weights(model), model_header(model).digest
    folder = Path(folder).resolve()
    if folder.is_file() or folder.suffix.lower() == SUFFIX:
        raise OutputError(f"Several slides need a folder, and {folder} names a file.")
    report, jobs = CompressionReport(), []
    given = as_paths(paths)
    found = slide_files(given, report.failed)
    files = [path for path in found if path.suffix.lower() != SUFFIX] or found
    for number, (path, out) in enumerate(_outputs(files, given, folder).items()):
        progress("Checking slides", number, len(files))
        try:
            with open_slide(path, fallback_mpp=mpp) as slide:
                if not overwrite and _is_done(out, slide, goal, digest):
                    _refuse_outdated(out, slide)
                    report.unchanged.append(out)
                    continue
                refuse_compressing(slide, out, overwrite)
                own = slide.calibration.origin in ("remembered", "fallback")
                jobs.append(_Job(path, out, goal, slide.mpp if own else None, overwrite))
        except Exception as error:
            report.failed.append(Failure(path, explain(path, error)))
    done = 0
    bar = slide_by_slide(progress, "Compressing", lambda: done, len(jobs))
    if jobs:
        with closing((workers or Workers()).run(_compress, jobs, weights, bar)) as outcomes:
            for job, outcome in outcomes:
                done += 1
                if isinstance(outcome, str):
                    report.failed.append(Failure(job.path, outcome))
                elif not job.out.exists():
                    reason = (
                        f"A worker wrote {job.out} to a disk that this computer does not share."
                    )
                    report.failed.append(Failure(job.path, reason))
                else:
                    report.written.append(outcome)
    return report


def _is_done(out: Path, slide: Slide, goal: Goal, digest: str) -> bool:
    if (copy := copy_at(out)) is None or copy.source != slide.identity or copy.model != digest:
        return False
    return read_header(out).fidelity == goal.fidelity and goal.ratio in (None, copy.ratio)


def _refuse_outdated(out: Path, slide: Slide) -> None:
    """It is not rewritten unasked: the new µm/px may be meant for other slides of the batch."""
    remedy = "Ask to overwrite it, or delete it and compress again."
    if not is_intact(out):
        raise OutputError(f"{out} is damaged. {remedy}")
    mpp = slide.calibration.to_keep()[0]
    with open_slide(out) as copy:
        stated = copy.calibration.stated
    if mpp is not None and stated != from_file((mpp, mpp), None).stated:
        before = f"{stated:g}" if stated else "no"
        raise OutputError(
            f"{out} states {before} µm/px, but {slide.name} now has {mpp:g}. {remedy}"
        )


def _compress(job: _Job, weights: bytes | None, progress: Progress = silent) -> Compressed | str:
    assert weights is not None
    try:
        with open_slide(job.path, job.mpp) as slide:
            return write_compressed(slide, job.out, job.goal, weights, job.overwrite, progress)
    except Exception as error:
        return explain(job.path, error)


def compressed_name(slide: Location) -> str:
    """a.vaez for a.svs or a.ome.tif. A DICOM slide's name may be all digits and dots."""
    whole = slide.is_dir() or slide.suffix[1:].isdigit()
    return (slide.name if whole else bare_name(slide.name)) + SUFFIX


def _as_path(folder: Location) -> Path:
    if isinstance(folder, Path):
        return folder
    return Path(folder.host, *(part for part in folder.key.split("/") if part != ".."))


def _outputs(files: list[Location], given: list[Location], folder: Path) -> dict[Location, Path]:
    """Slides that differ only in their extension keep it."""
    # The given folders count, or a slide in a new subfolder would move every other's copy.
    parents = {_as_path(path.parent) for path in files}
    parents |= {
        _as_path(path.resolve())
        for path in given
        if path.is_dir() or (isinstance(path, Url) and path not in files)
    }
    roots = {
        anchor: os.path.commonpath([path for path in parents if path.anchor == anchor])
        for anchor in {path.anchor for path in parents}
    }
    outputs = {
        path: folder / parent.relative_to(roots[parent.anchor]) / compressed_name(path)
        for path in files
        for parent in [_as_path(path.parent)]
    }
    uses = Counter(str(out).casefold() for out in outputs.values())
    return {
        path: out if uses[str(out).casefold()] == 1 else out.with_name(path.name + SUFFIX)
        for path, out in outputs.items()
    }
