"""Questions that need a dialog, and windows for what is too wide for the dock."""

from collections.abc import Mapping
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QFileDialog, QInputDialog, QMessageBox, QWidget

from napari_splice.errors import SpliceError
from napari_splice.gui.widgets.controls import column, literal
from napari_splice.location import Url, as_location
from napari_splice.slide import SLIDE_SUFFIXES


class ToolWindow(QDialog):
    """It leaves napari usable beside it."""

    def __init__(self, parent: QWidget, title: str, size: tuple[int, int] = (860, 620)) -> None:
        super().__init__(parent, windowTitle=title)
        self.resize(*size)

    def lay_out(self, *items: QWidget, grow: QWidget | None = None) -> None:
        column(*items, on=self, grow=grow).layout().setContentsMargins(8, 8, 8, 8)

    def present(self) -> None:
        self.show()
        self.raise_()


def choose_file(parent: QWidget, title: str, kinds: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, "", f"{kinds};;All files (*)")
    return Path(name) if name else None


def choose_slide(parent: QWidget, title: str = "Open a slide") -> Path | None:
    patterns = " ".join(f"*{suffix}" for suffix in sorted(SLIDE_SUFFIXES))
    return choose_file(parent, title, f"Slides ({patterns})")


def ask_url(parent: QWidget) -> Url | None:
    """The address of a slide. A mistyped one is asked for again, with the reason."""
    question, text = "Enter an address that starts with https://, s3:// or gs://.", ""
    while True:
        text, agreed = QInputDialog.getText(parent, "Open URL", literal(question), text=text)
        if not (agreed and text.strip()):
            return None
        try:
            if isinstance(location := as_location(text), Url):
                return location
        except SpliceError as error:
            question = str(error)


def choose_archive(parent: QWidget) -> Path | None:
    return choose_file(parent, "Open an archive", "Archives (*.splice)")


def choose_folder(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title)
    return Path(name) if name else None


def choose_output(parent: QWidget, title: str, stem: str, kinds: Mapping[str, str]) -> Path | None:
    """Where to save, as one of `kinds` (name: suffix). An existing file was agreed to."""
    filters = {f"{name} (*{suffix})": suffix for name, suffix in kinds.items()}
    name, chosen = QFileDialog.getSaveFileName(parent, title, stem, ";;".join(filters))
    if not name:
        return None
    path = Path(name)
    if path.suffix.lower() in filter(None, kinds.values()) or not filters.get(chosen):
        return path
    # Some systems' dialogs add no suffix, so they have not asked about this name.
    path = Path(name + filters[chosen])
    return path if not path.exists() or confirm(parent, f"Replace {path.name}?") else None


def confirm(parent: QWidget, question: str) -> bool:
    answers = QMessageBox.StandardButton
    box = QMessageBox(
        QMessageBox.Icon.Question, "SPLICE", question, answers.Yes | answers.No, parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(answers.No)
    return box.exec() == answers.Yes
