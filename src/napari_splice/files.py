"""Where the user's data is kept, and how a file is written whole or not at all."""

import glob
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from napari_splice.errors import OutputError

HOME_VARIABLE = "NAPARI_SPLICE_HOME"


def data_folder(name: str) -> Path:
    """A folder for what the user made and cannot get back, such as corrections."""
    return _folder(platformdirs.user_data_path("napari-splice"), "data", name)


def cache_folder(name: str) -> Path:
    """A folder for what can be computed or fetched again."""
    return _folder(platformdirs.user_cache_path("napari-splice"), "cache", name)


def _folder(default: Path, kind: str, name: str) -> Path:
    home = os.environ.get(HOME_VARIABLE)
    return (Path(home, kind) if home else default) / name


def refuse_existing(path: Path, overwrite: bool) -> None:
    """Fail before long work whose result would replace a file unasked."""
    if path.exists() and not overwrite:
        raise OutputError(f"{path} exists already. Choose another name, or ask to overwrite it.")


@contextmanager
def writing(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path, with the same suffixes, that becomes `path` on success."""
    refuse_existing(path, overwrite)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            refuse_existing(path, overwrite)  # It may have appeared meanwhile.
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror or error}.") from error


def remove_leftovers(path: Path) -> None:
    """Delete the hidden files that killed writers of `path` left, once it has been written."""
    with suppress(OSError):
        for leftover in path.parent.glob(f".partial-{'?' * 8}-{glob.escape(path.name)}"):
            leftover.unlink()
