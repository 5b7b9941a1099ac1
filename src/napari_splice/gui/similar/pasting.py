"""A photomicrograph from the clipboard."""

import atexit
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from qtpy.QtCore import QObject
from qtpy.QtWidgets import QApplication

from napari_splice.errors import OutputError
from napari_splice.gui.workspace import Workspace
from napari_splice.slide import Slide, open_slide


class Pasting(QObject):
    """Opens the clipboard's image as a slide, from a private file that goes with the window."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._folder = TemporaryDirectory(prefix="napari-splice-", ignore_cleanup_errors=True)
        self._numbers = count(1)
        workspace.destroyed.connect(self._folder.cleanup)
        atexit.register(self._folder.cleanup)

    def paste(self) -> None:
        image = QApplication.clipboard().image()
        if image.isNull():
            self._workspace.notice.say("The clipboard holds no image. Copy one, then paste again.")
            return
        path = Path(self._folder.name, f"Pasted image {next(self._numbers)}.png")

        def save_and_open() -> Slide:
            # The screen's resolution says nothing of the tissue's scale.
            image.setDotsPerMeterX(1)
            image.setDotsPerMeterY(1)
            if not image.save(str(path)):
                raise OutputError(f"Cannot write the pasted image to {path}.")
            return open_slide(path)

        self._workspace.open_with(save_and_open)
