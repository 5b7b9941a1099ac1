"""The ruler, outline, arrow and point tools, and selecting and reshaping with Move."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QKeyEvent, QKeySequence, QMouseEvent

from napari_splice.annotation import Annotation
from napari_splice.annotation.annotation import EmptyShapeError, Vertices
from napari_splice.annotation.editing import with_handle_moved, without_overshoot
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.canvas.tools import Pointer, Tool
from napari_splice.gui.models.annotations import AnnotationModel, SlideAnnotations
from napari_splice.gui.parts.annotations.labels import REACH, Labels

_CLICK_SLACK = 4  # Screen pixels that a click may wander.
_FREEHAND_STEP = 3
_ADD, _CUT = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
_NO_KEYS = Qt.KeyboardModifier.NoModifier
EDITING_KEYS: dict[str, tuple[Callable[[SlideAnnotations], None], str]] = {
    "Del": (SlideAnnotations.delete_selected, "Delete the selected annotations"),
    "Backspace": (SlideAnnotations.delete_selected, "Delete the selected annotations"),
    "Ctrl+Z": (SlideAnnotations.undo, "Undo"),
    "Ctrl+Y": (SlideAnnotations.redo, "Redo"),
    "Ctrl+Shift+Z": (SlideAnnotations.redo, "Redo"),
}


class DrawingTool(Tool):
    """Collects level-0 `points` in one pane, shows what they make so far, and saves it."""

    def __init__(
        self, canvas: Canvas, model: AnnotationModel, labels: Mapping[Pane, Labels], *words: str
    ) -> None:
        super().__init__(*words)
        self.points: list[Vertices] = []
        self.modifiers = _NO_KEYS
        self._canvas, self._model, self._labels = canvas, model, labels
        self._target: tuple[Pane, SlideAnnotations] | None = None
        model.changed.connect(self._drop_if_slide_changed)

    def make(self, points: list[Vertices], selected: list[Annotation]) -> Annotation:
        """Raises EmptyShapeError while they make nothing."""
        raise NotImplementedError

    def started(self) -> None:
        self._model.set_visible(True)
        if (layer := self._labels[self._canvas.active].layer).slide is not None:
            layer.prepare()

    def stopped(self) -> None:
        self.drop()

    def key_pressed(self, event: QKeyEvent) -> bool:
        if self.points and event.key() == Qt.Key.Key_Escape:
            self.drop()
            return True
        return False

    def add_point(self, pointer: Pointer) -> bool:
        """Whether there is a slide to draw on. A click in another pane starts anew there."""
        if self._target is None or self._target[0] is not pointer.pane:
            self.drop()
            slide = self._labels[pointer.pane].layer.slide
            if (annotations := self._model.of(slide)) is None:
                if slide is not None:
                    self._canvas.notice.say(self._model.why_missing(slide))
                return False
            self._target, self.modifiers = (pointer.pane, annotations), pointer.modifiers
            self._model.set_visible(True)
        self.points.append(_on_slide(self._labels[pointer.pane], pointer.xy))
        return True

    def is_drawing_in(self, pointer: Pointer) -> bool:
        return self._target is not None and self._target[0] is pointer.pane

    def distance(self, pointer: Pointer, point: int) -> float:
        """On screen, from one of the points."""
        return float(np.hypot(*(pointer.xy - self.points[point]))) * pointer.pane.view.scale

    def hover(self, pointer: Pointer) -> None:
        if self._target is not None and self.is_drawing_in(pointer):
            points, draft = [*self.points, _on_slide(self._labels[pointer.pane], pointer.xy)], None
            with suppress(EmptyShapeError):
                draft = self.make(points, self._target[1].selected)
            path = np.array(points) if draft is None or self.modifiers else None
            self._labels[pointer.pane].show_draft(draft, path)

    def finish(self) -> None:
        if self._target is not None:
            annotations, points = self._target[1], self.points
            self.drop()
            with suppress(EmptyShapeError):
                annotations.add(self.make(points, annotations.selected))

    def drop(self) -> None:
        if self._target is not None:
            self._labels[self._target[0]].show_draft(None)
        self._target, self.points = None, []

    def _drop_if_slide_changed(self) -> None:
        if self._target is not None:
            pane, annotations = self._target
            if self._model.of(self._labels[pane].layer.slide) is not annotations:
                self.drop()


class RulerTool(DrawingTool):
    """A drag, or a click at each end."""

    def make(self, points: list[Vertices], selected: list[Annotation]) -> Annotation:
        return Annotation.ruler(points)

    def press(self, pointer: Pointer) -> None:
        if not self.is_drawing_in(pointer):
            self.add_point(pointer)

    def drag(self, pointer: Pointer) -> None:
        self.hover(pointer)

    def release(self, pointer: Pointer) -> None:
        if self.is_drawing_in(pointer) and self.distance(pointer, 0) > _CLICK_SLACK:
            self.add_point(pointer)
            self.finish()


class ArrowTool(RulerTool):
    def make(self, points: list[Vertices], selected: list[Annotation]) -> Annotation:
        return Annotation.arrow(points[0], points[-1])


class PointTool(DrawingTool):
    def make(self, points: list[Vertices], selected: list[Annotation]) -> Annotation:
        """It continues a count, by taking the class of the selected point."""
        point = Annotation.point(points[0])
        if len(selected) == 1 and (last := selected[0]).kind == "point":
            return replace(
                point, classification=last.classification, class_colour=last.class_colour
            )
        return point

    def press(self, pointer: Pointer) -> None:
        if self.add_point(pointer):
            self.finish()


class OutlineTool(DrawingTool):
    """One drag around the area, or clicks and drags that end at the start."""

    _clicked = False

    def make(self, points: list[Vertices], selected: list[Annotation]) -> Annotation:
        loop = Annotation.outline(points if self._clicked else without_overshoot(np.array(points)))
        chosen = selected[0] if len(selected) == 1 else None
        if chosen is None or chosen.kind != "outline" or chosen.is_locked:
            return loop
        if self.modifiers & _CUT:
            return chosen.reshaped(chosen.geometry - loop.geometry)
        return chosen.reshaped(chosen.geometry | loop.geometry) if self.modifiers & _ADD else loop

    def press(self, pointer: Pointer) -> None:
        self._clicked = self.is_drawing_in(pointer)
        if self._clicked and len(self.points) > 2 and self.distance(pointer, 0) < REACH:
            self.finish()
        else:
            self.add_point(pointer)

    def drag(self, pointer: Pointer) -> None:
        if self.is_drawing_in(pointer) and self.distance(pointer, -1) > _FREEHAND_STEP:
            self.add_point(pointer)
        self.hover(pointer)

    def release(self, pointer: Pointer) -> None:
        if self.is_drawing_in(pointer) and not self._clicked:
            span = np.ptp(self.points, axis=0).max() * pointer.pane.view.scale
            if len(self.points) > 2 and span > REACH:
                self.finish()

    def double_click(self, pointer: Pointer) -> None:
        if len(self.points) > 2:
            self.finish()

    def key_pressed(self, event: QKeyEvent) -> bool:
        key = event.key()
        if self.points and key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.finish()
        elif self._target and (
            key in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete)
            or event.matches(QKeySequence.StandardKey.Undo)
        ):
            self.points.pop()
            self._labels[self._target[0]].show_draft(None, np.reshape(self.points, (-1, 2)))
            if not self.points:
                self.drop()
        else:
            return super().key_pressed(event)
        return True


def drawing_tools(
    canvas: Canvas, model: AnnotationModel, labels: Mapping[Pane, Labels]
) -> dict[str, DrawingTool]:
    kinds: dict[Callable[..., DrawingTool], tuple[str, ...]] = {
        RulerTool: ("Ruler", "Measure a distance", "R", "Drag, or click both ends."),
        OutlineTool: (
            "Outline",
            "Outline and measure an area",
            "O",
            "Drag round it, or click its corners and double-click. "
            "Shift adds to the selected outline, Ctrl cuts from it.",
        ),
        ArrowTool: ("Arrow", "Point at something", "A", "Drag from the tail to the tip."),
        PointTool: ("Point", "Mark or count", "P", "Click each one."),
    }
    return {words[0]: kind(canvas, model, labels, *words) for kind, words in kinds.items()}


class Selecting(QObject):
    """With Move, a click selects and a handle reshapes. Any other drag moves the slide."""

    def __init__(self, canvas: Canvas, model: AnnotationModel, pane: Pane, labels: Labels) -> None:
        super().__init__(pane)
        self._canvas, self._model, self._pane, self._labels = canvas, model, pane, labels
        self._pressed_at: Vertices | None = None
        self._held: tuple[SlideAnnotations, Annotation, Vertices] | None = None
        pane.surface.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        match event.type():
            case QEvent.Type.MouseButtonPress if event.button() == Qt.MouseButton.LeftButton:
                return self._press(_position(event))
            case QEvent.Type.MouseMove if self._held is not None:
                self._labels.show_draft(self._reshaped(_position(event)))
                return True
            case QEvent.Type.MouseButtonRelease if event.button() == Qt.MouseButton.LeftButton:
                return self._release(event)
        return False

    def _press(self, screen: Vertices) -> bool:
        pane, tools = self._pane, self._canvas.tools
        active, annotations = pane.viewer.layers.selection.active, self._labels.layer.annotations
        napari_edits = active is not None and active.mode != "pan_zoom"
        if annotations is None or tools.current is not tools.move or napari_edits:
            return False
        self._pressed_at, handles = screen, self._labels.handles()
        distances = np.hypot(*(pane.view.to_screen(handles) - screen).T)
        if (distances <= REACH).any():
            self._canvas.activate(pane)
            self._held = annotations, annotations.selected[0], handles[distances.argmin()]
        return self._held is not None

    def _reshaped(self, screen: Vertices) -> Annotation | None:
        assert self._held is not None and self._pressed_at is not None
        (_, annotation, handle), view = self._held, self._pane.view
        to = view.to_slide(view.to_screen(handle) + screen - self._pressed_at)
        with suppress(EmptyShapeError):
            return with_handle_moved(annotation, handle, _on_slide(self._labels, to))
        return None

    def _release(self, event: QMouseEvent) -> bool:
        if self._pressed_at is None:
            return False
        screen, annotations = _position(event), self._labels.layer.annotations
        moved = np.abs(screen - self._pressed_at).max()
        if self._held is not None:
            self._labels.show_draft(None)
            if moved > 1 and annotations is self._held[0] and (new := self._reshaped(screen)):
                annotations.change([new])
        elif moved <= _CLICK_SLACK and annotations is not None and self._model.visible:
            view = self._pane.view
            hit = annotations.lookup.at(view.to_slide(screen), (REACH + 2) / view.scale)
            kept = {each.id for each in annotations.selected if event.modifiers() & (_ADD | _CUT)}
            annotations.select(kept ^ ({hit.id} if hit else set()))
        held, self._held, self._pressed_at = self._held, None, None
        return held is not None


def _position(event: QMouseEvent) -> Vertices:
    return np.array((event.position().x(), event.position().y()))


def _on_slide(labels: Labels, xy: Vertices) -> Vertices:
    """The nearest point of the slide, as finely as QuPath keeps it."""
    slide = labels.layer.slide
    return np.clip(xy, 0, slide.size if slide else None).round(2)
