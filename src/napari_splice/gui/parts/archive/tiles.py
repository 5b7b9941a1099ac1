"""Whether an archive indexes every tile, and how far that has come."""

from qtpy.QtWidgets import QWidget

from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.widgets.controls import (
    Text,
    button,
    choice,
    column,
    literal,
    row,
    show_choice,
)
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.words import counted

_EXTENTS = {"every tile of tissue": True, "collages only (quicker, smaller)": False}
_ABOUT = (
    "With every tile, a search for a spot or an outline looks at all the tissue of every case. "
    "With collages only, it looks at the few patches that stand for each slide. Slides on a server "
    "keep to their collage until you choose every tile, since that reads nearly all of them."
)


class TileIndexing(QWidget):
    def __init__(self, model: ArchiveModel) -> None:
        super().__init__()
        self._model = model
        self.extent = choice(_EXTENTS, True, lambda: model.choose_tiles(self.extent.currentData()))
        self.extent.setToolTip(literal(_ABOUT))
        self.state, self.bar = Text(), TaskBar(model.tiling)
        self.start = button("Index their tiles", model.add_tiles)
        line = row("Index", self.extent, grow=self.extent)
        column(line, self.state, self.start, self.bar, on=self)
        for signal in (model.changed, model.working.changed, model.tiling.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        model, running = self._model, self._model.tiling.running
        waiting = model.indexes_tiles and model.lacking_tiles > 0 and model.idle
        if model.idle and not model.loading.running:
            show_choice(self.extent, model.indexes_tiles)
        self.extent.setEnabled(model.idle)
        self.start.setVisible(waiting and not running)
        if running:
            self.state.setText(
                "You can search now. A slide is found by its collage until its tiles are done."
            )
        else:
            slides = counted(model.lacking_tiles, "slide")
            self.state.setText(f"Only the collage is searched for {slides} so far." * waiting)
