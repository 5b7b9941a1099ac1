"""The few fields of a lattice that stand for the slide."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_splice.errors import SettingError
from napari_splice.patching.lattice import Lattice
from napari_splice.patching.raster import Floats, Indices
from napari_splice.patching.selection import mosaic, shares, splice, splice_typical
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
    """For each field of the lattice, the position in `fields` of the patch that excluded it.

    A field with too little tissue for the pool has the patch that it resembles most.
    """
    shares: Floats
    """For each patch, the fraction of fields that resemble it most in colour. They sum to 1."""

    @property
    def boxes(self) -> list[Box]:
        return [self.lattice.boxes[field] for field in self.fields]


def select(
    lattice: Lattice,
    settings: CollageSettings = DEFAULT_SETTINGS,
    descriptors: ArrayLike | None = None,
) -> Collage:
    """Choose the collage. Reads no pixels; the field size is the lattice's.

    `descriptors`, with one row for each field, take the place of the fields' colour.
    """
    count = len(lattice.cells)
    if settings.method == "lattice":
        return Collage(lattice, np.arange(count), np.arange(count), np.full(count, 1 / count))
    if descriptors is None:
        descriptors = lattice.descriptors[settings.descriptor]
    rows = np.asarray(descriptors, float)
    if rows.shape[:1] != (count,):
        raise SettingError(f"{count} fields need a descriptor each, not {rows.shape}.")
    if settings.method == "mosaic":
        fields, passes = mosaic(rows, lattice.cells, settings.mosaic_fraction)
    elif settings.order == "rows":
        fields, passes = splice(rows, settings.percentile)
    else:
        fields, passes = splice_typical(rows, lattice.filled, settings.percentile)
    return Collage(lattice, fields, passes, shares(rows, fields))


def pass_colour(position: int) -> str:
    return PASS_COLOURS[position % len(PASS_COLOURS)]
