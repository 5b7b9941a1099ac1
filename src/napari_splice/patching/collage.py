"""The few fields of a lattice that stand for the slide."""

from dataclasses import dataclass

import numpy as np

from napari_splice.patching.lattice import Lattice
from napari_splice.patching.raster import Floats, Indices
from napari_splice.patching.selection import mosaic, shares, splice
from napari_splice.patching.settings import DEFAULT_SETTINGS, CollageSettings
from napari_splice.slide import Box

# The same in the window and in exports. Pink and purple come last: tissue has them.
PASS_COLOURS = (
    "#1f8fff", "#ff9500", "#1fbf4b", "#ffe119", "#00d5d5", "#e6261f",
    "#9a6324", "#a8f02a", "#16309b", "#0b7a6b", "#8a8a8a", "#b03cff",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Collage:
    lattice: Lattice
    fields: Indices
    """The patches, as indices into the lattice, in pass order."""
    passes: Indices
    """For each field of the lattice, the position in `fields` of the patch that excluded it."""
    shares: Floats
    """For each patch, the fraction of fields that resemble it most in colour. They sum to 1."""

    @property
    def boxes(self) -> list[Box]:
        return [self.lattice.boxes[field] for field in self.fields]


def select(lattice: Lattice, settings: CollageSettings = DEFAULT_SETTINGS) -> Collage:
    """Choose the collage. Reads no pixels; the field size is the lattice's."""
    count = len(lattice.cells)
    if settings.method == "lattice":
        return Collage(lattice, np.arange(count), np.arange(count), np.full(count, 1 / count))
    descriptors = lattice.descriptors[settings.descriptor]
    if settings.method == "splice":
        fields, passes = splice(descriptors, settings.percentile)
    else:
        fields, passes = mosaic(descriptors, lattice.cells, settings.mosaic_fraction)
    return Collage(lattice, fields, passes, shares(descriptors, fields))


def pass_colour(position: int) -> str:
    return PASS_COLOURS[position % len(PASS_COLOURS)]
