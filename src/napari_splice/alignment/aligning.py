"""Aligning two slides, unaided or from clicked points. OpenCV is imported only when they run."""

import numpy as np
from numpy.typing import ArrayLike

from napari_splice.alignment.transform import Alignment, Floats
from napari_splice.errors import SettingError
from napari_splice.progress import Progress, silent
from napari_splice.slide import Slide


def align(
    a: Slide, b: Slide, progress: Progress = silent, *, near: ArrayLike | None = None
) -> Alignment:
    """Lay the section on `a` over that on `b`. Neither needs a µm/px.

    The pieces of a biopsy drift apart from level to level. With `near`, a level-0 x, y on `a`, the
    piece there is made to fit, if it can be recognised alone.
    """
    from napari_splice.alignment.searching import search, search_piece
    from napari_splice.alignment.section import Section

    first, second = Section.read(a, progress), Section.read(b, progress)
    whole = search(first, second, a.mpp / b.mpp if a.mpp and b.mpp else None, progress)
    if near is None:
        return whole
    return search_piece(first.piece_near(np.asarray(near, float)), second, whole)


def align_by_points(a: Slide, b: Slide, on_a: ArrayLike, on_b: ArrayLike) -> Alignment:
    """Lay two or more level-0 x, y of `a` on the same places of `b`.

    Two points fit with and without a mirror, so the tissue decides that; a third point that is
    well off their line overrules it.
    """
    from napari_splice.alignment.searching import better_fitting
    from napari_splice.alignment.section import Section

    sources, targets = _clicked(on_a, a), _clicked(on_b, b)
    if len(sources) != len(targets):
        raise SettingError(f"Each point on {a.name} needs its counterpart on {b.name}.")
    fits = [Alignment.fitted(sources, targets, mirrored=mirrored) for mirrored in (False, True)]
    errors = [np.linalg.norm(fit.apply(sources) - targets) for fit in fits]
    if abs(errors[0] - errors[1]) > 0.1 * np.linalg.norm(targets - targets.mean(axis=0)):
        return fits[int(np.argmin(errors))]
    return better_fitting(Section.read(a), Section.read(b), *fits)


def _clicked(points: ArrayLike, slide: Slide) -> Floats:
    table = np.asarray(points, float)
    if table.shape[1:] != (2,) or len(table) < 2 or not np.isfinite(table).all():
        raise SettingError(f"Aligning needs two points on {slide.name}, each an x and a y.")
    if np.ptp(table, axis=0).max() < 1:
        raise SettingError(f"The points on {slide.name} are at one place. Choose them far apart.")
    return table
