"""Arrays that were slow to compute, in the user's cache folder. Any failure costs only time."""

import hashlib
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.errors import OutputError
from napari_splice.files import cache_folder, writing


class ArrayCache(NamedTuple):
    """`folder` ends in the version of its format. The `repr` of some `facts` names an entry."""

    folder: str
    capacity: int

    def load(self, facts: object) -> dict[str, NDArray[Any]] | None:
        file = cache_folder(self.folder) / _name(facts)
        # Given a path, NumPy leaves a damaged file open.
        with suppress(Exception), file.open("rb") as stream, np.load(stream) as stored:
            return dict(stored)
        return None

    def save(self, facts: object, **arrays: Any) -> None:
        file = cache_folder(self.folder) / _name(facts)
        with suppress(OutputError), writing(file, overwrite=True) as partial:
            np.savez(partial, **arrays)

    def trim(self) -> None:
        """Past `capacity` bytes, delete what was written longest ago."""
        with suppress(OSError):
            files, used = cache_folder(self.folder).iterdir(), 0
            for file in sorted(files, key=lambda file: -file.stat().st_mtime):
                used += file.stat().st_size
                if used > self.capacity:
                    file.unlink()


def _name(facts: object) -> str:
    return f"{hashlib.sha256(repr(facts).encode()).hexdigest()[:32]}.npz"
