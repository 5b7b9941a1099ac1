"""Rectangles of pixels."""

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
