"""Which images of one DICOM series are the levels of which scanned region."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from pydicom import Dataset


class _Level(NamedTuple):
    data: Dataset
    size: tuple[int, int]
    spacing: float
    """In mm, or 0 if unknown."""
    origin: tuple[float, float]


def flavour(data: Dataset) -> str:
    """VOLUME for a scan; LABEL, OVERVIEW or THUMBNAIL for a photograph."""
    kinds = list(data.get("ImageType") or ())
    return str(kinds[2]) if len(kinds) > 2 else ""


def matrix_size(data: Dataset) -> tuple[int, int]:
    return int(data.TotalPixelMatrixColumns), int(data.TotalPixelMatrixRows)


def pyramids(datasets: Iterable[Dataset]) -> list[list[Dataset]]:
    """The scans of each region, largest first. Few writers state a Pyramid UID."""
    levels = [_level(data) for data in datasets if flavour(data) == "VOLUME"]
    regions: list[list[_Level]] = []
    for level in sorted(levels, key=lambda level: (-math.prod(level.size), level.origin)):
        fitting = [region for region in regions if _belongs(level, region[0])]
        if fitting:
            min(fitting, key=lambda region: _distance(level, region[0])).append(level)
        else:
            regions.append([level])
    return [[level.data for level in region] for region in regions]


def _level(data: Dataset) -> _Level:
    (shared, *_) = data.get("SharedFunctionalGroupsSequence") or [Dataset()]
    (measures, *_) = shared.get("PixelMeasuresSequence") or [Dataset()]
    (origin, *_) = data.get("TotalPixelMatrixOriginSequence") or [Dataset()]
    x, y = (float(origin.get(f"{axis}OffsetInSlideCoordinateSystem") or 0) for axis in "XY")
    spacing = measures.get("PixelSpacing") or (0, 0)
    return _Level(data, matrix_size(data), float(spacing[1]), (x, y))


def _belongs(level: _Level, base: _Level) -> bool:
    uids = [each.data.get("PyramidUID") for each in (level, base)]
    if all(uids):
        return bool(uids[0] == uids[1])
    apart = math.dist(level.origin, base.origin)
    if level.size == base.size:
        return apart == 0  # A further part of the same level, or another focal plane.
    stated = level.spacing / base.spacing if base.spacing else 0
    if stated > 1.1:
        # Some writers pad each level to whole tiles.
        slack = max(level.data.Columns, level.data.Rows)
        near = apart <= 0.25 * max(base.size) * base.spacing or not any(level.origin)
        if near and _is_reduced(level, base, stated, slack):
            return True
    # Some repeat the finest level's spacing, or state none.
    factor = round(base.size[0] / level.size[0])
    return apart == 0 and factor > 1 and _is_reduced(level, base, factor, 1)


def _is_reduced(level: _Level, base: _Level, factor: float, padding: int) -> bool:
    return all(
        -1 - 0.02 * side <= side - full / factor <= padding + 0.02 * side
        for side, full in zip(level.size, base.size, strict=True)
    )


def _distance(level: _Level, base: _Level) -> tuple[float, float]:
    extents = ([side * each.spacing for side in each.size] for each in (level, base))
    return math.dist(level.origin, base.origin), math.dist(*extents)
