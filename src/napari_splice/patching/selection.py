"""Choosing the fields that stand for a slide, from their colour alone. Arrays only."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_splice.errors import SettingError
from napari_splice.patching.raster import Floats, Indices

MOSAIC_COLOURS = 9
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
    from scipy.spatial.distance import cdist

    rows = _as_table(descriptors)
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
        reference, pool = pool[0], pool[1:]
        passes[indices[reference]] = len(references)
        if len(pool):
            distances = cdist(rows[reference, None], rows)[0, pool]
            excluded = (distances < np.percentile(distances, percentile)) | (distances == 0)
            passes[indices[pool[excluded]]] = len(references)
            pool = pool[~excluded]
        references.append(indices[reference])
    return Selection(np.array(references, np.intp), passes)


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
    chosen = descriptors[references]
    half_norms = np.square(chosen).sum(axis=1) / 2
    nearest = np.empty(len(descriptors), np.intp)
    step = max(1, _DISTANCES_AT_ONCE // len(references))
    for start in range(0, len(descriptors), step):
        closeness = descriptors[start : start + step] @ chosen.T
        closeness -= half_norms
        nearest[start : start + step] = closeness.argmax(axis=1)
    nearest[references] = np.arange(len(references))  # Even beside a reference of its colour.
    return np.bincount(nearest) / len(descriptors)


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
