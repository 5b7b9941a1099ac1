"""A slide's tissue and lattice, from an overview at 0.625× and a few closer looks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from napari_splice.errors import NoTissueError, SlideError
from napari_splice.patching.lattice import FIELD_PIXELS, Lattice, grid_shape, lay_lattice
from napari_splice.patching.raster import Polygon, Rgb, rasterise, resample
from napari_splice.patching.settings import DEFAULT_SETTINGS, CollageSettings
from napari_splice.patching.tissue.corrections import Corrections, as_region, load_corrections
from napari_splice.patching.tissue.detection import Tissue, detect
from napari_splice.progress import Progress, silent
from napari_splice.slide import Box, Slide

MAX_FIELDS = 200_000
_FIELDS_IN_BAND = 32
_STAGE = "Finding tissue"


@dataclass(frozen=True, eq=False)
class Survey:
    tissue: Tissue
    lattice: Lattice


# A search surveys the slide whose collage the window has just drawn.
_latest: WeakKeyDictionary[Slide, tuple[object, Survey]] = WeakKeyDictionary()
# Each region that is drawn on a slide has a survey of its own, of the same tissue.
_latest_tissue: WeakKeyDictionary[Slide, tuple[object, Tissue]] = WeakKeyDictionary()


def survey(
    slide: Slide,
    settings: CollageSettings = DEFAULT_SETTINGS,
    progress: Progress = silent,
    *,
    within: Sequence[ArrayLike] | None = None,
    corrections: Corrections | None = None,
) -> Survey:
    """Find the tissue and lay the lattice over it, honouring the user's stored corrections.

    This once, `corrections` take the place of the stored ones, and `within`, polygons of level-0
    x, y, that of their region.
    An open slide's latest survey is kept and shared, so copy its arrays before changing them.
    """
    mpp = slide.require_analysable()
    size = settings.field_size(mpp)
    if math.prod(grid_shape(slide.size, size)) > MAX_FIELDS:
        width, height = (side * mpp / 1000 for side in slide.size)
        raise SlideError(
            f"At {mpp:g} µm/px {slide.name} measures {width:,.0f} × {height:,.0f} mm, which is "
            f"more than {MAX_FIELDS:,} fields of {settings.field_um:g} µm. Check its µm/px."
        )
    corrections = corrections or load_corrections(slide)
    if within is not None:
        corrections = replace(corrections, region=as_region(within))

    def conditions() -> object:
        return mpp, size, corrections.digest, len(slide.damaged)

    if (latest := _latest.get(slide)) and latest[0] == conditions():
        return latest[1]
    found = _survey(slide, mpp, size, corrections, progress)
    _latest[slide] = conditions(), found
    return found


def _survey(
    slide: Slide, mpp: float, size: int, corrections: Corrections, progress: Progress
) -> Survey:
    downsample = size / FIELD_PIXELS
    overview = _read_overview(slide, size, progress)
    found = _detected(slide, overview, downsample, mpp, corrections.mask is None, progress)
    tissue = _corrected(slide, found, corrections)
    lattice = lay_lattice(overview, tissue, slide.size, size)
    if not lattice.boxes:
        raise NoTissueError(_why_no_tissue(slide, tissue, corrections))
    return Survey(tissue, lattice)


def _read_overview(slide: Slide, size: int, progress: Progress) -> Rgb:
    """Read in bands of whole fields, so that a slow file shows progress and can be left."""
    slide.prepare(progress)
    (width, height), downsample = slide.size, size / FIELD_PIXELS
    tops = range(0, height, _FIELDS_IN_BAND * size)
    bands = []
    for done, top in enumerate(tops):
        progress(_STAGE, done, len(tops) + 1)
        bands.append(slide.read(0, top, width, min(tops.step, height - top), downsample=downsample))
    progress(_STAGE, len(tops), len(tops) + 1)
    return np.concatenate(bands)


def _detected(
    slide: Slide, overview: Rgb, downsample: float, mpp: float, check: bool, progress: Progress
) -> Tissue:
    """With `check`, doubtful places are looked at closely, which a painted mask makes needless."""
    from napari_splice.patching.tissue.checking import checked

    conditions = mpp, downsample, check, len(slide.damaged)
    if (latest := _latest_tissue.get(slide)) and latest[0] == conditions:
        return latest[1]
    if downsample < 1:  # Enlarging an image that is coarser than 0.625× would blur its grain.
        overview, downsample = slide.read(0, 0, *slide.size), 1
    found = detect(overview, mpp * downsample, downsample)
    if check:
        found = checked(slide, mpp, overview, downsample, found, partial(progress, _STAGE, 0, 0))
    _latest_tissue[slide] = conditions, found
    return found


def _corrected(slide: Slide, found: Tissue, corrections: Corrections) -> Tissue:
    mask, downsample = found.mask, found.downsample
    if corrections.mask is not None:
        mask = resample(corrections.mask, corrections.downsample, mask.shape, downsample)
    damaged = rasterise([_corners(box) for box in slide.damaged], mask.shape, downsample)
    return replace(
        found,
        mask=mask & ~damaged,
        dropped=found.dropped & ~mask | damaged,
        spoiled=found.spoiled & ~mask | damaged,
        region=corrections.region,
        digest=corrections.digest,
    )


def _corners(box: Box) -> Polygon:
    return np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float) * box[2:] + box[:2]


def _why_no_tissue(slide: Slide, tissue: Tissue, corrections: Corrections) -> str:
    if tissue.analysed.any():
        return (
            f"All the tissue of {slide.name} lies under or beside pen or damaged tiles. "
            "If that is wrong, paint it into the tissue mask."
        )
    if tissue.mask.any():
        return f"The region drawn on {slide.name} holds no tissue. Redraw or clear it."
    if corrections.mask is not None:
        return f"The mask painted on {slide.name} holds no tissue. Clear the corrections."
    if slide.damaged:
        return f"No tissue was found in what can be read of {slide.name}, which is damaged."
    return f"No tissue was found on {slide.name}."
