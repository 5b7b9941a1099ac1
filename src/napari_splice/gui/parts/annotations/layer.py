"""A pane's Annotations layer. What napari's own tools do to it changes the annotations."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np
import shapely
from napari.layers import Layer, Points, Shapes, Vectors
from napari.utils.colormaps.standardize_color import transform_color
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal

from napari_splice.annotation import Annotation
from napari_splice.annotation.annotation import UNCLASSIFIED, EmptyShapeError, Vertices
from napari_splice.annotation.editing import with_strands
from napari_splice.annotation.lookup import Lookup
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.models.annotations import AnnotationModel, SlideAnnotations
from napari_splice.gui.models.task import timer
from napari_splice.gui.parts.annotations.shapes import (
    IN_PIXELS,
    LINE,
    drawn_lines,
    from_shape,
    strand_of,
)
from napari_splice.slide import Box, Slide

SHOWS_ANNOTATIONS = "splice_annotations"
"""In the metadata of these layers."""
_NAME = "Annotations"
# A Shapes layer takes too long to redraw beyond these. The rest go to a Vectors layer.
_MOST_SHAPES, _MOST_VERTICES = 100, 20_000
_MOST_DETAILED = 3000
_SMALLEST_WITH_DETAIL = 6  # On screen.
_MARGIN = 0.3  # Of the pane.


class AnnotationLayer(QObject):
    """The layer is made when first needed, and then kept from slide to slide."""

    changed = Signal()
    """`annotations` or `visible` may have changed."""

    def __init__(self, canvas: Canvas, pane: Pane, model: AnnotationModel) -> None:
        super().__init__(pane)
        self._canvas, self.pane, self.model = canvas, pane, model
        self.annotations: SlideAnnotations | None = None
        self.shapes: Shapes | None = None
        self.vectors: Vectors | None = None
        self._rows: list[tuple[Annotation, int, NDArray[Any]]] = []  # With its strand and data.
        self._drawn: tuple[Lookup, float, bytes] | None = None
        self._editing = self._drawing = False
        self._soon, self._moved = timer(self, 0, self.draw), timer(self, 100, self.draw)
        self._edited = timer(self, 0, self._take_edits)
        self._deleted = timer(self, 0, self._hide_if_deleted)
        model.changed.connect(self._follow)
        pane.view_changed.connect(self._on_view)
        pane.viewer.layers.events.inserted.connect(self._on_view)
        pane.viewer.layers.events.removed.connect(self._forget)

    @property
    def slide(self) -> Slide | None:
        """The one whose tissue the pane shows."""
        return (self._canvas.main if self.pane.reconstructs else self.pane).slide

    @property
    def visible(self) -> bool:
        return self.model.visible and self.annotations is not None

    def prepare(self) -> Shapes:
        """Adding a layer takes a moment, which is better spent before the user draws."""
        if self.shapes is None:
            self.shapes = self._add(Shapes, _NAME, feature_defaults={"row": -1})
            self.shapes.events.data.connect(self._on_edit)
            self.shapes.as_layer_data_tuple = self._as_layer_data
            self.shapes.events.mode.connect(self._on_mode)
            # In napari's own modes the layer hears the keys.
            for key, back in (
                ("Control-Z", True),
                ("Control-Shift-Z", False),
                ("Control-Y", False),
            ):
                self.shapes.bind_key(key, lambda _, back=back: self._step(back))
        return self.shapes

    def _step(self, back: bool) -> None:
        if self.annotations is not None and not self._editing:
            (self.annotations.undo if back else self.annotations.redo)()

    def _add(self, kind: type[Layer], name: str, **arguments: Any) -> Any:
        layer = kind(
            ndim=2,
            name=name,
            opacity=1,
            visible=self.model.visible,
            metadata={SHOWS_ANNOTATIONS: True},
            features={"row": np.empty(0, int)},
            **self.pane.frame.placement(),
            **arguments,
        )
        layer.events.visible.connect(self._follow_eye)
        self.pane.add_overlay(layer)
        return layer

    def _layers(self) -> list[Layer]:
        return [layer for layer in (self.vectors, self.shapes) if layer is not None]

    def _follow(self) -> None:
        before, self.annotations = self.annotations, self.model.of(self.slide)
        if before is not self.annotations:  # Not one frame may show them on another slide.
            self._editing, self._drawn = False, None
            self._fill(Lookup({}), np.empty(0, int))
        for layer in self._layers():
            if tuple(layer.scale) != (scale := self.pane.frame.placement()["scale"]):
                layer.scale = scale
            if layer.visible != self.model.visible:
                layer.visible = self.model.visible
        self._soon.start()
        self.changed.emit()

    def _follow_eye(self, event: Any) -> None:
        if event.source in self._layers() and self.pane is self._canvas.main:
            self.model.set_visible(event.source.visible)

    def _forget(self, event: Any) -> None:
        """Deleting the layer only hides the annotations."""
        if event.value in self._layers():
            self.shapes, self.vectors = (
                None if layer is event.value else layer for layer in (self.shapes, self.vectors)
            )
            self._drawn, self._editing = None, False
            self._deleted.start()

    def _hide_if_deleted(self) -> None:
        """Unless the slide went too, as when all layers are removed."""
        if self.slide is not None:
            self.model.set_visible(False)

    def _on_view(self) -> None:
        if self._layers():
            self._moved.start()

    def draw(self) -> None:
        if self._canvas.main.slide is None:
            layers, self.shapes, self.vectors = self._layers(), None, None
            for layer in layers:
                self.pane.discard(layer)
        if self.annotations is None or not self.visible or self._editing:
            return
        lookup, view = self.annotations.lookup, self.pane.view
        wanted = np.arange(len(lookup.spans))
        if len(wanted) > _MOST_SHAPES:
            box = view.box
            x, y = round(box.width * _MARGIN), round(box.height * _MARGIN)
            wanted = lookup.within(Box(box.x - x, box.y - y, box.width + 2 * x, box.height + 2 * y))
        if (state := (lookup, float(f"{view.scale:.2g}"), wanted.tobytes())) != self._drawn:
            self._drawn = state
            self._fill(lookup, wanted)
        for layer in self._layers():
            raise_above_pictures(self.pane, layer)

    def _fill(self, lookup: Lookup, wanted: NDArray[np.intp]) -> None:
        pixel, first = 1 / self.pane.view.scale, wanted[:_MOST_SHAPES]
        exact = self.shapes is not None and self.shapes.mode != "pan_zoom"  # It may be edited.
        chosen: list[int] = []
        rows: list[tuple[Annotation, int, Vertices]] = []
        vertices = 0
        for position in first:
            annotation = lookup.annotations[position]
            more = shapely.get_num_coordinates(annotation.geometry)
            fits = vertices + more <= _MOST_VERTICES
            lines = drawn_lines(annotation, pixel, exact=exact) if fits else []
            if lines and len(rows) + len(lines) <= _MOST_SHAPES:
                rows += [(annotation, strand, line) for strand, line in enumerate(lines)]
                chosen, vertices = [*chosen, position], vertices + more
        if rows or self.shapes is not None:
            self._fill_shapes(rows, pixel)
        rest = np.setdiff1d(wanted, chosen, assume_unique=True)
        if len(rest) or (self.vectors is not None and len(self.vectors.data)):
            self._fill_vectors(lookup, rest, pixel)

    def _fill_shapes(self, rows: list[tuple[Annotation, int, Vertices]], pixel: float) -> None:
        layer = self.prepare()
        kept = {self._rows[r][0].id for r in layer.selected_data if r < len(self._rows)}
        data, style = _as_shapes(rows, pixel)
        self._drawing = True
        # Each step would otherwise redraw the layer and measure the whole scene again.
        with layer.events.blocker_all():
            layer.selected_data = set()
            layer.data = []
            if rows:
                layer.add(data, **style)
            layer.features, layer.feature_defaults = {"row": np.arange(len(rows))}, {"row": -1}
            layer.current_edge_width, layer.current_edge_color = LINE * pixel, UNCLASSIFIED
            layer.current_face_color = "transparent"
        self._rows = [(*row[:2], now.copy()) for row, now in zip(rows, layer.data, strict=True)]
        if kept:
            layer.selected_data = {n for n, row in enumerate(rows) if row[0].id in kept}
        layer.refresh(thumbnail=False)
        self._drawing = False

    def _fill_vectors(self, lookup: Lookup, rest: NDArray[np.intp], pixel: float) -> None:
        if self.vectors is None:
            self.vectors = self._add(Vectors, "More annotations", vector_style="line")
            self.vectors.editable = False
        segments, owners = _segments(lookup, rest, pixel)
        colours = [each.shown_colour for each in lookup.annotations[rest]]
        names, which = np.unique(colours or [UNCLASSIFIED], return_inverse=True)
        starts, ends = IN_PIXELS.to_world(segments).transpose(1, 0, 2)
        with self.vectors.events.blocker_all():
            self.vectors.data = np.stack([starts, ends - starts], axis=1)
            self.vectors.edge_width = 0.8 * LINE * pixel
            if len(owners):
                self.vectors.edge_color = transform_color(list(names))[which[owners]]
        self.vectors.refresh(thumbnail=False)

    def _on_edit(self, event: Any) -> None:
        if not self._drawing:
            self._editing = True
            if str(event.action).endswith("ed"):  # Else a drag is still going on.
                self._edited.start()

    def _on_mode(self, event: Any) -> None:
        if event.mode == "transform":  # It would move them all off their tissue.
            event.source.mode = "select"
        if self._editing:
            self._edited.start()
        self._drawn = None
        self._soon.start()

    def _as_layer_data(self) -> tuple[list[Vertices], dict[str, Any], str]:
        """What napari saves or duplicates: every strand exactly, not what suits the view."""
        pixel, listed = 1 / self.pane.view.scale, self.annotations.saved if self.annotations else ()
        rows = [
            (each, strand, line)
            for each in listed
            for strand, line in enumerate(drawn_lines(each, pixel, exact=True))
        ]
        data, style = _as_shapes(rows, pixel)
        state = {"name": _NAME, "ndim": 2, "metadata": {SHOWS_ANNOTATIONS: True}, **style}
        return data, state | self.pane.frame.placement(), "shapes"

    def _take_edits(self) -> None:
        if not self._editing or (layer := self.shapes) is None or self.annotations is None:
            return
        put: list[Annotation] = []
        untouched = dict(enumerate(self._rows))
        changed: dict[str, dict[int, Vertices | None]] = defaultdict(dict)
        for row, kind, data in zip(
            layer.features["row"], layer.shape_type, layer.data, strict=True
        ):
            xy = IN_PIXELS.to_slide(data)
            if (known := untouched.pop(row, None)) is None:  # A new shape copies another's row.
                with suppress(EmptyShapeError):
                    put.append(from_shape(kind, xy))
            elif not np.array_equal(known[2], data):
                changed[known[0].id][known[1]] = strand_of(known[0], xy)
        for annotation, strand, _ in untouched.values():
            changed[annotation.id][strand] = None
        added, gone = [each.id for each in put], []
        for id_, annotation in {row[0].id: row[0] for row in self._rows}.items():
            if id_ in changed and not annotation.is_locked:
                try:
                    put.append(with_strands(annotation, changed[id_]))
                except EmptyShapeError:
                    gone.append(id_)
        self._editing, self._drawn = False, None
        self.annotations.change(put, gone)
        if added:
            self.annotations.select(added)
        self.draw()


def _as_shapes(
    rows: list[tuple[Annotation, int, Vertices]], pixel: float
) -> tuple[list[Vertices], dict[str, Any]]:
    closed = [each.kind in ("outline", "point") and len(line) > 3 for each, _, line in rows]
    lines = [row[2][: -1 if ring else None] for row, ring in zip(rows, closed, strict=True)]
    return list(map(IN_PIXELS.to_world, lines)), {
        "shape_type": ["polygon" if ring else "path" for ring in closed],
        "edge_color": [each.shown_colour for each, _, _ in rows],
        "face_color": "transparent",
        "edge_width": LINE * pixel,
    }


def raise_above_pictures(pane: Pane, layer: Layer) -> None:
    layers = pane.viewer.layers
    above = list(layers)[layers.index(layer) + 1 :]
    if any(not isinstance(other, Shapes | Points | Vectors) for other in above):
        layers.move(layers.index(layer), len(layers))


def _segments(
    lookup: Lookup, positions: NDArray[np.intp], pixel: float
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """(n, 2, 2) ends of lines, no finer than the screen shows, and which position each is for."""
    geometries = lookup.geometries[positions]
    is_area = shapely.get_dimensions(geometries) == 2
    large = lookup.spans[positions] > _SMALLEST_WITH_DETAIL * pixel
    areas = np.flatnonzero(is_area & large)[:_MOST_DETAILED]
    others = np.flatnonzero(~is_area)
    others = others[shapely.get_num_coordinates(geometries[others]).cumsum() <= _MOST_DETAILED]
    simple = shapely.simplify(
        shapely.boundary(geometries[areas]), pixel / 2, preserve_topology=False
    )
    rings, of_area = shapely.get_parts(simple, return_index=True)
    xy, of_ring = shapely.get_coordinates(rings, return_index=True)
    joined = of_ring[1:] == of_ring[:-1]
    segments = [np.stack([xy[:-1], xy[1:]], axis=1)[joined]]
    owners = [areas[of_area[of_ring[1:][joined]]]]
    for other in others:
        for line in drawn_lines(lookup.annotations[positions[other]], pixel):
            segments.append(np.stack([line[:-1], line[1:]], axis=1))
            owners.append(np.full(len(line) - 1, other))
    # What is too small or too many to draw in full is a dot.
    dotted = np.setdiff1d(np.arange(len(positions)), np.r_[areas, others], assume_unique=True)
    specks, spots = dotted[is_area[dotted]], dotted[~is_area[dotted]]
    xy, of_spot = shapely.get_coordinates(geometries[spots], return_index=True)
    middles = lookup.bounds[positions[specks]].reshape(-1, 2, 2).mean(axis=1)
    segments.append(np.vstack([xy, middles])[:, None] + np.multiply([(-1, 0), (1, 0)], pixel))
    owners += [spots[of_spot], specks]
    return np.concatenate(segments), np.concatenate(owners)
