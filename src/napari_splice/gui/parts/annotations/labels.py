"""What is painted over a pane at screen size: names and figures, handles, and a shape under way.

napari's own text has no background, and cannot be read on stained tissue.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from qtpy.QtCore import QEvent, QObject, QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_splice.annotation import Annotation, measure
from napari_splice.annotation.annotation import UNCLASSIFIED, Vertices
from napari_splice.annotation.editing import handles
from napari_splice.gui.canvas.view import View
from napari_splice.gui.parts.annotations.layer import AnnotationLayer
from napari_splice.gui.parts.annotations.shapes import LINE, POINT_RADIUS, drawn_lines

REACH = 8  # On screen, like all sizes here.
_MOST_LABELS, _MOST_HANDLES, _MOST_MARKED = 30, 60, 30
_MOST_MARKED_VERTICES = 5000
_SMALLEST_LABELLED = 24
_WIDEST_NAME = 220
_ANCHORS = 100


class Labels(QWidget):
    def __init__(self, layer: AnnotationLayer) -> None:
        super().__init__(layer.pane.surface)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent;")
        self.draft: Annotation | None = None
        """What the user is drawing or reshaping."""
        self.path: Vertices | None = None
        """The line of a draft that may have no area yet."""
        self.shows_selection = self.shows_handles = True
        self.layer, self._pane = layer, layer.pane
        self._font = QFont(self.font())
        self._font.setPixelSize(13)
        self._known: dict[tuple[str, bool], tuple[str, Vertices]] = {}
        self.hide()
        self.lower()
        self._pane.surface.installEventFilter(self)
        self._pane.view_changed.connect(self.update)
        layer.changed.connect(self._forget)
        layer.model.selection_changed.connect(self.update)

    def show_draft(self, draft: Annotation | None, path: Vertices | None = None) -> None:
        self.draft, self.path = draft, path
        self._follow()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.resize(event.size())
        return False

    def handles(self) -> Vertices:
        """Those of the one selected annotation that are in view, unless they would crowd it."""
        selected = self._selected()
        if len(selected) != 1 or not self.shows_handles:
            return np.empty((0, 2))
        view, every = self._pane.view, handles(selected[0])
        shown = every[_inside(view.to_screen(every), view)]
        steps = np.hypot(*np.diff(shown, axis=0).T) * view.scale
        crowded = len(shown) > _MOST_HANDLES or (len(steps) > 4 and np.median(steps) < 2 * REACH)
        return shown[:0] if crowded else shown

    def placed(self) -> list[tuple[str, QRectF, str]]:
        """The text, place and colour of each label. The most important hide any under them."""
        view, metrics = self._pane.view, QFontMetricsF(self._font)
        placed: list[tuple[str, QRectF, str]] = []
        for annotation, in_full in self._labelled(view):
            text, anchors = self._label(annotation, in_full, metrics)
            if not text or (spot := _spot(annotation, view.to_screen(anchors), view)) is None:
                continue
            width, height = metrics.size(0, text).width() + 12, metrics.size(0, text).height() + 2
            (x, y), (right, down) = spot
            place = QRectF(x + (right - 1) * width / 2, y + (down - 1) * height / 2, width, height)
            place.moveLeft(float(np.clip(place.x(), 2, view.size[0] - width - 2)))
            place.moveTop(float(np.clip(place.y(), 2, view.size[1] - height - 2)))
            if not any(place.intersects(other) for _, other, _ in placed):
                placed.append((text, place, annotation.shown_colour))
        return placed

    def paintEvent(self, event: QPaintEvent) -> None:
        view, painter = self._pane.view, QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if self.draft is not None:
            lines = drawn_lines(self.draft, 1 / view.scale)
            _paint_lines(painter, view, lines, self.draft.shown_colour, LINE)
        else:
            for annotation in self._selected()[:_MOST_MARKED]:
                if shapely.get_num_coordinates(annotation.geometry) <= _MOST_MARKED_VERTICES:
                    lines = drawn_lines(annotation, 1 / view.scale)
                    _paint_lines(painter, view, lines, "white", 1)
            painter.setPen(QPen(QColor("black"), 1))
            painter.setBrush(QColor("white"))
            for x, y in view.to_screen(self.handles()):
                painter.drawRect(QRectF(x - 3, y - 3, 6, 6))
        if self.path is not None:
            _paint_lines(painter, view, [self.path], UNCLASSIFIED, LINE)
        painter.setFont(self._font)
        for text, place, colour in self.placed():
            painter.fillRect(place, QColor(0, 0, 0, 190))
            painter.fillRect(QRectF(place.x(), place.y(), 3, place.height()), QColor(colour))
            painter.setPen(QColor("white"))
            painter.drawText(place.adjusted(7, 1, 0, 0), text)
        painter.end()

    def _forget(self) -> None:
        self._known.clear()
        self._follow()

    def _follow(self) -> None:
        """An empty overlay would still cost every frame some time."""
        annotations = self.layer.annotations
        filled = self.layer.visible and annotations is not None and bool(annotations.lookup.by_id)
        self.resize(self._pane.surface.size())
        self.setVisible(filled or self.draft is not None or self.path is not None)
        self.update()

    def _selected(self) -> list[Annotation]:
        annotations = self.layer.annotations
        shown = self.layer.visible and self.shows_selection
        return annotations.selected if shown and annotations else []

    def _labelled(self, view: View) -> Iterator[tuple[Annotation, bool]]:
        """Each with whether all its figures are wanted."""
        chosen = [self.draft] if self.draft else self._selected()[:_MOST_MARKED]
        yield from ((each, len(chosen) == 1) for each in chosen)
        if self.layer.visible and (annotations := self.layer.annotations):
            lookup, ids = annotations.lookup, {each.id for each in chosen}
            near = lookup.within(view.box)
            spans = lookup.spans[near] * view.scale
            for position in near[(spans > _SMALLEST_LABELLED) | (spans == 0)][:_MOST_LABELS]:
                if lookup.annotations[position].id not in ids:
                    yield lookup.annotations[position], False

    def _label(
        self, annotation: Annotation, in_full: bool, metrics: QFontMetricsF
    ) -> tuple[str, Vertices]:
        """Its text, and points along it at which that may stand."""
        if annotation is not self.draft and (known := self._known.get((annotation.id, in_full))):
            return known
        figures = measure(annotation, self._pane.frame.mpp).figures()
        name = " ".join((annotation.name or annotation.classification).split())
        lines = [metrics.elidedText(name, Qt.TextElideMode.ElideRight, _WIDEST_NAME)]
        if in_full and annotation.kind == "outline":
            lines += [f"{what} {figure}" for what, figure in figures.items()]
        elif annotation.kind != "arrow" and figures:
            lines = ["  ".join([*lines, next(iter(figures.values()))]).strip()]
        if figures and self._pane.frame.mpp is None and annotation.kind in ("outline", "ruler"):
            lines[-1] += " (uncalibrated)"
        label = "\n".join(filter(None, lines)), _anchors(annotation)
        if annotation is not self.draft:
            self._known[annotation.id, in_full] = label
        return label


def _anchors(annotation: Annotation) -> Vertices:
    geometry = annotation.geometry
    if annotation.kind == "point":
        return shapely.get_coordinates(geometry)
    xy = shapely.get_coordinates(geometry.segmentize(geometry.length / _ANCHORS))
    return xy[:: -1 if annotation.arrowhead == "<" else 1 + len(xy) // (3 * _ANCHORS)]


def _inside(screen: Vertices, view: View) -> NDArray[np.intp]:
    return np.flatnonzero(((screen >= 0) & (screen <= view.size)).all(axis=1))


def _spot(annotation: Annotation, screen: Vertices, view: View) -> tuple[Vertices, Vertices] | None:
    """A place beside the part of it that is in view, and the side, from -1 to 1, for its label."""
    if not len(screen := screen[_inside(screen, view)]):
        return None
    run = screen[-1] - screen[0]
    if annotation.kind == "outline":
        top = screen[screen[:, 1] <= screen[:, 1].min() + 1]
        anchor, side = top[len(top) // 2], np.array((0.0, -1.0))
    elif annotation.kind == "point" or not run.any():
        anchor, side = screen[0], np.array((1.0, 0.0))
    elif annotation.kind == "arrow":
        anchor, side = screen[0], -run
    else:
        anchor, side = screen[len(screen) // 2], run[::-1] * (1, -1) * (1 if run[0] >= 0 else -1)
    side = side / np.abs(side).max()
    return anchor + side * (POINT_RADIUS + 3 if annotation.kind == "point" else 5), side


def _paint_lines(
    painter: QPainter, view: View, lines: Sequence[Vertices], colour: str, width: float
) -> None:
    painter.setPen(QPen(QColor(colour), width))
    for line in lines:
        painter.drawPolyline(QPolygonF([QPointF(x, y) for x, y in view.to_screen(line).tolist()]))
