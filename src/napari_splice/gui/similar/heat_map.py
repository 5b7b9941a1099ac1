"""The map of tissue in the current slide that is like the searched region."""

from collections.abc import Iterator

import numpy as np
from napari.layers import Image
from napari.utils.colormaps import Colormap
from qtpy.QtCore import QObject

from napari_splice.embedding import HeatMap, like_tissue
from napari_splice.gui.archive.model import ArchiveModel
from napari_splice.gui.overlay import Tint
from napari_splice.gui.similar.model import SearchModel
from napari_splice.gui.task import Task
from napari_splice.gui.workspace import Workspace
from napari_splice.patching import survey
from napari_splice.progress import Progress

# Clear where unlike, then hues that no stain has.
_COLOURS = Colormap(
    [(0, 0.3, 1, 0), (0, 0.6, 1, 0.45), (0, 0.9, 0.3, 0.7), (1, 0.9, 0, 0.85)], name="likeness"
)


class LikeTissue(QObject):
    """One for a window: `workspace.model(LikeTissue)`."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.task = Task(self)
        self.overlay = Tint(workspace)
        self._workspace = workspace
        self._search = workspace.model(SearchModel)
        self._search.changed.connect(self._drop_if_stale)
        self.overlay.changed.connect(self._stop_if_deleted)

    def show(self, wanted: bool) -> None:
        self.task.reset()
        self.overlay.clear()
        shown, result = self._workspace.current, self._search.result
        archive = self._workspace.model(ArchiveModel).archive
        if not wanted or shown is None or result is None or archive is None:
            return
        slide = shown.slide

        def work(progress: Progress) -> Iterator[HeatMap]:
            recipe = archive.recipe
            lattice = survey(slide, recipe.collage, progress).lattice
            return like_tissue(slide, lattice, result.patches[0], recipe, progress)

        self.overlay.hide_others()
        self.task.stream("Mapping like tissue", work, self._draw)

    def _draw(self, heat: HeatMap) -> None:
        assert self._workspace.current is not None
        likeness, placement = self._workspace.current.fit_grid(
            np.nan_to_num(heat.similarity), heat.cell
        )
        if self.overlay.layer is not None:
            self.overlay.layer.data = likeness
            return
        self.overlay.show(
            Image(
                likeness,
                name="Like tissue",
                colormap=_COLOURS,
                contrast_limits=(0, 1),
                opacity=0.8,
                **placement,
            )
        )

    def _drop_if_stale(self) -> None:
        if self._search.result is None:
            self.show(False)

    def _stop_if_deleted(self) -> None:
        if self.overlay.layer is None:
            self.task.reset()
