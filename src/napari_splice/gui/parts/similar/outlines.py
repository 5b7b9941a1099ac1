"""A search on its slide."""

from napari_splice.embedding.regions import Region
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.marks import Mark, Marks
from napari_splice.gui.models.matches import MatchesModel
from napari_splice.gui.models.search import SearchModel
from napari_splice.gui.parts.similar.cards import MARK_COLOURS
from napari_splice.slide import Box


class SearchMarks(Marks):
    """The tissue that is searched with, and the examples that were taken from this slide."""

    def __init__(self, canvas: Canvas, search: SearchModel, matches: MatchesModel) -> None:
        super().__init__(canvas.main)
        self._search, self._matches = search, matches
        for signal in (search.changed, matches.chosen, canvas.main.slide_changed):
            signal.connect(self._outline)

    def _outline(self) -> None:
        question, result, pair = self._search.question, self._search.result, self._matches.pair
        if question is None:
            self.draw([])
            return
        region: Region | None = question.region
        if isinstance(region, Box) and result is not None:
            region = result.patches[0].box  # A click has grown.
        elif region is None and pair is not None:
            region = pair.query_box
        marks = [] if region is None else [Mark(region)]
        for like, examples in ((True, question.like), (False, question.unlike)):
            marks += [
                Mark(example.region, MARK_COLOURS[like], dashed=not like)
                for example in examples
                if example.case_id is None and example.region is not None
            ]
        self.draw(marks)
