"""The Slide part's controls."""

from functools import partial

import napari
from qtpy.QtWidgets import QLabel

from napari_splice.gui.calibration import CalibrationEntry
from napari_splice.gui.controls import Text, button, narrow_list, pixmap, row, toggle
from napari_splice.gui.keys import MAGNIFICATIONS
from napari_splice.gui.part import Part
from napari_splice.gui.slide.overview import OverviewMap
from napari_splice.gui.task_bar import TaskBar
from napari_splice.slide import Slide

_LABEL_SIDE = 200


class SlidePart(Part):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self.chooser = narrow_list()
        self.chooser.setToolTip("The open slides")
        self.chooser.activated.connect(self._choose)
        self.previous = button("◀ Previous", partial(workspace.step, -1), "In its folder (Page Up)")
        self.next = button("Next ▶", partial(workspace.step, 1), "In its folder (Page Down)")
        self.close_button = button("Close", workspace.close_current)
        self.map = OverviewMap(workspace)
        self.fit = button("Fit", workspace.go_to, "Key 0")
        self.objectives = {
            power: button(f"{power}×", partial(workspace.magnify, power), f"Key {key}")
            for key, power in enumerate(MAGNIFICATIONS, 1)
        }
        self.magnification = Text()
        self.facts = Text()
        self.calibration = CalibrationEntry(workspace)
        self.label_button = toggle("Show label", self._show_label, "The label may name the patient")
        self.label = QLabel()
        self._label_task = workspace.task_for(self)
        self.lay_out_for_slide(
            "to browse it",
            self.chooser,
            row(self.previous, self.next, button("Open…", self.open_slide), self.close_button),
            self.map,
            row(self.fit, *self.objectives.values()),
            self.magnification,
            self.facts,
            self.calibration,
            self.label_button,
            TaskBar(self._label_task),
            self.label,
            grow=self.map,
        )
        workspace.current_changed.connect(self._follow)
        workspace.slides_changed.connect(self._list_slides)
        workspace.view_changed.connect(self._show_magnification)
        self._follow()

    def _choose(self, position: int) -> None:
        self.workspace.make_current(self.workspace.slides[position])
        self.workspace.select_slide_layer()

    def _list_slides(self) -> None:
        slides, current = self.workspace.slides, self.workspace.current
        self.chooser.clear()
        self.chooser.addItems([shown.slide.name for shown in slides])
        self.chooser.setCurrentIndex(slides.index(current) if current in slides else -1)

    def _follow(self) -> None:
        self._list_slides()
        self.label_button.setChecked(False)
        self._show_label(False)
        if (shown := self.workspace.current) is None:
            return
        self.facts.setText(describe(shown.slide))
        self.label_button.setVisible(shown.slide.has_label)
        for objective in self.objectives.values():
            objective.setEnabled(shown.slide.mpp is not None)
        self._show_magnification()

    def _show_magnification(self) -> None:
        if (shown := self.workspace.current) is None:
            return
        power = shown.frame.magnification(self.workspace.viewer)
        enlarged = self.workspace.viewer.scene.camera.zoom * shown.frame.step > 1.1
        text = f"Viewing at {power:.3g}×" if power else "Magnification unknown"
        self.magnification.setText(f"{text}, enlarged beyond the scan" if enlarged else text)

    def _show_label(self, wanted: bool) -> None:
        self._label_task.reset()
        self.label.clear()
        if wanted and (shown := self.workspace.current) is not None:
            slide = shown.slide
            self._label_task.start(
                "Reading the label",
                lambda _: slide.label(),
                lambda rgb: self.label.setPixmap(pixmap(rgb, _LABEL_SIDE)),
            )


def describe(slide: Slide) -> str:
    _, _, width, height = slide.bounds
    pixels = f"{slide.lossy or slide.format}, {slide.size[0]:,} × {slide.size[1]:,} px"
    if slide.mpp is None:
        return f"{pixels}\nUncalibrated: {slide.calibration.source}"
    millimetres = f"{width * slide.mpp / 1000:.3g} × {height * slide.mpp / 1000:.3g} mm"
    return f"{pixels}, {millimetres}\n{slide.mpp:.4g} µm per pixel: {slide.calibration.source}"
