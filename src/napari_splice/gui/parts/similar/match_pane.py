"""The open match, beside the query."""

from functools import partial

from qtpy.QtCore import QObject, QSize

from napari_splice.archive import Match, Pair
from napari_splice.errors import SpliceError
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.coordinates import centre
from napari_splice.gui.canvas.marks import Mark, Marks
from napari_splice.gui.canvas.panes import SideBySide, SidePane
from napari_splice.gui.canvas.streaming import with_levels
from napari_splice.gui.models.archive import ArchiveModel, diagnosis_of
from napari_splice.gui.models.matches import MatchesModel
from napari_splice.gui.models.task import Task
from napari_splice.gui.parts.similar.heat import Heat
from napari_splice.gui.parts.similar.scenes import Fields, Scene, field_around
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide

_SURROUNDINGS = 1.5  # The side of what is shown, in sides of what matched.


class MatchPane(QObject):
    """Both panes show what matched, at one magnification. The user's own stays while they step."""

    def __init__(
        self, canvas: Canvas, sides: SideBySide, archives: ArchiveModel, matches: MatchesModel
    ) -> None:
        super().__init__(canvas)
        self.task = Task(self)
        self.own_heat = Heat(canvas, canvas.main, matches.own_heat)
        self.heat: Heat | None = None
        self.marks: Marks | None = None
        self._canvas, self._sides, self._archives, self._matches = canvas, sides, archives, matches
        self._shown: Match | None = None
        self._placed: object = None
        self._painted: dict[SidePane, tuple[Heat, Marks]] = {}
        matches.chosen.connect(self._open)
        sides.changed.connect(self._notice_closing)
        self.task.cancelled.connect(partial(matches.choose, None))

    def _open(self) -> None:
        match, pair = self._matches.match, self._matches.pair
        self.task.reset()
        if match is None or pair is None:
            if self._sides.owner is self:
                self._sides.close()
            return
        if self._shown and self._shown.case == match.case and self._sides.panes[0].shown:
            self._place(self._sides.panes[0], match, pair, first=False)
            return
        opener = self._archives.opener(match.case)
        if self.heat is not None:
            self.heat.allow(False)

        def work(_: Progress) -> Slide | str:
            try:
                return with_levels(opener())
            except SpliceError as error:
                return str(error)

        self.task.start("Opening the match", work, partial(self._show, match, pair))

    def _show(self, match: Match, pair: Pair, slide: Slide | str) -> None:
        own, first = self._canvas.current.slide, self._sides.owner is not self
        assert own is not None
        title = f"{diagnosis_of(match.case)} · {match.case.name}"
        if isinstance(slide, str):
            title = f"Offline · {diagnosis_of(match.case)} · stored overview"
        (pane,) = self._sides.open(self, f"Your slide · {own.name}", [title])
        if pane not in self._painted:  # Which pane comes first changes as others are closed.
            self._painted[pane] = Heat(self._canvas, pane, self._matches.match_heat), Marks(pane)
        self.heat, self.marks = self._painted[pane]
        self._shown, self._placed = match, None
        if isinstance(slide, str):
            self._show_overview(pane, match, pair)
            self.task.fail(slide)
        else:
            pane.show_slide(slide)
            self._place(pane, match, pair, first)
        pane.anonymous_title = f"Match from the archive · {diagnosis_of(match.case)}"

    def _place(self, pane: SidePane, match: Match, pair: Pair, first: bool) -> None:
        main = self._canvas.main
        assert main.frame.mpp is not None and self.marks is not None and self.heat is not None
        if first:
            square = QSize(1, 1)
            field = Fields.of(pair, main.frame.mpp, match.case.mpp, square).own
            main.go_to(field_around(field, square, _SURROUNDINGS * field.height))
        places = match.case.id, centre(pair.query_box), centre(pair.match_box)
        if first or places != self._placed:  # Else only the ranking is new, and the view stays.
            self._placed = places
            main.look_at(places[1])
            pane.link_at(*places[1:])
        self.marks.draw([Mark(pair.match_box)])
        self.heat.allow(True)

    def _show_overview(self, pane: SidePane, match: Match, pair: Pair) -> None:
        """The pane has no slide then, so it counts in the pixels of the main one."""
        frame = self._canvas.main.frame
        assert self.marks is not None
        pixels, box = pair.match_thumbnail, pair.patch_box
        if match.overview is not None:
            pixels, box = match.overview.picture, match.overview.box
        box, hit = (
            Box(*(round(value * match.case.mpp / frame.step) for value in each))
            for each in (box, pair.match_box)
        )
        pane.link(False)
        pane.show_layers([])
        pane.go_to(Box(*box[:3], round(box.height * 1.25)))  # Clear of the scale bar.
        self.marks.draw([Scene(pixels, box, [Mark(hit)])])

    def _notice_closing(self) -> None:
        self.own_heat.allow(self._sides.owner in (None, self))
        if self._sides.owner is not self and self._shown is not None:
            assert self.heat is not None and self.marks is not None
            self._shown = None
            self.heat.allow(False)
            self.marks.draw([])
            self._matches.choose(None)
