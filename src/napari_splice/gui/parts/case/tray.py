"""The tray under the panes: a thumbnail for each slide of the folder or of the patient."""

from functools import partial
from typing import Any

from qtpy.QtCore import QAbstractListModel, QModelIndex, QPoint, QPointF, QRect, QSize, Qt
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPalette, QPen, QShowEvent, QWheelEvent
from qtpy.QtWidgets import (
    QHBoxLayout,
    QListView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.models.session import State
from napari_splice.gui.models.tray import Group, TrayModel
from napari_splice.gui.parts.case.panes import CasePanes
from napari_splice.gui.widgets.controls import (
    ACCENT,
    SMALL_STYLE,
    Text,
    button,
    column,
    literal,
    narrow_list,
    pixmap,
    row,
)
from napari_splice.gui.widgets.dialogs import ask_url, choose_slide
from napari_splice.location import Location, as_location, canonical

_CELL, _CAPTION, _BADGE = QSize(132, 92), 17, 22
_SIDE_WIDTH, _SCROLL_BAR = 150, 14


class Tray(QWidget):
    def __init__(self, canvas: Canvas, model: TrayModel, case: CasePanes) -> None:
        super().__init__()
        self.model, self._canvas, self._case = model, canvas, case
        self.automatic = False
        """Whether it comes up by itself for several slides, unless the user has put it away."""
        self._wanted = bool(canvas.session.stored().get("tray", {}).get("wanted", True))
        self.groups = narrow_list()
        self.groups.activated.connect(self._choose_group)
        self.list = Thumbnails(model, canvas, case)
        self.other = button("File…", self._add_file, "Show any slide beside this one")
        url = button("URL…", self._add_url, "Show a slide on a server beside this one")
        hint = Text("Click + to compare. Or compare with:", SMALL_STYLE)
        side = column(self.groups, hint, row(self.other, url))
        side.setFixedWidth(_SIDE_WIDTH)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 2, 0, 0)
        layout.addWidget(side)
        layout.addWidget(self.list, 1)
        self.setFixedHeight(_CELL.height() + _SCROLL_BAR + 4)
        canvas.strip.add("Slides", self, "The slides of this folder or patient (key T)")
        canvas.strip.buttons[self].clicked.connect(self._note_wish)
        canvas.keys.bind("T", self._switch, "Show or hide the tray of slides")
        canvas.keys.bind("PgDown", partial(self.step, 1), "Next slide")
        canvas.keys.bind("PgUp", partial(self.step, -1), "Previous slide")
        canvas.session.keep("tray", self._save, self._restore)
        model.changed.connect(self._follow)
        self._follow()

    def present(self) -> None:
        self._canvas.strip.present(self)

    def show_several(self, slides: list[Location]) -> None:
        """Come up with these slides, or else with the folder's."""
        if slides:
            self.model.choose(slides)
        else:
            self.model.show(Group.FOLDER)
        self.present()

    def step(self, by: int, pane: Pane | None = None) -> None:
        """Go through the tray's slides while it shows, and else through the folder's."""
        pane = pane if pane in self._case.panes else self._canvas.main
        if (here := self._case.location(pane)) is None:
            return
        listed = self.model.slides if self.isVisible() else self.model.groups[Group.FOLDER]
        if here not in listed or (len(listed) == 1 and self.model.listing.running):
            self._case.step_in_folder(pane, by)
        elif 0 <= (position := listed.index(here) + by) < len(listed):
            self._case.put(listed[position], pane)
        else:
            end, where = (
                "last" if by > 0 else "first",
                "the tray" if self.isVisible() else "its folder",
            )
            self._canvas.notice.say(f"{here.name} is the {end} slide in {where}.")

    def _switch(self, _: Pane) -> None:
        self._canvas.strip.buttons[self].click()

    def _note_wish(self, wanted: bool) -> None:
        self._wanted = wanted

    def _follow(self) -> None:
        model, strip = self.model, self._canvas.strip
        self.groups.clear()
        for group, slides in model.groups.items():
            if slides:
                self.groups.addItem(f"{group.capitalize()} ({len(slides):,})", group.value)
        self.groups.setCurrentIndex(self.groups.findData(model.group.value))
        strip.buttons[self].setEnabled(bool(model.slides))
        if not model.slides:
            strip.put_away(self)
        elif self.automatic and self._wanted and len(model.slides) > 1 and strip.current is None:
            self.present()

    def _choose_group(self) -> None:
        self.model.show(Group(self.groups.currentData()))

    def _add_file(self) -> None:
        if path := choose_slide(self, "Show a slide beside this one"):
            self._case.add(path)

    def _add_url(self) -> None:
        if url := ask_url(self):
            self._case.add(url)

    def _save(self) -> State:
        return {
            "wanted": self._wanted,
            "shown": self._canvas.strip.current is self,
            "group": self.model.group.value,
            "chosen": list(map(str, self.model.groups[Group.CHOSEN])),
        }

    def _restore(self, state: State) -> None:
        if state["chosen"]:
            self.model.choose(list(map(as_location, state["chosen"])))
        if self.model.groups[group := Group(state["group"])]:
            self.model.show(group)
        if state["shown"]:
            self.present()


class Thumbnails(QListView):
    """A click shows a slide in the pane in use, and a click on its + in a new pane."""

    def __init__(self, model: TrayModel, canvas: Canvas, case: CasePanes) -> None:
        super().__init__(uniformItemSizes=True, wrapping=False)
        self.setFlow(QListView.Flow.LeftToRight)
        self.setSelectionMode(QListView.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setStyleSheet("QListView { background: transparent; border: none; }")
        self._canvas, self._case = canvas, case
        self._places: dict[Pane, Location] = {}
        self.rows = _Rows(model, self)
        self.setModel(self.rows)
        self.setItemDelegate(_Painter(self))
        model.pictured.connect(self._repaint)
        for signal in (model.changed, case.changed, canvas.active_changed):
            signal.connect(self._follow)

    def badge(self, cell: QRect) -> QRect:
        return QRect(cell.right() - _BADGE - 3, cell.top() + 4, _BADGE, _BADGE)

    def panes_showing(self, location: Location) -> list[Pane]:
        panes = [self._canvas.main, *self._case.panes]
        return [pane for pane in panes if self._places.get(pane) == location]

    def is_active(self, pane: Pane) -> bool:
        return pane is self._case.active

    def mousePressEvent(self, event: QMouseEvent) -> None:
        at: QPoint = event.position().toPoint()
        if not (index := self.indexAt(at)).isValid():
            return
        location = self.rows.slides[index.row()]
        plain = event.button() == Qt.MouseButton.LeftButton and not event.modifiers()
        if plain and not self.badge(self.visualRect(index)).contains(at):
            self._case.put(location, self._case.active)
        else:
            self._case.add(location)
        self._canvas.active.surface.setFocus()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._follow()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Its first click has done the work."""

    def wheelEvent(self, event: QWheelEvent) -> None:
        bar, turn = self.horizontalScrollBar(), event.angleDelta()
        bar.setValue(bar.value() - (turn.x() or turn.y()))

    def _repaint(self) -> None:
        self.viewport().update()

    def _follow(self) -> None:
        panes = self._canvas.panes
        self._places = {pane: canonical(pane.slide.path) for pane in panes if pane.slide}
        self.rows.follow()
        if (here := self._places.get(self._case.active)) in self.rows.slides:
            index = self.rows.index(self.rows.slides.index(here))
            if not self.viewport().rect().contains(self.visualRect(index)):
                self.scrollTo(index, QListView.ScrollHint.PositionAtCenter)
        self._repaint()


class _Rows(QAbstractListModel):
    def __init__(self, tray: TrayModel, parent: QWidget) -> None:
        super().__init__(parent)
        self.tray = tray
        self.slides: list[Location] = []

    def follow(self) -> None:
        if self.slides != self.tray.slides:
            self.beginResetModel()
            self.slides = self.tray.slides
            self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.slides)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        location = self.slides[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            case, picture = self.tray.cases.get(location), self.tray.thumbnail(location)
            lines = [location.name, case and case.diagnosis, isinstance(picture, str) and picture]
            return literal("\n".join(line for line in lines if line))
        return location.name if role == Qt.ItemDataRole.DisplayRole else None


class _Painter(QStyledItemDelegate):
    def __init__(self, thumbnails: Thumbnails) -> None:
        super().__init__(thumbnails)
        self._list = thumbnails

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        return _CELL

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        rows, cell, centred = self._list.rows, option.rect, Qt.AlignmentFlag.AlignCenter
        location = rows.slides[index.row()]
        frame, found = cell.adjusted(3, 2, -3, -_CAPTION), rows.tray.thumbnail(location)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillRect(frame, QColor(128, 128, 128, 50))
        painter.setPen(option.palette.color(QPalette.ColorRole.Text))
        font = painter.font()
        font.setPointSize(8)
        painter.setFont(font)
        if isinstance(found, str):
            painter.drawText(frame, centred, "No picture")
        elif found is not None:
            ratio, keep = self._list.devicePixelRatioF(), Qt.AspectRatioMode.KeepAspectRatio
            smooth = Qt.TransformationMode.SmoothTransformation
            picture = pixmap(found).scaled(frame.size() * ratio, keep, smooth)
            place = QRect(QPoint(), picture.size() / ratio)
            place.moveCenter(frame.center())
            painter.drawPixmap(place, picture)
        name = painter.fontMetrics().elidedText(
            location.stem, Qt.TextElideMode.ElideMiddle, frame.width()
        )
        painter.drawText(cell.adjusted(0, cell.height() - _CAPTION, 0, 0), centred, name)
        if panes := self._list.panes_showing(location):
            line = (
                Qt.PenStyle.SolidLine
                if any(map(self._list.is_active, panes))
                else Qt.PenStyle.DotLine
            )
            painter.setPen(QPen(QColor(ACCENT), 3, line))
            painter.drawRect(frame)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(40, 44, 52, 170))
        painter.drawEllipse(badge := self._list.badge(cell).adjusted(2, 2, -2, -2))
        painter.setPen(QPen(QColor("white"), 2))
        middle = badge.toRectF().center()
        for arm in (QPointF(4, 0), QPointF(0, 4)):
            painter.drawLine(middle - arm, middle + arm)
        painter.restore()
