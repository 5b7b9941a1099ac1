"""The slide that the user is looking at."""

from pathlib import Path

from qtpy.QtCore import QObject, Signal

from napari_splice.slide import Slide
from napari_splice.slide.calibration import Calibration


class CurrentSlide(QObject):
    """Every model follows this one slide. The canvas says which it is."""

    leaving = Signal()
    """It is about to change: the last moment to store the user's edits."""
    changed = Signal()
    """Another slide, or none, is current, or the current one has a new µm/px."""
    corrected = Signal()
    """The user has changed its tissue mask or region."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.slide: Slide | None = None
        self.pasted: list[Path] = []
        """The files of pasted images, which go with the window."""

    def set(self, slide: Slide | None) -> None:
        self.slide = slide
        self.changed.emit()

    def calibrate(self, mpp: float) -> None:
        """Set and remember its µm/px."""
        if self.slide is not None:
            self.leaving.emit()
            self.slide.calibrate(mpp)
            self.changed.emit()

    def use(self, calibration: Calibration) -> None:
        """Take the µm/px that an archive has for it, without remembering that."""
        if (slide := self.slide) is None:
            return
        if calibration.mpp == slide.mpp:
            slide.calibration = calibration
        else:
            self.leaving.emit()
            slide.calibration = calibration
            self.changed.emit()

    @property
    def needs_calibration(self) -> bool:
        return self.slide is not None and self.slide.mpp is None and self.slide.brightfield

    @property
    def is_pasted(self) -> bool:
        return self.slide is not None and self.slide.path in self.pasted
