"""Choosing the fields that stand for a slide, from their descriptors. Arrays only."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_splice.errors import SettingError
from napari_splice.patching.raster import Floats, Indices

MOSAIC_COLOURS = 9
WELL_FILLED = 0.65
"""The fraction of tissue that a field needs to enter the pool."""
_OF_THE_FULLEST = 0.75  # In a smear or a thin core, this much of what the fullest fields have.
_PARTLY_FILLED = 0.6  # Of what the pool asks for.
_DISTINCT = 2  # Times the mean distance from an excluded field to its nearest reference.
_CANDIDATES = 64
_SAMPLE = 512
_DISTANCES_AT_ONCE = 500_000


class Selection(NamedTuple):
    references: Indices
    """The chosen rows, in pass order."""
    passes: Indices
    """For each row, the position in `references` of the row that excluded it."""


def splice(descriptors: ArrayLike, percentile: float = 30) -> Selection:
    """Run SPLICE over (N, D) descriptors, in their order.

    In each pass the first row left becomes a reference, and excludes its duplicates and all rows
    nearer to it than the given percentile of the Euclidean distances to the rows left.
    """
    return _run_passes(_as_table(descriptors), percentile, lambda pool: 0)


def splice_typical(descriptors: ArrayLike, filled: ArrayLike, percentile: float = 30) -> Selection:
    """Run SPLICE over the well-filled fields, each pass from the most typical one that is left.

    `filled` is each field's fraction of tissue. One partly filled field is added if it is unlike
    every reference, as a small fragment may be. The rest join the pass that they resemble most.
    """
    rows, filled = _as_table(descriptors), np.asarray(filled, float)
    enough = min(WELL_FILLED, _OF_THE_FULLEST * float(np.percentile(filled, 90)))
    weights = filled + 0.01
    pool = np.flatnonzero(filled >= enough)
    pool = pool[np.argsort(-filled[pool], kind="stable")]  # A tie goes to the fuller field.
    pooled = _run_passes(rows[pool], percentile, _most_typical(rows[pool], rows, weights))
    references = pool[pooled.references]

    passes = _nearest(rows, rows[references])
    gaps = np.linalg.norm(rows - rows[references[passes]], axis=1)
    usual = gaps[pool].sum() / max(1, len(pool) - len(references))
    distinct = (gaps > _DISTINCT * usual) & (filled < enough) & (filled >= _PARTLY_FILLED * enough)
    if distinct.any():
        added = (gaps * weights * distinct).argmax()
        passes[_distances(rows[added], rows) < gaps] = len(references)
        references = np.append(references, added)
    passes[pool] = pooled.passes
    return Selection(references, passes)


def _run_passes(rows: Floats, percentile: float, choose: Callable[[Indices], int]) -> Selection:
    """`choose` is given the rows that are left, and returns the next reference's place in them."""
    if not 0 <= percentile <= 100:
        raise SettingError(f"The percentile must be from 0 to 100, not {percentile:g}.")
    references: list[int] = []
    passes = np.empty(len(rows), np.intp)
    indices = np.arange(len(rows))
    pool = indices.copy()  # Positions in `rows` and `indices`.
    while len(pool):
        # Copying the rows costs more than measuring a few that have left, so do it seldom.
        if len(pool) < 0.6 * len(rows):
            rows, indices, pool = rows[pool], indices[pool], np.arange(len(pool))
        place = choose(indices[pool])
        reference, pool = pool[place], np.delete(pool, place)
        passes[indices[reference]] = len(references)
        if len(pool):
            distances = _distances(rows[reference], rows)[pool]
            excluded = (distances < np.percentile(distances, percentile)) | (distances == 0)
            passes[indices[pool[excluded]]] = len(references)
            pool = pool[~excluded]
        references.append(indices[reference])
    return Selection(np.array(references, np.intp), passes)


def _most_typical(choices: Floats, rows: Floats, weights: Floats) -> Callable[[Indices], int]:
    """A chooser that takes whichever choice brings the slide's tissue nearest to a reference.

    Of a large slide, it compares evenly spaced samples.
    """
    sample = _spaced(len(rows), _SAMPLE)
    rows, weights = rows[sample], weights[sample]
    norms, gaps = np.square(rows).sum(axis=1), np.full(len(sample), np.inf)

    def choose(pool: Indices) -> int:
        places = _spaced(len(pool), _CANDIDATES)
        candidates = choices[pool[places]]
        squares = np.square(candidates).sum(axis=1)[:, None] + norms - 2 * candidates @ rows.T
        # Rounded, so that ties fall alike on every processor.
        shortened = np.minimum(np.sqrt(squares.round(8).clip(0)), gaps)
        best = (shortened * weights).sum(axis=1).round(8).argmin()
        gaps[:] = shortened[best]
        return int(places[best])

    return choose


def _spaced(count: int, most: int) -> Indices:
    return np.linspace(0, count - 1, min(most, count)).round().astype(np.intp)


def _distances(row: Floats, rows: Floats) -> Floats:
    # SciPy's cdist takes longer to import than a slide takes to survey.
    parts = (rows[start : start + 1024] - row for start in range(0, len(rows), 1024))
    return np.sqrt(np.concatenate([np.einsum("ij,ij->i", part, part) for part in parts]))


def mosaic(descriptors: ArrayLike, positions: ArrayLike, fraction: float = 0.05) -> Selection:
    """Yottixel's mosaic: cluster by colour, then each colour by position. Seeded.

    A field's pass is its cluster by position, whose reference is the field nearest the centre.
    """
    colours, places = _as_table(descriptors), _as_table(positions)
    references: list[int] = []
    passes = np.empty(len(colours), np.intp)
    for alike in _clusters(colours, MOSAIC_COLOURS):
        count = max(1, int(round(fraction * len(alike), 9)))
        for cluster in _clusters(places[alike], count):
            fields = alike[cluster]
            offsets = places[fields] - places[fields].mean(axis=0)
            passes[fields] = len(references)
            references.append(fields[np.square(offsets).sum(axis=1).argmin()])
    return Selection(np.array(references, np.intp), passes)


def shares(descriptors: Floats, references: Indices) -> Floats:
    """For each reference, the fraction of all rows that are nearer to it than to any other."""
    nearest = _nearest(descriptors, descriptors[references])
    nearest[references] = np.arange(len(references))  # Even beside a reference of its colour.
    return np.bincount(nearest) / len(descriptors)


def _nearest(rows: Floats, chosen: Floats) -> Indices:
    half_norms = np.square(chosen).sum(axis=1) / 2
    nearest = np.empty(len(rows), np.intp)
    step = max(1, _DISTANCES_AT_ONCE // len(chosen))
    for start in range(0, len(rows), step):
        closeness = rows[start : start + step] @ chosen.T
        closeness -= half_norms
        nearest[start : start + step] = closeness.argmax(axis=1)
    return nearest


def _as_table(values: ArrayLike) -> Floats:
    table = np.ascontiguousarray(values, np.float64)
    if table.ndim != 2 or not np.isfinite(table).all():
        raise SettingError("Descriptors must be finite numbers, with one row for each field.")
    return table


def _clusters(points: Floats, count: int) -> list[Indices]:
    """The members of up to `count` k-means clusters, in the order of their first members."""
    count = min(count, len({point.tobytes() for point in points}))
    if count <= 1:
        return [np.arange(len(points))] * count

    from sklearn.cluster import KMeans

    labels = KMeans(count, n_init=1, random_state=0).fit_predict(points)
    return [np.flatnonzero(labels == label) for label in dict.fromkeys(labels.tolist())]
