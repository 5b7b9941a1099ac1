"""What a `.vaez` file says of its slide. docs/formats.md describes each field."""

import math
import re
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from napari_splice.slide.box import Box, Grid
from napari_splice.slide.source import IDENTITY
from napari_splice.vae.compact import QUALITIES

SUFFIX = ".vaez"
KEY = "vaez"
VERSION = 1
TILE = 512
STEP = 4
"""Each stored level is this many times smaller than the last."""
VAE_LEVELS = 2
"""The further levels are JPEG, so that an overview needs no network."""
GLASS, CODED = b"\0", b"\1"
"""A tile's first byte: whether it is glass, or in the codec of its level."""


class Tuning(NamedTuple):
    """How the VAE codes every tile of a level."""

    quality: int
    correction: bytes


@dataclass(frozen=True)
class Header:
    size: tuple[int, int]
    mpp: float | None
    objective: float | None
    bounds: Box
    source: str
    """The identity of the slide that was compressed."""
    ratio: float
    model: str
    """The digest of the weights."""
    tunings: list[Tuning]
    damaged: list[Box]
    """What could not be read in the source."""

    def to_attributes(self) -> dict[str, Any]:
        tunings = [{"quality": q, "correction": fitted.hex()} for q, fitted in self.tunings]
        return {KEY: {"version": VERSION, **asdict(self), "tunings": tunings}}

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> "Header":
        """Raises ValueError, TypeError or LookupError for what `to_attributes` cannot give."""
        width, height = map(int, stored["size"])
        mpp, objective = (stored[name] and float(stored[name]) for name in ("mpp", "objective"))
        tunings = [Tuning(t["quality"], bytes.fromhex(t["correction"])) for t in stored["tunings"]]
        if any(type(quality) is not int or quality not in QUALITIES for quality, _ in tunings):
            raise ValueError("a quality is out of range")
        if not re.fullmatch(IDENTITY, stored["source"]):  # It names files.
            raise ValueError("its source is no slide's identity")
        if not 1 <= (ratio := float(stored["ratio"])) < math.inf:
            raise ValueError("its ratio is out of range")
        extent = Box(0, 0, width, height)
        damaged = (Box(*map(int, box)).intersection(extent) for box in stored["damaged"])
        return cls(
            (width, height),
            mpp or None,
            objective or None,
            Box(*map(int, stored["bounds"])),
            stored["source"],
            ratio,
            str(stored["model"]),
            tunings,
            list(filter(None, damaged)),
        )


def level_grids(size: tuple[int, int]) -> list[Grid]:
    """The stored levels of a slide, down to one tile."""
    grids = [Grid(*size, TILE, TILE)]
    while max(last := grids[-1][:2]) > TILE and min(last) >= STEP:
        grids.append(Grid(last[0] // STEP, last[1] // STEP, TILE, TILE))
    return grids
