"""What comes back after a restart. Each part of the window says what it keeps."""

from collections.abc import Callable
from typing import Any

from napari_splice.files import data_folder

VERSION = 1
State = dict[str, Any]


class Session:
    """The last state of the window, in one small file. A damaged one counts as empty."""

    def __init__(self) -> None:
        self.file = data_folder("session") / "window.json"
        self._parts: dict[str, tuple[Callable[[], State], Callable[[State], object]]] = {}

    def keep(
        self, name: str, save: Callable[[], State], restore: Callable[[State], object]
    ) -> None:
        self._parts[name] = save, restore
