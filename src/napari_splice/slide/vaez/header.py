"""What a `.vaez` file says of its slide. docs/formats.md describes each field."""

import math
import re
import struct
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from napari_splice.slide.box import Box, Grid
from napari_splice.slide.source import IDENTITY
from napari_splice.vae.compact import QUALITIES

SUFFIX = ".vaez"
KEY = "vaez"
VERSION = 2
TILE = 512
COARSEST_VAE_LEVEL = 4
"""As a downsample. The further levels are JPEG, so that an overview needs no network."""
KINDS = GLASS, CODED, WAVELETS = b"\0", b"\1", b"\2"
"""A tile's first byte: glass, the codec of its level, or JPEG 2000 where the VAE falls short."""
TILE_START = struct.Struct("<h5H")
"""Of a tile of the VAE's: its quality, the box that the VAE draws, and the bytes of its glass."""
STEP = 4
"""Most levels are this many times smaller than the last."""


class Tuning(NamedTuple):
    """How the VAE codes the tiles of a level. A difficult tile may have a higher quality."""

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
    """The one that was asked for, or else the one that the tissue came to."""
    model: str
    """The digest of the weights."""
    tunings: list[Tuning]
    damaged: list[Box]
    """What could not be read in the source."""
    fidelity: float | None
    """The PSNR that was asked for, if no ratio was."""
    downsamples: list[int]
    to_stored: list[list[float]]
    """The source's, by which annotations that were drawn on its file find their place."""
    version: int = VERSION

    def to_attributes(self) -> dict[str, Any]:
        tunings = [{"quality": q, "correction": fitted.hex()} for q, fitted in self.tunings]
        return {KEY: {**asdict(self), "tunings": tunings}}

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
        fidelity = stored.get("fidelity") and float(stored["fidelity"])
        downsamples = level_downsamples((width, height), quick=2 in stored.get("downsamples", ()))
        if stored.get("downsamples", downsamples) != downsamples:
            raise ValueError("its levels do not fit its size")
        to_stored = np.array(stored.get("to_stored", np.eye(2, 3)), float).reshape(2, 3)
        if not (np.isfinite(to_stored).all() and np.linalg.det(to_stored[:, :2])):
            raise ValueError("its frame is out of range")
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
            fidelity,
            downsamples,
            to_stored.tolist(),
            stored["version"],
        )


def level_grid(size: tuple[int, int], downsample: int) -> Grid:
    return Grid(size[0] // downsample, size[1] // downsample, TILE, TILE)


def level_downsamples(size: tuple[int, int], *, quick: bool = False) -> list[int]:
    """The stored levels of a slide, down to one tile.

    A view between two levels is made from the finer, which is slow if that is the VAE's. A
    `quick` slide leaves no such gap.
    """
    found = [1]
    while max(size) // found[-1] > TILE:
        following = found[-1] * (2 if quick and found[-1] <= COARSEST_VAE_LEVEL else STEP)
        if min(size) < following:
            break
        found.append(following)
    return found
