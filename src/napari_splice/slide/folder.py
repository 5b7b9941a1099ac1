"""The many small files of one slide, here or on a server."""

from collections.abc import Iterable
from pathlib import Path

from napari_splice.location import Location, Url
from napari_splice.remote import Absent, Downloads, Span, fetch
from napari_splice.slide.file import SlideFile, out_of_reach


class Folder:
    """Thread-safe. `description` is the slide's main file, which stands for the others' version."""

    def __init__(self, root: Location, description: SlideFile) -> None:
        self._root, self._description = root, description
        # Only a hash of this is stored. A query that is kept secret may still choose the slide.
        place = root.signed if isinstance(root, Url) else str(root)
        version = (place, description.size, description.changed)
        self._downloads: Downloads[tuple[str, Span | None]] = Downloads(
            version if description.changed else None, lambda names: [self._fetch(*names[0])]
        )

    def read(self, name: str, span: Span | None = None) -> bytes | None:
        """None if the slide is there, but lacks this file. The slide's loss is a SlideError."""
        self._description.require_open()
        if ".." in name.replace("\\", "/").split("/") or name[:1] in "/\\" or ":" in name:
            raise self._description.unreadable("it names a file outside its own folder")
        if isinstance(self._root, Url):
            return self._downloads.get([(name, span)])[0] or None
        return self._read_here(self._root / name, span)

    def prefetch(self, names: Iterable[str]) -> None:
        if isinstance(self._root, Url):
            self._downloads.start((name, None) for name in names)

    def release(self) -> None:
        self._downloads.cancel()

    def size(self) -> int | None:
        """Of all its files; None on a server, where that would take a request for each."""
        if isinstance(self._root, Url):
            return None
        return sum(file.stat().st_size for file in self._root.rglob("*") if file.is_file())

    def _fetch(self, name: str, span: Span | None) -> bytes:
        assert isinstance(self._root, Url)
        try:
            return fetch(self._root / name, span).cut(span)
        except Absent:
            self._description.require_present()
            return b""

    def _read_here(self, path: Path, span: Span | None) -> bytes | None:
        try:
            with path.open("rb") as file:
                if span is None:
                    return file.read() or None
                wanted = range(file.seek(0, 2))[slice(*span)]
                file.seek(wanted.start)
                return file.read(len(wanted)) or None
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            self._description.require_present()
            return None
        except OSError as error:
            raise out_of_reach(path, error.strerror) from error
