"""Work on many slides, where one that fails must not stop the rest."""

from collections.abc import Callable
from typing import NamedTuple

from napari_splice.errors import ModelError, SpliceError
from napari_splice.location import Location
from napari_splice.progress import Cancelled, Progress


class Failure(NamedTuple):
    path: Location
    reason: str


def explain(path: Location, error: Exception) -> str:
    """Why one slide failed. What would fail for every slide is raised again."""
    if isinstance(error, Cancelled | ModelError):
        raise error
    if isinstance(error, SpliceError):
        return str(error)
    return f"{path.name} could not be processed ({type(error).__name__}: {error})."


def slide_by_slide(progress: Progress, verb: str, done: Callable[[], int], total: int) -> Progress:
    """One bar for a batch, in which each slide's own steps show as words."""

    def report(stage: str, step: int, steps: int) -> None:
        progress(f"{verb} slide {min(done() + 1, total)} of {total}: {stage}", done(), total)

    return report
