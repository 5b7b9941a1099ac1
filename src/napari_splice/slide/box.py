"""Rectangles of pixels, and grids of them."""

import math
from typing import NamedTuple


class Box(NamedTuple):
    """A rectangle by its top left corner and size; in level-0 pixels unless said otherwise."""

    x: int
    y: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    def intersection(self, other: "Box") -> "Box | None":
        """What both boxes cover, or None if they share no pixel."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        width, height = min(self.right, other.right) - x, min(self.bottom, other.bottom) - y
        return Box(x, y, width, height) if width > 0 and height > 0 else None

    def grown(self, margin: int, limit: "Box") -> "Box":
        """With a margin on every side, as far as `limit` reaches."""
        box = Box(
            self.x - margin, self.y - margin, self.width + 2 * margin, self.height + 2 * margin
        )
        return box.intersection(limit) or self

    def scaled(self, factor: int) -> "Box":
        return Box(*(factor * value for value in self))

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """The rows and columns that this box takes in an array of `outer`."""
        x, y = self.x - outer.x, self.y - outer.y
        return slice(y, y + self.height), slice(x, x + self.width)


class Grid(NamedTuple):
    """An image cut into tiles, in that image's pixels."""

    width: int
    height: int
    tile_width: int
    tile_height: int

    @property
    def extent(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @property
    def columns(self) -> int:
        return math.ceil(self.width / self.tile_width)

    @property
    def rows(self) -> int:
        return math.ceil(self.height / self.tile_height)

    def cell(self, column: int, row: int) -> Box:
        """A tile, clipped to the image."""
        x, y = column * self.tile_width, row * self.tile_height
        return Box(
            x, y, min(self.tile_width, self.width - x), min(self.tile_height, self.height - y)
        )

    def cells(self, box: Box) -> list[Box]:
        """The tiles that `box` touches, in row order."""
        inside = box.intersection(self.extent)
        if inside is None:
            return []
        rows = range(inside.y // self.tile_height, (inside.bottom - 1) // self.tile_height + 1)
        columns = range(inside.x // self.tile_width, (inside.right - 1) // self.tile_width + 1)
        return [self.cell(column, row) for row in rows for column in columns]

    def shrunk(self, factor: int) -> "Grid":
        return self if factor == 1 else Grid(*(side // factor for side in self))
