"""A large picture of tissue with two lines under it: the query's, or a match's."""

from qtpy.QtCore import QEvent, QPointF, QRect, QRectF, QSize, Qt, Signal
from qtpy.QtGui import QColor, QFont, QMouseEvent, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QPushButton, QWidget

from napari_splice.archive import Match
from napari_splice.gui.models.archive import diagnosis_of, heading
from napari_splice.gui.parts.similar.scenes import Scene
from napari_splice.gui.widgets.controls import ACCENT, literal

PICTURE = QSize(176, 148)
MARK_COLOURS = {True: "#12a150", False: "#e5484d"}
MARK_NAMES = {True: "More like this", False: "Not like this"}
_CLOSENESS = {0: "Far", 1: "Less close", 2: "Close", 3: "Very close", None: ""}
_EXPLAINED = {
    0: "It is farther than this archive's cases usually are from each other, so it never votes.",
    1: "It is farther than most of the best matches that this archive's own cases find.",
    2: "It is as close as the best match that one of this archive's own cases usually finds.",
    3: "It is closer than most of the best matches that this archive's own cases find.",
    None: "The archive has too few cases to say how close it is.",
}
_BORDER, _LINE, _DOT = 3, 17, 11
_INSET = QSize(70, 52)
_BUTTON_STYLE = """
QPushButton {{ background: rgba(20, 20, 20, 200); color: white; font-size: 8pt; padding: 0;
               border-radius: 3px; }}
QPushButton:hover, QPushButton:checked {{ background: {colour}; }}
"""


class Card(QWidget):
    clicked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.scene: Scene | None = None
        self.inset: Scene | None = None
        self.title = self.caption = self.corner = ""
        self.border: str | None = None
        self.dots: int | None = None
        """How many of three are filled, before the caption."""
        self.frame = QRect(_BORDER, _BORDER, PICTURE.width(), PICTURE.height())
        self.setFixedSize(PICTURE + QSize(2 * _BORDER, 2 * _BORDER + 2 * _LINE))
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.rect().contains(event.pos()):
            self.clicked.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setOpacity(1 if self.isEnabled() else 0.45)
        if self.border:
            painter.fillRect(
                self.frame.adjusted(*[-_BORDER] * 2, *[_BORDER] * 2), QColor(self.border)
            )
        self._paint_picture(painter)
        self._paint_words(painter)
        painter.end()

    def _paint_picture(self, painter: QPainter) -> None:
        painter.fillRect(self.frame, QColor(128, 128, 128, 60))
        if self.scene is not None:
            self.scene.fill(painter, QRectF(self.frame))
        if self.inset is not None:
            inset = QRect(self.frame.topLeft(), _INSET)
            inset.moveRight(self.frame.right())
            self.inset.fill(painter, QRectF(inset))
            painter.setPen(QColor("grey"))
            painter.drawRect(inset.adjusted(0, 0, -1, -1))
        if self.corner:
            label = QRect(self.frame.topLeft(), self.fontMetrics().size(0, f" {self.corner} "))
            painter.fillRect(label, QColor(20, 20, 20, 190))
            painter.setPen(QColor("white"))
            painter.drawText(label, Qt.AlignmentFlag.AlignCenter, self.corner)

    def _paint_words(self, painter: QPainter) -> None:
        ink = self.palette().color(self.foregroundRole())
        line = QRect(_BORDER, self.frame.bottom() + _BORDER + 1, PICTURE.width(), _LINE)
        font = QFont(self.font())
        font.setBold(True)
        painter.setFont(font)
        painter.setPen(ink)
        _write(painter, line, self.title)
        line.translate(0, _LINE - 1)
        if self.dots is not None:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for dot in range(3):
                painter.setPen(QPen(QColor(ACCENT if dot < self.dots else "grey"), 1))
                painter.setBrush(QColor(ACCENT if dot < self.dots else "transparent"))
                painter.drawEllipse(QPointF(line.x() + 5 + dot * _DOT, line.center().y() + 1), 4, 4)
            line.setLeft(line.x() + 3 * _DOT + 3)
        painter.setFont(self.font())
        painter.setPen(ink)
        _write(painter, line, self.caption)


def _write(painter: QPainter, line: QRect, text: str) -> None:
    one_line = " ".join(text.split())
    fitted = painter.fontMetrics().elidedText(one_line, Qt.TextElideMode.ElideRight, line.width())
    painter.drawText(line, Qt.AlignmentFlag.AlignVCenter, fitted)


class MatchCard(Card):
    """Its buttons show while it is pointed at, open or marked."""

    marked = Signal(bool)
    pointed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.match: Match | None = None
        self.buttons: dict[bool, QPushButton] = {}
        self._open = False
        half = PICTURE.width() // 2
        for like, name in MARK_NAMES.items():
            control = self.buttons[like] = QPushButton(name, self, checkable=True)
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            control.setStyleSheet(_BUTTON_STYLE.format(colour=MARK_COLOURS[like]))
            control.setToolTip(f"Search again with this example (key {'L' if like else 'N'})")
            left = _BORDER + 1 + (0 if like else half)
            control.setGeometry(left, self.frame.bottom() - 22, half - 2, 21)
            control.clicked.connect(lambda _, like=like: self.marked.emit(like))

    def fill(self, match: Match, rank: int | None, voted: str, problem: str) -> None:
        """`rank` is None for a case that votes from further down, and `voted` names a column."""
        self.match, case = match, match.case
        # An example is close to itself, which says nothing.
        is_example = self.buttons[True].isChecked()
        self.title, self.dots = diagnosis_of(case), None if is_example else match.mark
        also = case.value(voted) if voted != "diagnosis" else case.site
        closeness = "Your example" if is_example else _CLOSENESS[match.mark]
        self.caption = " · ".join(filter(None, [closeness, also])) or case.name
        self.corner = " · ".join(filter(None, [str(rank or "Also votes"), problem and "Offline"]))
        details = [
            self.title,
            *(f"{heading(c)}: {value}" for c, value in case.values().items() if c != "diagnosis"),
            f"Slide: {case.location}",
            f"\n{_EXPLAINED[match.mark]} Its distance is {match.distance:.3g}.",
            *["It counts in the vote."] * match.votes,
            problem,
        ]
        self.setToolTip(literal("\n".join(filter(None, details))))
        self.setAccessibleName(f"{self.corner}. {self.title}. {self.caption}")
        self.update()

    def show_state(self, is_open: bool, mark: bool | None) -> None:
        self._open, self.border = is_open, ACCENT if is_open else None
        for like, control in self.buttons.items():
            control.setChecked(mark == like)
        self._show_buttons(self.underMouse())
        self.update()

    def enterEvent(self, event: QEvent) -> None:
        self._show_buttons(True)
        self.pointed.emit()

    def leaveEvent(self, event: QEvent) -> None:
        self._show_buttons(False)

    def _show_buttons(self, pointed: bool) -> None:
        for control in self.buttons.values():
            control.setVisible(pointed or self._open or control.isChecked())
