"""What the picture of a place shows: the tissue, or what the archive has kept of it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from qtpy.QtCore import QRectF, QSize, Qt
from qtpy.QtGui import QColor, QPainter, QTransform

from napari_splice.archive import Match, Pair
from napari_splice.gui.canvas.marks import Mark
from napari_splice.gui.widgets.controls import pixmap
from napari_splice.slide import Box
from napari_splice.slide.pixels import Pixels

_GLASS = QColor(242, 242, 242)
_FILLED = 0.8  # A box that takes more of a picture's height needs no outline.


class Scene:
    """`pixels` show `box` of a slide."""

    def __init__(self, pixels: Pixels, box: Box, marks: Sequence[Mark] = ()) -> None:
        self.picture, self.box, self.marks = pixmap(pixels), box, marks

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.setTransform(to_screen, combine=True)
        painter.drawPixmap(QRectF(*self.box), self.picture, QRectF(self.picture.rect()))
        painter.restore()
        for mark in self.marks:
            mark.paint(painter, to_screen)

    def fill(self, painter: QPainter, frame: QRectF) -> None:
        box = QRectF(*self.box)
        scale = min(frame.width() / box.width(), frame.height() / box.height())
        shift = frame.center() - box.center() * scale
        to_screen = QTransform(scale, 0, 0, scale, shift.x(), shift.y())
        painter.save()
        painter.setClipRect(frame, Qt.ClipOperation.IntersectClip)
        painter.fillRect(frame, _GLASS)
        self.paint(painter, to_screen)
        painter.restore()


class Fields(NamedTuple):
    """Equal areas of the two slides, around the places that matched."""

    own: Box
    match: Box

    @classmethod
    def of(cls, pair: Pair, own_mpp: float, match_mpp: float, shape: QSize) -> "Fields":
        sides = (pair.query_box, own_mpp), (pair.match_box, match_mpp)
        microns = max(_height_to_hold(box, shape) * mpp for box, mpp in sides)
        return cls(*(field_around(box, shape, microns / mpp) for box, mpp in sides))


def field_around(box: Box, shape: QSize, height: float = 0) -> Box:
    """A box of the given shape with the same centre: `height` high, or just high enough."""
    height = max(height, _height_to_hold(box, shape))
    size = math.ceil(height * shape.width() / shape.height()), math.ceil(height)
    return Box(box.x + (box.width - size[0]) // 2, box.y + (box.height - size[1]) // 2, *size)


def _height_to_hold(box: Box, shape: QSize) -> float:
    return max(box.height, box.width * shape.height() / shape.width())


def outlined(box: Box, field: Box) -> list[Mark]:
    return [Mark(box)] if max(box.width, box.height) < _FILLED * field.height else []


def stored_overview(match: Match, pair: Pair) -> Scene | None:
    overview = match.overview
    return Scene(overview.picture, overview.box, [Mark(pair.match_box)]) if overview else None


def stored_tissue(pair: Pair) -> Scene:
    """The collage patch that holds the hit, or else the overview."""
    return Scene(pair.match_thumbnail, pair.patch_box, outlined(pair.match_box, pair.patch_box))
