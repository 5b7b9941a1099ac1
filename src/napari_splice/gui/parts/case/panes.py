"""Up to four slides side by side, and the alignment by which they follow one another."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from numpy.typing import ArrayLike
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QWidget

from napari_splice.alignment import Alignment, align, align_by_points
from napari_splice.gui.canvas.canvas import Canvas, next_in_folder
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.canvas.panes import SideBySide, SidePane
from napari_splice.gui.canvas.places import Fit, Link
from napari_splice.gui.canvas.streaming import with_levels
from napari_splice.gui.models.session import State
from napari_splice.gui.models.task import Task
from napari_splice.gui.models.tray import TrayModel
from napari_splice.gui.parts.case.two_points import TwoPoints
from napari_splice.gui.widgets.bar import RIGHT_HALF, bar_button
from napari_splice.gui.widgets.floating import Notice
from napari_splice.location import Location, as_location, canonical
from napari_splice.progress import Progress
from napari_splice.slide import Slide

MOST_BESIDE = 3
_UNSURE = "Align is not sure that this is the same tissue. Check it, or correct it with Two points."
_NOT_LINKED = "This may be other tissue, so it moves alone. Use Align or Two points to link it."


class _Slot(QObject):
    """What a pane needs while it shows a slide of the case."""

    def __init__(self, pane: SidePane, swap: Callable[[], object]) -> None:
        super().__init__(pane)
        self.aligning = Task(self)
        self.notice = Notice(pane.surface)
        self.notice.follow(self.aligning)
        self.swap: QWidget = bar_button(
            "⇄", swap, "Make this the first slide, which the dock is about"
        )
        pane.heading.add(self.swap, RIGHT_HALF + 30)

    def clear(self) -> None:
        self.aligning.reset()
        self.notice.say("")


class CasePanes(QObject):
    changed = Signal()
    """A pane shows another slide, or there are other panes."""

    def __init__(self, canvas: Canvas, sides: SideBySide, tray: TrayModel) -> None:
        super().__init__(canvas)
        self._canvas, self._sides, self._tray = canvas, sides, tray
        self.slots: dict[SidePane, _Slot] = {}
        self._opening: dict[Pane, Task] = defaultdict(self._task)
        self._asked: dict[Pane, Location] = {}  # So that Next gets past a file that will not open.
        self._adding, self._waiting = self._task(), list[tuple[Location, bool]]()
        self._aligns = False  # Once the user has asked, each further slide is aligned too.
        self.two_points = TwoPoints(canvas, lambda: self.panes, self._align_by_points)
        self.align_button = bar_button(
            "Align", self.align, "Lay the sections over each other, so that the panes move as one"
        )
        self.points_button = bar_button(
            "Two points", self._switch_two_points, self.two_points.tip, checkable=True
        )
        for control in (self.align_button, self.points_button):
            canvas.main.heading.add(control, RIGHT_HALF + 20)
        canvas.tools.changed.connect(self._refresh)
        canvas.current.changed.connect(self._follow_main)
        canvas.entering.connect(self._unlink)
        sides.changed.connect(self._follow_panes)
        canvas.session.keep("beside", self._save, self._restore)
        self._refresh()

    @property
    def panes(self) -> list[SidePane]:
        return self._sides.panes if self._sides.owner is self else []

    @property
    def active(self) -> Pane:
        """Where the tray puts a slide."""
        return self._canvas.active if self._canvas.active in self.panes else self._canvas.main

    def location(self, pane: Pane) -> Location | None:
        """The slide that was last asked for in `pane`."""
        return self._asked.get(pane, canonical(pane.slide.path)) if pane.slide else None

    def add(self, location: Location, *, linked: bool = True) -> None:
        """Show a slide in a new pane. If `linked`, it follows the first as it did last time."""
        if self._canvas.shown is None:
            self.put(location, self._canvas.main)
        elif len(self.panes) + len(self._waiting) + self._adding.running >= MOST_BESIDE:
            self._canvas.notice.say("Four slides are the most that fit. Close one of them first.")
        else:
            self._waiting.append((location, linked))
            self._adding.when_free(self._add_next)

    def put(self, location: Location, pane: Pane) -> None:
        """Show a slide instead of the one in `pane`."""
        self._asked[pane] = location
        self._open_in(pane, partial(self._tray.open, location))

    def step_in_folder(self, pane: Pane, by: int) -> None:
        def open_next() -> Slide:
            assert here is not None
            self._asked[pane] = there = next_in_folder(here, by)
            return self._tray.open(there)

        here = self.location(pane)
        self._open_in(pane, open_next)

    def take_dropped(self, pane: Pane, locations: list[Location]) -> None:
        if pane in self.panes:
            self.put(locations.pop(0), pane)
        for location in locations:
            self.add(location)

    def align(self) -> None:
        self._canvas.tools.use(None)
        self._aligns = True
        for pane in self.panes:
            self._align(pane, asked=True)

    def _task(self) -> Task:
        self._canvas.notice.follow(task := Task(self))
        return task

    def _open_in(self, pane: Pane, opener: Callable[[], Slide]) -> None:
        if isinstance(pane, SidePane):
            show = partial(self._show, pane)
            self._opening[pane].start("Opening the slide", lambda _: with_levels(opener()), show)
        else:
            self._canvas.open_with(opener)

    def _add_next(self) -> None:
        if not self._waiting:
            return
        location, linked = self._waiting.pop(0)

        def show(slide: Slide) -> None:
            count = len(self.panes) + 1
            pane = self._sides.open(self, "", [""] * count, self._sides.remove)[-1]
            self._show(pane, slide, linked)
            self._canvas.activate(pane)

        self._adding.start(
            "Opening the slide", lambda _: with_levels(self._tray.open(location)), show
        )
        self._adding.when_free(self._add_next)
        self._sides.make(len(self.panes) + 1)  # While the slide opens.

    def _show(self, pane: SidePane, slide: Slide, linked: bool = True) -> None:
        self._stop_two_points()
        self._slot(pane).clear()
        self._asked.pop(pane, None)
        pane.link_by(None)
        pane.show_slide(slide)
        pane.remembers = True
        pane.recall()
        if linked:
            self._link_again(pane)
        self._refresh()
        self.changed.emit()

    def _slot(self, pane: SidePane) -> _Slot:
        if pane not in self.slots:
            self.slots[pane] = _Slot(pane, partial(self._swap, pane))
            pane.linked_by_hand.connect(partial(self._note_by_hand, pane))
        return self.slots[pane]

    def _swap(self, pane: SidePane) -> None:
        assert pane.slide is not None and self._canvas.main.slide is not None
        first, other = self._canvas.main.slide.path, pane.slide.path
        pane.remembers = True
        pane.remember()
        self._canvas.open_with(partial(self._tray.open, other), then=partial(self.put, first, pane))

    def _unlink(self) -> None:
        """The main pane is about to show another slide, to which no link leads."""
        self._stop_two_points()
        for pane in self.panes:
            self._slot(pane).clear()
            pane.link_by(None)

    def _follow_main(self) -> None:
        self._asked.pop(self._canvas.main, None)
        if self._canvas.shown is None:
            self._adding.reset()
            self._waiting.clear()
            self._sides.close()
        for pane in self.panes:
            if not pane.linked:
                self._link_again(pane, leading=True)
        self.changed.emit()

    def _follow_panes(self) -> None:
        self._stop_two_points()
        for pane, slot in self.slots.items():
            if pane not in self.panes:
                slot.clear()
                self._opening[pane].reset()
        self._aligns &= bool(self.panes)
        self._refresh()
        self.changed.emit()

    def _link_again(self, pane: SidePane, *, leading: bool = False) -> None:
        main = self._canvas.shown
        if main is None or pane.shown is None or pane.shown.place is main.place:
            return
        if link := main.place.links.get(pane.shown.place.name):
            self._link(pane, link, leading=leading)
        elif self._aligns:
            self._align(pane, asked=False, leading=leading)

    def _align(self, pane: SidePane, *, asked: bool, leading: bool = False) -> None:
        main, first, other = self._canvas.main, self._canvas.main.slide, pane.slide
        if first is None or other is None:
            return
        near = None if leading or main.shows_all else main.view.centre

        def take(found: Alignment) -> None:
            if found.reliable or asked:
                fit = Fit.SURE if found.reliable else Fit.UNSURE
                self._link(pane, Link(found.matrix.astype(float), fit), leading=leading)
            self.slots[pane].notice.say("" if found.reliable else _UNSURE if asked else _NOT_LINKED)

        self._slot(pane).aligning.start(
            "Aligning", lambda p: align(first, other, p, near=near), take
        )

    def _align_by_points(self, pane: SidePane, on_main: ArrayLike, on_own: ArrayLike) -> None:
        first, other = self._canvas.main.slide, pane.slide

        def work(_: Progress) -> Link:
            assert first is not None and other is not None
            return Link(
                align_by_points(first, other, on_main, on_own).matrix.astype(float), Fit.POINTS
            )

        self._slot(pane).aligning.start("Aligning", work, partial(self._link, pane))

    def _link(self, pane: SidePane, link: Link, *, leading: bool = False) -> None:
        """If `leading`, the main pane comes to this one's place, unless another is linked to it."""
        leading &= not any(other.linked for other in self.panes)
        pane.remembers = False  # By itself, the slide is to open as the user turned it.
        pane.link_by(link.matrix, leading=leading)
        self._note(pane, link.fit)
        for shown in (self._canvas.main, pane):
            shown.remember()

    def _note_by_hand(self, pane: SidePane) -> None:
        if pane in self.panes:
            self.slots[pane].aligning.reset()
            self._note(pane, Fit.HAND)

    def _note(self, pane: SidePane, fit: Fit) -> None:
        main, slot = self._canvas.shown, self._slot(pane)
        assert main is not None and pane.shown is not None and pane.matrix is not None
        slot.notice.say("")
        names = {Fit.UNSURE: "Unsure", Fit.HAND: "Linked"}
        pane.link_button.setText(names.get(fit, "Aligned"))
        if fit is not Fit.UNSURE and pane.shown.place is not main.place:
            main.place.set_link(pane.shown.place, Link(pane.matrix, fit))

    def _switch_two_points(self) -> None:
        tools = self._canvas.tools
        for pane in self.panes:
            self._slot(pane).aligning.reset()
        tools.use(None if tools.current is self.two_points else self.two_points)

    def _stop_two_points(self) -> None:
        if self._canvas.tools.current is self.two_points:
            self._canvas.tools.use(None)

    def _refresh(self) -> None:
        for control in (self.align_button, self.points_button):
            control.setVisible(bool(self.panes))
        self.points_button.setChecked(self._canvas.tools.current is self.two_points)
        for pane, slot in self.slots.items():
            slot.swap.setVisible(pane in self.panes)

    def _save(self) -> State:
        shown = [(pane.slide.path.absolute(), pane.linked) for pane in self.panes if pane.slide]
        return {"slides": [[str(location), linked] for location, linked in shown]}

    def _restore(self, state: State) -> None:
        for location, linked in state["slides"][:MOST_BESIDE]:
            self.add(as_location(location), linked=bool(linked))
