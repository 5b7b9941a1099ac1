"""Choosing the archive, from any part that needs one."""

from qtpy.QtWidgets import QWidget

from napari_splice.gui.archive.model import ArchiveModel
from napari_splice.gui.dialogs import choose_file


def open_archive(parent: QWidget, model: ArchiveModel) -> None:
    if path := choose_file(parent, "Open an archive", "Archives (*.splice)"):
        model.open(path)
