"""What comes back after a restart. Each part of the window says what it keeps."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from napari_splice.errors import SpliceError
from napari_splice.files import data_folder, writing
from napari_splice.location import Location, as_location

State = dict[str, Any]
_VERSION = 1
_LARGEST_FILE = 20_000_000
_MOST_RECENT = 12
_log = logging.getLogger(__name__)


class StateFile:
    """JSON with a version. A damaged file counts as empty. So does a newer, which is kept."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._written: State | None = None

    def read(self) -> State:
        state = self._stored()
        return state if state.get("version") == _VERSION else {}

    def write(self, state: State) -> None:
        """A full or read-only disk costs only the memory of where the user was."""
        if state == self._written:
            return
        version = self._stored().get("version")
        if not (isinstance(version, int) and version > _VERSION):
            with suppress(SpliceError), writing(self.path, overwrite=True) as partial:
                partial.write_text(json.dumps({**state, "version": _VERSION}), encoding="ascii")
                self._written = state

    def _stored(self) -> State:
        with suppress(OSError, ValueError, RecursionError), self.path.open("rb") as file:
            if isinstance(state := json.loads(file.read(_LARGEST_FILE)), dict):
                return state
        return {}


class Session:
    """The last state of the window, and the slides that were opened lately."""

    def __init__(self) -> None:
        folder = data_folder("session")
        self.file, self._recent = (
            StateFile(folder / "window.json"),
            StateFile(folder / "recent.json"),
        )
        self._parts: dict[str, tuple[Callable[[], State], Callable[[State], object]]] = {}

    def keep(
        self, name: str, save: Callable[[], State], restore: Callable[[State], object]
    ) -> None:
        """`save` is called often. `restore` gets its result once the last slide is open again."""
        self._parts[name] = save, restore

    def stored(self) -> dict[str, State]:
        """By part."""
        return {name: part for name, part in self.file.read().items() if isinstance(part, dict)}

    def save(self) -> None:
        state = {}
        for name, (save, _) in self._parts.items():
            try:
                state[name] = json.loads(json.dumps(save()))
            except Exception:  # One part must not cost the others their state.
                _log.exception("The state of %s cannot be kept", name)
        self.file.write(state)

    def restore(self, stored: dict[str, State]) -> None:
        for name, (_, restore) in self._parts.items():
            if name in stored:
                try:
                    restore(stored[name])
                except Exception:  # The file may hold anything.
                    _log.warning("The state of %s cannot be restored", name, exc_info=True)

    def recent(self) -> list[Location]:
        """The latest first. A URL is kept without its signature."""
        texts, found = self._recent.read().get("slides"), []
        for text in texts[:_MOST_RECENT] if isinstance(texts, list) else []:
            with suppress(SpliceError, TypeError):
                found.append(as_location(text))
        return found

    def note_opened(self, location: Location) -> None:
        texts = dict.fromkeys(map(str, [location.absolute(), *self.recent()]))
        self._recent.write({"slides": list(texts)[:_MOST_RECENT]})

    def forget_recent(self) -> None:
        self._recent.write({"slides": []})
