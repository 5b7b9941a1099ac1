"""The current slide's collage."""

from dataclasses import replace
from typing import Any

from qtpy.QtCore import QObject, Signal

from napari_splice.gui.task import Task
from napari_splice.gui.workspace import Workspace
from napari_splice.patching import Collage, CollageSettings, Survey, select, survey

PART_KEY = "splice_part"
"""In a layer's metadata: which part of an export the layer shows."""


class CollageModel(QObject):
    """One for a window: `workspace.model(CollageModel)`."""

    surveyed = Signal()
    changed = Signal()
    """The collage is another one, or none."""
    replayed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.settings = CollageSettings()
        self.survey: Survey | None = None
        self.collage: Collage | None = None
        self.passes_shown = 0
        self.surveying = Task(self)
        self.selecting = Task(self)
        self._workspace = workspace
        workspace.current_changed.connect(self._forget)
        workspace.corrected.connect(self.draw)

    def draw(self) -> None:
        """Find the current slide's tissue, then its collage."""
        if (shown := self._workspace.current) is None:
            return
        slide, settings = shown.slide, self.settings
        self._forget_collage()
        self.surveying.start("Finding tissue", lambda p: survey(slide, settings, p), self._adopt)

    def configure(self, **changes: Any) -> None:
        """Change settings, which stay for the next slide, and follow them."""
        before, self.settings = self.settings, replace(self.settings, **changes)
        if self.settings.field_um != before.field_um:
            self.draw()
        elif self.survey is not None:
            self.selecting.when_free(self._select)

    def replay(self, passes: int) -> None:
        """Show the collage as it stood after that many passes."""
        self.passes_shown = passes
        self.replayed.emit()

    def _adopt(self, found: Survey) -> None:
        self.survey = found
        self.surveyed.emit()
        self._select()

    def _select(self) -> None:
        if self.survey is not None:
            lattice, settings = self.survey.lattice, self.settings
            self.selecting.start("Choosing patches", lambda _: select(lattice, settings), self._set)

    def _set(self, collage: Collage | None) -> None:
        self.collage = collage
        self.passes_shown = 0 if collage is None else len(collage.fields)
        self.changed.emit()

    def _forget_collage(self) -> None:
        self.selecting.reset()
        self.survey = None
        self._set(None)

    def _forget(self) -> None:
        self.surveying.reset()
        self._forget_collage()
