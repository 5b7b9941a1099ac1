"""The current slide's collage."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from qtpy.QtCore import QObject, Signal

from napari_splice.embedding import Patch, Recipe, embed_collage, make_recipe
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.session import State
from napari_splice.gui.models.task import Task
from napari_splice.patching import (
    Collage,
    CollageSettings,
    Corrections,
    Polygon,
    Survey,
    load_corrections,
    select,
    survey,
)
from napari_splice.progress import Progress


class CollageModel(QObject):
    configured = Signal()
    surveyed = Signal()
    region_read = Signal()
    changed = Signal()
    """The collage is another one, or none."""
    replayed = Signal()
    embedded = Signal()

    def __init__(self, current: CurrentSlide) -> None:
        super().__init__(current)
        self.settings = CollageSettings()
        self.region: Sequence[Polygon] = ()
        """The part of the slide to which the user has restricted its collage and searches."""
        self.survey: Survey | None = None
        self.collage: Collage | None = None
        self.passes_shown = 0
        self.recipe: Recipe | None = None
        self.patches: list[Patch] = []
        """Those of the collage that have been embedded, by `recipe`."""
        self.surveying, self.selecting, self.embedding = Task(self), Task(self), Task(self)
        self._current, self._reading = current, Task(self)
        current.changed.connect(self._forget)
        current.corrected.connect(self.draw)
        current.corrected.connect(self._read_region)
        self._read_region()

    def draw(self) -> None:
        """Find the current slide's tissue, then its collage."""
        if (slide := self._current.slide) is None:
            return
        settings = self.settings
        self._forget_collage()
        self.surveying.start("Finding tissue", lambda p: survey(slide, settings, p), self._adopt)

    def configure(self, **changes: Any) -> None:
        """Change settings, which stay for the next slide, and follow them."""
        before, self.settings = self.settings, replace(self.settings, **changes)
        self.configured.emit()
        if self.settings.field_um != before.field_um:
            self.draw()
        elif self.survey is not None:
            self.selecting.when_free(self._select)

    def save(self) -> State:
        """Only what differs from the standard settings, which a later version may change."""
        standard = asdict(CollageSettings())
        return {name: v for name, v in asdict(self.settings).items() if v != standard[name]}

    def restore(self, state: State) -> None:
        if state:
            self.configure(**state)

    def replay(self, passes: int) -> None:
        """Show the collage as it stood after that many passes."""
        self.passes_shown = passes
        self.replayed.emit()

    def embed(self, encoder: str) -> None:
        slide, collage, settings = self._current.slide, self.collage, self.settings
        assert slide is not None and collage is not None

        def work(progress: Progress) -> Iterator[tuple[Recipe, Patch]]:
            recipe = make_recipe(encoder, settings, progress)
            return ((recipe, patch) for patch in embed_collage(slide, collage, recipe, progress))

        self._forget_patches()
        self.embedding.stream("Making barcodes", work, self._add_patch)

    def _add_patch(self, embedded: tuple[Recipe, Patch]) -> None:
        self.recipe, self.patches = embedded[0], [*self.patches, embedded[1]]
        self.embedded.emit()

    def _forget_patches(self) -> None:
        self.embedding.reset()
        self.recipe, self.patches = None, []
        self.embedded.emit()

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
        self._forget_patches()
        self.passes_shown = 0 if collage is None else len(collage.fields)
        self.changed.emit()

    def _forget_collage(self) -> None:
        self.selecting.reset()
        self.survey = None
        self._set(None)

    def _forget(self) -> None:
        self.surveying.reset()
        self._read_region()
        self._forget_collage()

    def _read_region(self) -> None:
        self.region = ()
        self._reading.reset()
        if (slide := self._current.slide) is not None:
            self._reading.start("Reading", lambda _: load_corrections(slide), self._take_region)

    def _take_region(self, corrections: Corrections) -> None:
        self.region = corrections.region
        self.region_read.emit()
