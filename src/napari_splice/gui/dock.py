"""Makes a window's models, gives each part those that it needs, and holds the parts in a dock."""

from importlib import import_module

import napari
import numpy as np
from napari.layers import Image, Shapes
from qtpy.QtCore import QObject
from qtpy.QtWidgets import QSizePolicy, QStackedWidget, QTabWidget

from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.opening import SlideOpener
from napari_splice.gui.canvas.panes import SideBySide
from napari_splice.gui.canvas.picker import Picker
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.collage import CollageModel
from napari_splice.gui.models.latent_map import MapModel
from napari_splice.gui.models.reconstruction import CompressionModel, ReconstructionModel
from napari_splice.gui.models.task import Task
from napari_splice.gui.models.tray import TrayModel
from napari_splice.gui.parts.annotations.annotating import Annotating
from napari_splice.gui.parts.archive.part import ArchivePart
from napari_splice.gui.parts.case.panes import CasePanes
from napari_splice.gui.parts.case.resume import Resume
from napari_splice.gui.parts.case.tray import Tray
from napari_splice.gui.parts.collage.layers import CollageLayers
from napari_splice.gui.parts.collage.part import CollagePart
from napari_splice.gui.parts.collage.tissue import TissueEditor
from napari_splice.gui.parts.latent_map.layers import MapLayers
from napari_splice.gui.parts.latent_map.part import LatentMapPart
from napari_splice.gui.parts.reconstruction.panes import ReconstructionPanes
from napari_splice.gui.parts.reconstruction.part import ReconstructionPart
from napari_splice.gui.parts.reconstruction.whole_slide import CopyPane, WholeSlideControls
from napari_splice.gui.parts.similar.feature import FindSimilar
from napari_splice.gui.parts.similar.part import SimilarPart
from napari_splice.gui.parts.slide import SlidePart
from napari_splice.progress import Progress


class Parts(QObject):
    """One for a window, so that a part in the dock and the same part on its own agree."""

    @classmethod
    def of(cls, viewer: napari.Viewer) -> "Parts":
        canvas = Canvas.of(viewer)
        return canvas.findChild(cls) or cls(canvas)

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.canvas, current = canvas, canvas.current
        self.opener, self.panes = SlideOpener(canvas), SideBySide(canvas)
        self.annotating = Annotating.of(canvas)
        self.annotations = self.annotating.model
        self.archives = archives = ArchiveModel(current)
        self.collage_model = CollageModel(current)
        self._region, self._compression = ReconstructionModel(current), CompressionModel(self)
        self._map = MapModel(current, archives)
        self._picker = Picker(canvas)
        self._tissue = TissueEditor(canvas, self.collage_model)
        self._collage_layers = CollageLayers(canvas, self.panes, self.collage_model)
        self.finding = FindSimilar(canvas, self.panes, archives, self.annotations)
        self._region_panes = ReconstructionPanes(canvas, self.panes, self._region)
        self._copy_pane = CopyPane(canvas, self.panes, archives, self._compression)
        self._map_layers = MapLayers(canvas, self._map)
        self.tray_model = TrayModel(current, archives)
        self.case = CasePanes(canvas, self.panes, self.tray_model)
        self.tray, self.resume = Tray(canvas, self.tray_model, self.case), Resume(canvas, archives)
        self.opener.several_given.connect(self.tray.show_several)
        self.opener.dropped_beside.connect(self.case.take_dropped)
        canvas.session.keep("collage", self.collage_model.save, self.collage_model.restore)
        private.defer_layer_controls(canvas.qt_viewer)
        self.finding.search.changed.connect(self._outline_searched_region)
        archives.region_cleared.connect(self._tissue.region.clear)
        archives.region_cleared.connect(self._tissue.mask.clear)
        self.opener.archive_given.connect(archives.open)
        canvas.ask_before_closing(archives.working, "Work on the archive is not finished.")
        canvas.ask_before_closing(archives.tiling, "Tiles are still being indexed.")
        unsaved = "The slide being compressed will not be saved."
        canvas.ask_before_closing(self._compression.task, unsaved)
        # The first layer loads pint's units, which fails if two threads do so at once.
        Image(np.zeros((1, 1)))
        self.preparing = Task(self)
        self.preparing.start("Preparing", _warm_up)

    def _outline_searched_region(self) -> None:
        """Its layer may have been deleted, or a colleague's region may come from the archive."""
        if (result := self.finding.search.result) is not None:
            self._tissue.show_region(result.collage_region)

    def slide(self) -> SlidePart:
        listing = self.annotating.listing()
        return SlidePart(self.opener, self.canvas, self.resume, self.tray.step, listing)

    def collage(self) -> CollagePart:
        shown = self._tissue, self._collage_layers
        return CollagePart(self.opener, self.canvas.notice, self.collage_model, *shown)

    def similar(self) -> SimilarPart:
        return SimilarPart(self.opener, self.canvas.notice, self.finding)

    def reconstruction(self) -> ReconstructionPart:
        whole = WholeSlideControls(
            self.canvas.current, self._region, self._compression, self._copy_pane
        )
        shown = self._picker, self._region_panes, whole
        return ReconstructionPart(
            self.opener, self.canvas.notice, self._region, self.collage_model, *shown
        )

    def archive(self) -> ArchivePart:
        return ArchivePart(self.opener, self.canvas, self.archives, self.collage_model)

    def latent_map(self) -> LatentMapPart:
        return LatentMapPart(self.opener, self.canvas.notice, self._map, self._map_layers)


def _warm_up(_: Progress) -> None:
    """Do on a worker what the window would wait for at its first slide and its first outline."""
    import_module("napari_splice.slide.arrays")
    Shapes()


class Dock(QTabWidget):
    """Every part, in the order of the work."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        parts = self.parts = Parts.of(napari_viewer)
        self.slide, self.collage, self.similar = parts.slide(), parts.collage(), parts.similar()
        self.reconstruction, self.archive = parts.reconstruction(), parts.archive()
        self.latent_map = parts.latent_map()
        self.addTab(self.slide, "Slide")
        self.addTab(self.collage, "Collage")
        self.addTab(self.similar, "Find similar")
        self.addTab(self.reconstruction, "Reconstruction")
        self.addTab(self.archive, "Archive")
        self.addTab(self.latent_map, "Latent map")
        # Six tabs must fit the dock.
        self.tabBar().setStyleSheet("QTabBar::tab { padding: 3px 3px; font-size: 8pt; }")
        self.setUsesScrollButtons(False)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.currentChanged.connect(self._note_tab)
        parts.resume.tab_wanted.connect(self._show_tab)

    def _note_tab(self, index: int) -> None:
        self.parts.resume.tab = self.tabText(index)

    def _show_tab(self, name: str) -> None:
        for index in range(self.count()):
            if self.tabText(index) == name:
                self.setCurrentIndex(index)


def _alone(name: str) -> type[QStackedWidget]:
    """The manifest's widget for one part. napari passes its viewer only to a class."""

    class Alone(QStackedWidget):
        def __init__(self, napari_viewer: napari.Viewer) -> None:
            super().__init__()
            self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
            self.addWidget(getattr(Parts.of(napari_viewer), name)())

    return Alone


SlideAlone, CollageAlone, SimilarAlone = map(_alone, ("slide", "collage", "similar"))
ReconstructionAlone, ArchiveAlone = map(_alone, ("reconstruction", "archive"))
LatentMapAlone = _alone("latent_map")
