"""What is remembered of a slide: where it was left, what has been seen, and how others fit it."""

import base64
import math
import zlib
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from napari_splice.files import data_folder
from napari_splice.gui.canvas.view import View, inverse
from napari_splice.gui.models.session import StateFile
from napari_splice.slide import Slide

_SEEN_CELLS = 512  # Along the slide's longer side.
_DAMAGE = (AttributeError, KeyError, OverflowError, TypeError, ValueError, zlib.error)
_OPEN: "WeakValueDictionary[Path, Place]" = WeakValueDictionary()


class Fit(StrEnum):
    """How two slides came to be linked."""

    SURE = "sure"
    UNSURE = "unsure"
    POINTS = "points"
    HAND = "hand"


class Link(NamedTuple):
    matrix: NDArray[np.float64]
    """2 × 3, from one slide's level-0 pixels to the other's."""
    fit: Fit


class Place:
    """It goes by the file's content, so it survives a renaming and never fits another slide."""

    @classmethod
    def of(cls, slide: Slide) -> "Place":
        """Panes that show the same slide share one."""
        path = data_folder("places") / f"{slide.fingerprint}.json"
        return _OPEN.get(path) or _OPEN.setdefault(path, cls(path, slide.size))

    def __init__(self, path: Path, size: tuple[int, int]) -> None:
        self.view = View((0, 0), 1)
        self.whole = True
        """Whether the whole slide was in view. Of `view`, only the orientation counts then."""
        self.cell = max(1, math.ceil(max(size) / _SEEN_CELLS))
        self.seen = np.zeros([math.ceil(side / self.cell) for side in size[::-1]], bool)
        """For each square of `cell` level-0 pixels, whether it was on screen at high power."""
        self.name = path.stem
        self.links: dict[str, Link] = {}
        """To other slides, by the `name` of their place."""
        self._file = StateFile(path)
        state = self._file.read()
        for read in (self._read_view, self._read_seen, self._read_links):
            with suppress(*_DAMAGE):
                read(state)
        self._saved = self._state()

    def see(self, view: View) -> bool:
        """Note the cells whose middles are in `view`, and say whether any is new."""
        x, y, width, height = view.box
        rows, columns = (
            slice(max(0, start // self.cell), max(0, (start + length) // self.cell + 1))
            for start, length in ((y, height), (x, width))
        )
        seen = self.seen[rows, columns]
        cells = np.add(np.indices(seen.shape[::-1]).T, (columns.start, rows.start))
        screen = view.to_screen((cells + 0.5) * self.cell)
        new = ((screen >= 0) & (screen <= view.size)).all(axis=-1) & ~seen
        seen |= new
        return bool(new.any())

    def set_link(self, other: Self, link: Link) -> None:
        other.links[self.name] = Link(inverse(link.matrix), link.fit)
        self.links[other.name] = link
        self.save()
        other.save()

    def save(self) -> None:
        if (state := self._state()) != self._saved:
            self._file.write(state)
            self._saved = state

    def _state(self) -> dict[str, Any]:
        view = self.view
        return {
            "view": [*view.centre, view.scale, view.angle],
            "mirrored": view.mirrored,
            "whole": self.whole,
            "seen": base64.b64encode(zlib.compress(np.packbits(self.seen).tobytes())).decode(),
            "links": {
                name: {"matrix": link.matrix.tolist(), "fit": link.fit.value}
                for name, link in self.links.items()
            },
        }

    def _read_view(self, state: dict[str, Any]) -> None:
        x, y, scale, angle = _numbers(state["view"], (4,)).tolist()
        if 1e-5 < scale < 1e4:
            view = View((x, y), scale, mirrored=bool(state["mirrored"]))
            self.view, self.whole = replace(view, angle=angle % 360), bool(state["whole"])

    def _read_seen(self, state: dict[str, Any]) -> None:
        packed = zlib.decompressobj().decompress(base64.b64decode(state["seen"]), self.seen.size)
        bits = np.unpackbits(np.frombuffer(packed, np.uint8))[: self.seen.size]
        self.seen = bits.reshape(self.seen.shape).astype(bool)

    def _read_links(self, state: dict[str, Any]) -> None:
        for name, link in state["links"].items():
            matrix = _numbers(link["matrix"], (2, 3))
            if 1e-8 < abs(np.linalg.det(matrix[:, :2])) < 1e8:
                self.links[name] = Link(matrix, Fit(link["fit"]))


def _numbers(stored: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    numbers = np.array(stored, float).reshape(shape)
    if not (np.abs(numbers) < 1e9).all():
        raise ValueError(stored)
    return numbers
