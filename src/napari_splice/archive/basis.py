"""The calibration and mask that a collage rests on, and when they have changed."""

import hashlib
import platform
from typing import NamedTuple

from napari_splice.archive.database import Connection
from napari_splice.files import data_folder
from napari_splice.patching import corrections_digest
from napari_splice.slide import Slide


class Basis(NamedTuple):
    """Corrections live in one user's folders, so a colleague's lack of them undoes nothing."""

    mpp: float
    corrected_mpp: float | None
    """The latest value that a case table or a user gave, which outranks the file's."""
    remembered_mpp: float | None
    """The last calibration by a user that the archive saw, to tell a new one from it."""
    corrections: str
    """The digest of the painted mask and drawn region, or empty."""
    corrector: str
    """Whose data folder holds them."""

    def gives_same_collage(self, other: "Basis | None") -> bool:
        return other is not None and (self.mpp, self.corrections) == (other.mpp, other.corrections)

    @property
    def corrected_by_colleague(self) -> bool:
        return bool(self.corrections) and self.corrector != this_user()


COLUMNS = ", ".join(Basis._fields)


def this_user() -> str:
    return hashlib.sha256(ascii((platform.node(), data_folder(""))).encode()).hexdigest()[:16]


def current_basis(slide: Slide, stored: Basis | None, fallback_mpp: float | None = None) -> Basis:
    """What a collage of this slide should rest on now. Its `mpp` is 0 if nothing gives one."""
    old = stored or Basis(0.0, None, None, "", "")
    corrected, remembered = old.corrected_mpp, old.remembered_mpp
    origin = slide.calibration.origin
    if origin == "remembered" and slide.mpp != remembered:
        corrected = remembered = slide.mpp
    elif origin == "given":
        corrected = slide.mpp
    corrections = corrections_digest(slide)
    corrector = this_user() if corrections else ""
    if not corrections and old.corrected_by_colleague:
        corrections, corrector = old.corrections, old.corrector
    mpp = corrected or slide.mpp or fallback_mpp or old.mpp
    return Basis(mpp, corrected, remembered, corrections, corrector)


def read_basis(connection: Connection, identity: str) -> Basis | None:
    query = f"SELECT {COLUMNS} FROM cases WHERE identity = ?"
    row = connection.execute(query, (identity,)).fetchone()
    return None if row is None else Basis(*row)


def write_basis(connection: Connection, case_id: int, basis: Basis) -> None:
    query = f"UPDATE cases SET ({COLUMNS}) = (?, ?, ?, ?, ?) WHERE id = ?"
    connection.execute(query, (*basis, case_id))
