"""The one dock that holds every part, in the order of the work."""

from importlib import import_module

import napari
from qtpy.QtWidgets import QSizePolicy, QTabWidget

from napari_splice.gui.archive.part import ArchivePart
from napari_splice.gui.collage.part import CollagePart
from napari_splice.gui.latent_map.part import LatentMapPart
from napari_splice.gui.reconstruction.part import ReconstructionPart
from napari_splice.gui.similar.part import SimilarPart
from napari_splice.gui.slide.part import SlidePart


class Dock(QTabWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.slide = SlidePart(napari_viewer)
        self.collage = CollagePart(napari_viewer)
        self.similar = SimilarPart(napari_viewer)
        self.reconstruction = ReconstructionPart(napari_viewer)
        self.archive = ArchivePart(napari_viewer)
        self.latent_map = LatentMapPart(napari_viewer)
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
        # napari opens a dropped slide on the window's thread, which would wait for dask and zarr.
        self.slide.workspace.task_for(self).start(
            "Preparing to read", lambda _: import_module("napari_splice.slide.arrays")
        )
