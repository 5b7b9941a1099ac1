"""What a reader makes of a file."""

import hashlib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.location import Location
from napari_splice.progress import Progress
from napari_splice.slide.box import Box, Grid
from napari_splice.slide.file import SlideFile, Stamp
from napari_splice.slide.pixels import Pixels

IDENTITY = "[0-9a-f]{32}"
"""The pattern of a slide's identity."""


class DamagedTile(Exception):
    """A tile's bytes were read but do not decode."""


@dataclass(frozen=True)
class StoredLevel:
    """One resolution in a file.

    `tile(column, row, shrink)` is thread-safe and gives at least the pixels of `grid.cell`, made
    `shrink` times smaller, or None where nothing was scanned. It raises DamagedTile, or SlideError
    if the file is out of reach. `shrinks` are the factors that the codec offers cheaply.
    `prepare` does ahead of time any long work that the first `tile` would otherwise do.
    `prefetch` starts to download the tiles at some (column, row), and returns at once.
    """

    grid: Grid
    downsample: tuple[float, float]
    tile: Callable[[int, int, int], Pixels | None]
    shrinks: tuple[int, ...] = (1,)
    prepare: Callable[[Progress], None] | None = None
    prefetch: Callable[[Sequence[tuple[int, int]]], None] | None = None


class Lossy(NamedTuple):
    """How a compressed slide was made: from which slide's identity, and by which weights."""

    source: str
    ratio: float
    model: str

    def __str__(self) -> str:
        return f"Lossy copy, compressed {self.ratio:g}:1"

    def describe(self, size: tuple[int, int]) -> str:
        """A sentence for a file of another format, which `described` reads back."""
        return f"{self} by napari-splice from slide {self.source}{_tail(size)}{self.model}"

    @classmethod
    def described(cls, text: str, size: tuple[int, int]) -> "Lossy | None":
        """None also for a part of such an image, which is no longer the same slide."""
        pattern = r"Lossy copy, compressed (\d+(?:\.\d+)?):1 by napari-splice from slide "
        match = re.fullmatch(f"{pattern}({IDENTITY}){_tail(size)}(\\w+)", text)
        return cls(match[2], float(match[1]), match[3]) if match else None


def _tail(size: tuple[int, int]) -> str:
    return f" of {size[0]} x {size[1]} px, with model "


@dataclass
class Source:
    """An open file: its levels, finest first, and what it says of itself.

    `spacing` is a pixel's width and height in µm, plausible or not. `signature` is whatever tells
    this slide from others beyond a sample of the file's bytes; without one, only all of them do.
    `parts` are its further files, and `other_bytes` the size of those too many to list, if known.
    `damaged` is what it knows to be lost, and `warm_up` does now what the first close look would
    wait for. `to_stored` takes level-0 x and y to those of the file's own pixels, and `regions`
    are where its images lie if it has several. `to_original` is `to_stored` of a copy's original.
    """

    file: SlideFile
    format: str
    levels: Sequence[StoredLevel]
    spacing: tuple[float, float] | None = None
    objective: float | None = None
    bounds: Box | None = None
    brightfield: bool = True
    profile: bytes | None = None
    label: Callable[[], Pixels] | None = None
    signature: bytes | None = None
    parts: Sequence[Stamp | SlideFile] = ()
    lossy: Lossy | None = None
    damaged: Sequence[Box] = ()
    warm_up: Callable[[], object] = lambda: None
    release: Callable[[], None] | None = None
    other_bytes: Callable[[], int | None] = lambda: 0
    to_stored: NDArray[np.float64] = field(default_factory=lambda: np.eye(2, 3))
    regions: Sequence[Box] = ()
    to_original: NDArray[np.float64] | None = None
    path: Location = field(init=False)

    def __post_init__(self) -> None:
        self.path = self.file.path

    @property
    def fingerprint(self) -> str:
        """What a user's calibration is kept under. Unlike the identity, it is always quick."""
        return _hash(self.file.digest + (self.signature or b"") + b"resampled" * self.resampled)

    @property
    def resampled(self) -> bool:
        return not math.isclose(abs(np.linalg.det(self.to_stored[:, :2])), 1)

    @property
    def identity(self) -> str:
        """It also tells frames apart, so that no stored box is ever taken for one in another."""
        if former := self.former_identity:
            return _hash(f"{former} as {self.levels[0].grid[:2]}".encode())
        return self.lossy.source if self.lossy else self._stored_identity

    @property
    def former_identity(self) -> str | None:
        """That of the largest image as it is stored, which was the slide in release 0.1.0."""
        as_stored = not self.regions and np.array_equal(self.to_stored, np.eye(2, 3))
        return None if as_stored else self._stored_identity

    @property
    def _stored_identity(self) -> str:
        if self.signature is None:
            return _hash(self.file.whole_digest)
        return _hash(self.file.digest + self.signature)

    def require_unchanged(self) -> None:
        """Raise SlideError unless every file of the slide is still there, as it was."""
        self.file.require_unchanged()
        for part in self.parts:
            part.require_unchanged()

    def close(self) -> None:
        self.file.close()
        if self.release is not None:
            self.release()


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def spread_tiles(grid: Grid, most: int) -> list[tuple[int, int]]:
    """The (column, row) of up to `most` tiles across by `most` down, evenly spread."""
    columns, rows = (
        sorted({(2 * step + 1) * count // (2 * most) for step in range(most)})
        for count in (grid.columns, grid.rows)
    )
    return [(column, row) for row in rows for column in columns]


def downsample_of(
    level: tuple[int, int], base: tuple[int, int], stated: float | None = None
) -> tuple[float, float]:
    """A level's factors across and down, from its size and level 0's, unless the file states one.

    Sizes are rounded, so a level that seems 4.0002 times down is 4 times down.
    """
    factors = (stated, stated) if stated else (base[0] / level[0], base[1] / level[1])
    nominal = 2.0 ** round(math.log2(max(factors)))
    drift = max(
        abs(side / nominal - side / factor) for side, factor in zip(base, factors, strict=True)
    )
    covered = all(side >= full // nominal for side, full in zip(level, base, strict=True))
    return (nominal, nominal) if drift <= 1 and covered else factors
