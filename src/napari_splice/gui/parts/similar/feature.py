"""Find similar for one window: its models, and all that shows them outside the dock."""

from qtpy.QtCore import QObject

from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.panes import SideBySide
from napari_splice.gui.models.annotations import AnnotationModel
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.matches import MatchesModel
from napari_splice.gui.models.pictures import PictureModel
from napari_splice.gui.models.search import SearchModel
from napari_splice.gui.parts.similar.asking import Asking
from napari_splice.gui.parts.similar.gallery import Gallery
from napari_splice.gui.parts.similar.match_pane import MatchPane
from napari_splice.gui.parts.similar.outlines import SearchMarks


class FindSimilar(QObject):
    def __init__(
        self,
        canvas: Canvas,
        sides: SideBySide,
        archives: ArchiveModel,
        annotations: AnnotationModel,
    ) -> None:
        super().__init__(canvas)
        self.archives = archives
        self.pictures = PictureModel(canvas.current, archives)
        self.search = search = SearchModel(canvas.current, archives)
        self.matches = matches = MatchesModel(canvas.current, archives, search)
        self.asking = Asking(canvas, archives, annotations, search, matches)
        self.marks = SearchMarks(canvas, search, matches)
        self.gallery = Gallery(canvas, search, matches, self.pictures)
        self.match_pane = MatchPane(canvas, sides, archives, matches)
        canvas.session.keep("similar", search.save, search.restore)
