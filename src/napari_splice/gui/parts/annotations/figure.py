"""A figure of all panes as they are on screen, to copy or to save."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

import numpy as np
from napari.components.overlays import TextOverlay
from napari.layers import Image as ImageLayer
from numpy.typing import NDArray
from PIL import Image
from qtpy.QtCore import QPoint, QRect, QRectF, Qt
from qtpy.QtGui import QColor, QFont, QFontMetrics, QImage, QPainter, QPen, QRegion
from qtpy.QtWidgets import (
    QApplication,
    QCheckBox,
    QLineEdit,
    QMenu,
    QToolButton,
    QWidget,
    QWidgetAction,
)

from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.canvas.rendering import render_layers
from napari_splice.gui.canvas.view import View
from napari_splice.gui.models.task import Task
from napari_splice.gui.parts.annotations.labels import Labels
from napari_splice.gui.widgets.controls import button, column, literal, row
from napari_splice.gui.widgets.dialogs import choose_output
from napari_splice.progress import Progress
from napari_splice.slide import Slide
from napari_splice.slide.outputs import write_png

PRINT_WIDTH, PRINT_DPI = 3600, 300
_GAP, _MARGIN, _TEXT = 6, 8, 14  # In screen pixels.
_WARNING, _MARK = "#ffe9a8", "lossy_copy"
_WRAPPED = Qt.TextFlag.TextWordWrap | Qt.AlignmentFlag.AlignLeft
_RGBA = QImage.Format.Format_RGBA8888_Premultiplied


@dataclass(frozen=True)
class Panel:
    """All that a worker needs of a pane. `painted` has the panel's size in the figure."""

    view: View
    slide: Slide | None
    mpp: float | None
    tones: NDArray[np.uint8]
    """What the contrast and gamma of the slide's layer make of each grey level."""
    layers: tuple[NDArray[np.uint8], NDArray[np.uint8]] | None
    """The other layers, on black and on white."""
    painted: QImage
    caption: str
    warning: str


class FigureButton(QToolButton):
    """A click copies the figure. Its menu saves it, and holds the captions and settings."""

    def __init__(self, canvas: Canvas, labels: Mapping[Pane, Labels]) -> None:
        super().__init__(text="Figure", popupMode=QToolButton.ToolButtonPopupMode.MenuButtonPopup)
        self.setToolTip(literal("Copy all panes as a figure (Ctrl+C). The arrow offers more."))
        self.setStyleSheet("QToolButton { padding-right: 14px; }")
        self._canvas, self._labels = canvas, labels
        self._typed_for: list[Slide | str] = []
        self.task = Task(canvas)
        self.captions = [QLineEdit(placeholderText=f"Caption {letter}") for letter in "ABCD"]
        self.for_print = QCheckBox("Print resolution")
        self.identify = QCheckBox("Add titles and file names, which may identify patients")
        self.copy_button, self.save_button = button("Copy", self.copy), button("Save…", self.save)
        buttons = row(self.copy_button, self.save_button)
        panel = column(*self.captions, self.for_print, self.identify, buttons)
        panel.layout().setContentsMargins(6, 6, 6, 6)
        self.setMenu(menu := QMenu(self))
        self._holder = QWidgetAction(menu)
        self._holder.setDefaultWidget(panel)
        menu.addAction(self._holder)
        menu.aboutToShow.connect(self._follow_panes)
        self.clicked.connect(self.copy)
        canvas.notice.follow(self.task)
        canvas.main.slide_changed.connect(self._mark_screenshots)
        self._mark_screenshots()
        canvas.keys.bind("Ctrl+C", lambda _: self.copy(), "Copy a figure")

    def copy(self) -> None:
        def paste_ready(figure: QImage) -> None:
            QApplication.clipboard().setImage(figure)
            self._canvas.notice.tell("The figure is copied. Paste it into your presentation.")

        if taken := self._take():
            self.task.start("Making the figure", lambda p: compose(*taken, p), paste_ready)

    def save(self) -> None:
        self.menu().close()
        # The slide's name is not offered, since it may be a patient's.
        path = choose_output(self._canvas.window, "Save the figure", "figure", {"Picture": ".png"})
        if path is not None and (taken := self._take()):
            dpi = PRINT_DPI if self.for_print.isChecked() else None
            self._canvas.notice.save(path, lambda p: _write(path, compose(*taken, p), dpi))

    def _mark_screenshots(self) -> None:
        """napari's own screenshots leave out the badge of a lossy copy. This lies beneath it."""
        slide, overlays = self._canvas.main.slide, self._canvas.viewer.canvas.overlays
        lossy = str(slide.lossy or "") if slide else ""
        if lossy and _MARK not in overlays:
            style = {"color": "black", "box": True, "box_color": _WARNING, "font_size": 8}
            overlays[_MARK] = TextOverlay(position="bottom_left", **style)
        if _MARK in overlays:
            overlays[_MARK].update({"text": lossy, "visible": bool(lossy)})

    def _follow_panes(self) -> None:
        """A caption never passes to another slide."""
        slides = [pane.slide or pane.caption for pane in self._canvas.panes]
        for number, field in enumerate(self.captions):
            field.setVisible(number < len(slides))
            if slides[number : number + 1] != self._typed_for[number : number + 1]:
                field.clear()
        self._typed_for = slides
        self.menu().removeAction(self._holder)  # A menu measures only what is added to it.
        self.menu().addAction(self._holder)

    def _take(self) -> tuple[list[Panel], float, QFont] | None:
        canvas = self._canvas
        self.menu().close()
        if canvas.main.slide is None:
            canvas.notice.say("Open a slide first.")
            return None
        if canvas.viewer.canvas.grid.enabled or canvas.viewer.dims.ndisplay != 2:
            canvas.notice.say("A figure needs napari's grid and 3D view switched off.")
            return None
        self._follow_panes()
        scale = canvas.window.devicePixelRatioF()
        if self.for_print.isChecked():
            width = sum(pane.view.size[0] for pane in canvas.panes[: _columns(len(canvas.panes))])
            scale = max(scale, PRINT_WIDTH / width)
        panels = [self._panel(number, pane, scale) for number, pane in enumerate(canvas.panes)]
        return panels, scale, self.font()

    def _panel(self, number: int, pane: Pane, scale: float) -> Panel:
        labels, view, slide = self._labels[pane], pane.view, pane.slide
        labels.layer.draw()
        size = round(view.size[0] * scale), round(view.size[1] * scale)
        smooth = size if scale >= 2 else (2 * size[0], 2 * size[1])  # OpenGL's edges are jagged.
        own = pane.shown.layer if pane.shown else None
        others = [
            layer
            for layer in pane.viewer.layers
            if layer.visible and layer is not own and len(layer.data)
        ]
        layers = render_layers(pane, others, smooth) if others else None
        labels.shows_selection = False
        painted = _painted_over(pane, size, scale)
        labels.shows_selection = True
        letter = ascii_uppercase[number] if len(self._canvas.panes) > 1 else ""
        # A reconstruction has a title of our own words. Any other may name a patient.
        named = self.identify.isChecked() or pane.reconstructs
        words = (
            self.captions[number].text().strip(),
            pane.caption if named else pane.anonymous_title,
            f"Viewed at {pane.magnification_text}" if pane.magnification else "",
            "Mirrored" if view.mirrored else "",
        )
        caption = f"{letter}  {' · '.join(filter(None, words))}".strip()
        lossy = slide.lossy if slide else pane.reconstructs and "Computed from lossy compression"
        warning = str(lossy or "")
        return Panel(view, slide, pane.frame.mpp, _tones(own), layers, painted, caption, warning)


def _tones(layer: ImageLayer | None) -> NDArray[np.uint8]:
    (low, high), gamma = (layer.contrast_limits, layer.gamma) if layer else ((0, 255), 1)
    return (np.interp(np.arange(256), (low, high), (0, 1)) ** gamma * 255).round().astype(np.uint8)


def _painted_over(pane: Pane, size: tuple[int, int], scale: float) -> QImage:
    """The labels and marks that cover the whole pane, without the controls that float on it."""
    image = QImage(*size, _RGBA)
    image.fill(0)
    painter = QPainter(image)
    painter.scale(scale, scale)
    for child in pane.surface.children():
        if isinstance(child, QWidget) and child.isVisible() and child.size() == pane.surface.size():
            child.render(painter, QPoint(), QRegion(), QWidget.RenderFlag(0))
    painter.end()
    return image


def _columns(panes: int) -> int:
    return 2 if panes == 4 else panes


def compose(panels: Sequence[Panel], scale: float, font: QFont, progress: Progress) -> QImage:
    """The panels in the window's order, each above its caption. Any thread may call it."""
    font = QFont(font)
    font.setPixelSize(_TEXT)
    places, captions, top, columns = [], [], 0, _columns(len(panels))
    for first in range(0, len(panels), columns):
        left = 0
        for panel in panels[first : first + columns]:
            places.append(QRect(left, top, *panel.view.size))
            below = QRect(left + 2, places[-1].bottom() + 4, places[-1].width() - 4, 0)
            needed = QFontMetrics(font).boundingRect(below, _WRAPPED, panel.caption).height()
            captions.append(below.adjusted(0, 0, 0, needed + _GAP))
            left += panel.view.size[0] + _GAP
        top = max(caption.bottom() for caption in captions) + 1
    width = max(place.right() for place in places) + 1
    figure = QImage(round(width * scale), round(top * scale), QImage.Format.Format_RGB888)
    figure.fill(QColor("white"))
    painter = QPainter(figure)
    try:
        painter.setFont(font)
        for done, (panel, place, caption) in enumerate(zip(panels, places, captions, strict=True)):
            progress("Making the figure", done, len(panels))
            pixels, corner = _pixels(panel, scale), place.topLeft() * scale
            painter.resetTransform()
            shape = pixels.shape[1], pixels.shape[0], pixels.strides[0]
            painter.drawImage(corner, QImage(pixels.data, *shape, QImage.Format.Format_RGB888))
            painter.drawImage(corner, panel.painted)
            painter.scale(scale, scale)
            _finish(painter, panel, QRectF(place))
            painter.drawText(caption, _WRAPPED, panel.caption)
    finally:
        painter.end()
    return figure


def _pixels(panel: Panel, scale: float) -> NDArray[np.uint8]:
    import cv2

    from napari_splice.export.figure import read_view

    size = panel.painted.width(), panel.painted.height()
    if panel.slide is None:
        pixels = np.full((*size[::-1], 3), 255, np.uint8)
    else:
        pixels = cv2.LUT(read_view(panel.slide, panel.view.matrix * scale, size), panel.tones)
    if panel.layers is None:
        return pixels
    on_black, on_white = (cv2.resize(on, size, interpolation=cv2.INTER_AREA) for on in panel.layers)
    through = cv2.multiply(cv2.subtract(on_white, on_black), pixels, scale=1 / 255)
    return np.asarray(cv2.add(on_black, through), np.uint8)


def _finish(painter: QPainter, panel: Panel, place: QRectF) -> None:
    """The scale bar and any warning lie on the picture itself, so that cropping keeps them."""
    from napari_splice.export.figure import scale_bar

    metrics, inner = painter.fontMetrics(), place.adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
    painter.setPen(QPen(QColor("grey"), 0.5))
    painter.drawRect(place.adjusted(0.25, 0.25, -0.25, -0.25))
    unit = "µm" if panel.mpp else "px"
    length, text = scale_bar((panel.mpp or 1) / panel.view.scale, unit, place.width() / 4)
    plate = QRectF(0, 0, max(length, metrics.horizontalAdvance(text)) + 12, metrics.height() + 14)
    plate.moveBottomRight(inner.bottomRight())
    painter.fillRect(plate, QColor(255, 255, 255, 220))
    bar = QRectF(plate.center().x() - length / 2, plate.bottom() - 9, length, 4)
    painter.fillRect(bar, QColor("black"))
    painter.setPen(QColor("black"))
    painter.drawText(plate.adjusted(0, 2, 0, 0), Qt.AlignmentFlag.AlignHCenter, text)
    if panel.warning:
        needed = painter.boundingRect(inner, _WRAPPED, panel.warning)
        painter.fillRect(needed.adjusted(-4, -2, 4, 2), QColor(_WARNING))
        painter.drawText(inner, _WRAPPED, panel.warning)


def _write(path: Path, figure: QImage, dpi: int | None) -> None:
    size, data = (figure.width(), figure.height()), figure.constBits()
    data = data.asstring(figure.sizeInBytes()) if hasattr(data, "asstring") else data
    picture = Image.frombytes("RGB", size, bytes(data), "raw", "RGB", figure.bytesPerLine())
    picture.info["dpi"] = dpi and (dpi, dpi)
    write_png(path, picture, overwrite=True)
