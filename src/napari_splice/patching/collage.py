"""The few fields of a lattice that stand for the slide."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_splice.errors import SettingError
from napari_splice.patching.lattice import Lattice
from napari_splice.patching.raster import Floats, Indices
from napari_splice.patching.selection import mosaic, shares, splice, splice_typical
from napari_splice.patching.settings import DEFAULT_SETTINGS, CollageSettings
from napari_splice.slide import Box

# The same in the window and in exports. Pink and purple come last: tissue has them.
_FIRST_COLOURS = (
    "#1f8fff", "#ff9500", "#1fbf4b", "#ffe119", "#00d5d5", "#e6261f",
    "#9a6324", "#a8f02a", "#16309b", "#0b7a6b", "#8a8a8a", "#b03cff",
)  # fmt: skip
_SHADES, _SHADE_STEP, _DARKEST = 12, 19, 27  # Of red, green and blue, for the further ones.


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
    """No two passes share one."""
    if position < len(_FIRST_COLOURS):
        return _FIRST_COLOURS[position]
    further = _further_colours(min(_SHADES**3, 1 << position.bit_length()))
    lap, index = divmod(position - len(_FIRST_COLOURS), len(further))
    shade = np.unravel_index(lap % _SHADE_STEP**3, (_SHADE_STEP,) * 3)
    return "#{:02x}{:02x}{:02x}".format(*(further[index] + shade))


@cache
def _further_colours(count: int) -> NDArray[np.int_]:
    """Each is as far as can be from those before it, and from glass and ink."""
    grid = np.indices((_SHADES,) * 3).reshape(3, -1).T * _SHADE_STEP + _DARKEST
    weights = (2, 3, 1.5)  # Roughly as the eye weighs red, green and blue.
    seen = grid * weights
    taken = [tuple(bytes.fromhex(colour[1:])) for colour in (*_FIRST_COLOURS, "#ffffff", "#000000")]
    nearest = np.square(seen[:, None] - np.multiply(taken, weights)).sum(axis=2).min(axis=1)
    order = []
    for _ in range(count):
        order.append(chosen := nearest.argmax())
        nearest = np.minimum(nearest, np.square(seen - seen[chosen]).sum(axis=1))
    return grid[order]
