"""A pyramid's levels as dask arrays over its Zarr store."""

import uuid
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import zarr
from numpy.typing import DTypeLike, NDArray

from napari_splice.slide.box import Box
from napari_splice.slide.limits import refuse_huge_read
from napari_splice.slide.pyramid import Pyramid
from napari_splice.slide.store import PyramidStore

_ONE_TASK = 8192**2  # Pixels; more than any screen shows.


def dask_levels(pyramid: Pyramid, sizes: list[tuple[int, int]], name: str) -> list[da.Array]:
    """Level k as an array of `sizes[k]` (width, height), for the slide called `name`."""
    store = PyramidStore(pyramid, sizes)
    levels: list[da.Array] = []
    for index, size in enumerate(sizes):
        stored = zarr.open_array(store, path=str(index), mode="r", zarr_format=3)
        array = da.from_zarr(stored, name=_unique_name(), inline_array=True)
        levels.append(LevelArray.of(array, stored, Box(0, 0, *size), name))
    return levels


class LevelArray(da.Array):
    """A box of a level. Any dask operation works; cutting out a smaller box is made quick.

    Dask would walk a graph of every chunk in the level for each view of the screen. Here a box is
    one read of the Zarr array, and one too large for memory is refused.
    """

    _stored: "zarr.Array[Any]"
    _box: Box
    _slide: str
    _pristine: str  # Assigning to a dask array renames it, and the shortcuts then no longer hold.

    @classmethod
    def of(cls, array: da.Array, stored: "zarr.Array[Any]", box: Box, slide: str) -> "LevelArray":
        self = cls(array.dask, array.name, array.chunks, meta=array._meta)
        self._stored, self._box, self._slide, self._pristine = stored, box, slide, array.name
        return self

    def __getitem__(self, index: Any) -> da.Array:
        box = self._box_of(index if isinstance(index, tuple) else (index,))
        if box is None:
            return super().__getitem__(index)
        if box.width * box.height > _ONE_TASK:
            array = super().__getitem__(index)
        else:
            name = _unique_name()
            graph = {(name, 0, 0, 0): (partial(_read, self._stored, box),)}
            array = da.Array(graph, name, ((box.height,), (box.width,), (3,)), meta=self._meta)
        return self.of(array, self._stored, box, self._slide)

    def _box_of(self, index: tuple[Any, ...]) -> Box | None:
        plain = len(index) <= 3 and all(isinstance(part, slice) for part in index)
        if not plain or self.name != self._pristine:
            return None
        parts = (*index, *[slice(None)] * 3)
        rows, columns, colours = (
            range(n)[part] for n, part in zip(self.shape, parts, strict=False)
        )
        if not (rows and columns and rows.step == columns.step == 1 and colours == range(3)):
            return None
        return Box(self._box.x + columns.start, self._box.y + rows.start, len(columns), len(rows))

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None, **_: Any
    ) -> NDArray[Any]:
        return np.asarray(self.compute(), dtype)

    def compute(self, **options: Any) -> NDArray[Any]:
        refuse_huge_read(self._slide, self._box.width, self._box.height)
        if options or self.name != self._pristine:
            return super().compute(**options)
        return _read(self._stored, self._box)


def _read(stored: "zarr.Array[Any]", box: Box) -> NDArray[Any]:
    return np.asarray(stored[box.y : box.bottom, box.x : box.right])


def _unique_name() -> str:
    return f"slide-{uuid.uuid4().hex}"
