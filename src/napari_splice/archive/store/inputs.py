"""The calibration, mask and pixels that each case's collage was made from."""

import hashlib
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, cast

from napari_splice.archive.case import LOSSY_COLUMN
from napari_splice.archive.store import cases
from napari_splice.archive.store.database import Connection
from napari_splice.files import data_folder
from napari_splice.patching import corrections_digest
from napari_splice.slide import Slide
from napari_splice.slide.calibration import Archived
from napari_splice.slide.readers.source import Lossy


class CollageInputs(NamedTuple):
    """Corrections live in one user's folders, so a colleague's lack of them undoes nothing."""

    mpp: float
    """0 for a slide that nothing calibrates."""
    corrected_mpp: float | None
    remembered_mpp: float | None
    corrections: str
    """The digest of the painted mask and drawn region, or empty."""
    corrector: str
    """Whose data folder holds them."""

    @classmethod
    def of(cls, slide: Slide, stored: "CollageInputs | None") -> "CollageInputs":
        """What a collage would be made from now, of a slide that the archive has calibrated."""
        old = stored or cls(0.0, None, None, "", "")
        origin = slide.calibration.origin
        corrections = corrections_digest(slide)
        corrector = this_user() if corrections else ""
        if not corrections and old.corrected_by_colleague:
            corrections, corrector = old.corrections, old.corrector
        return cls(
            slide.mpp or 0.0,
            slide.mpp if origin in ("given", "remembered") else old.corrected_mpp,
            slide.mpp if origin == "remembered" else old.remembered_mpp,
            corrections,
            corrector,
        )

    def give_same_collage(self, other: "CollageInputs | None") -> bool:
        return other is not None and (self.mpp, self.corrections) == (other.mpp, other.corrections)

    @property
    def corrected_by_colleague(self) -> bool:
        return bool(self.corrections) and self.corrector != this_user()


_COLUMNS = ", ".join(CollageInputs._fields)


def this_user() -> str:
    return hashlib.sha256(ascii((platform.node(), data_folder(""))).encode()).hexdigest()[:16]


def insert_case(connection: Connection, identity: str, path: Path, inputs: CollageInputs) -> int:
    query = f"INSERT INTO cases (identity, name, path, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
    return cast(int, connection.execute(query, (identity, path.name, str(path), *inputs)).lastrowid)


def read_inputs(connection: Connection, identity: str) -> CollageInputs | None:
    query = f"SELECT {_COLUMNS} FROM cases WHERE identity = ?"
    row = connection.execute(query, (identity,)).fetchone()
    return None if row is None else CollageInputs(*row)


def write_inputs(connection: Connection, case_id: int, inputs: CollageInputs) -> None:
    query = f"UPDATE cases SET ({_COLUMNS}) = (?, ?, ?, ?, ?) WHERE id = ?"
    connection.execute(query, (*inputs, case_id))


def cases_lacking_collage(
    connection: Connection, recipe_id: int
) -> list[tuple[Path, str, CollageInputs]]:
    """The path, identity and inputs of each case that has no collage under a recipe."""
    rows = connection.execute(
        f"SELECT path, identity, {_COLUMNS} FROM cases WHERE NOT EXISTS "
        "(SELECT 1 FROM collages WHERE case_id = cases.id AND recipe_id = ?) ORDER BY id",
        (recipe_id,),
    )
    return [(Path(path), identity, CollageInputs(*inputs)) for path, identity, *inputs in rows]


def read_calibration(connection: Connection, identity: str) -> Archived | None:
    inputs = read_inputs(connection, identity)
    return inputs and Archived(inputs.mpp, inputs.corrected_mpp, inputs.remembered_mpp)


def correct_calibrations(connection: Connection, mpps: Mapping[int, float]) -> None:
    """Note a new µm/px for some cases, which their next indexing takes up."""
    query = "UPDATE cases SET corrected_mpp = ? WHERE id = ?"
    connection.executemany(query, ((mpp, case_id) for case_id, mpp in mpps.items()))


def read_lossy(connection: Connection, identity: str) -> str | None:
    """The compressed copy that a case was indexed from, in words; None for an original."""
    case_id = cases.find_case(connection, identity)
    return None if case_id is None else cases.read_case(connection, case_id).value(LOSSY_COLUMN)


def write_lossy(connection: Connection, case_id: int, lossy: Lossy | None) -> None:
    if lossy is not None:
        cases.write_labels(connection, {case_id: {LOSSY_COLUMN: str(lossy)}})
    elif LOSSY_COLUMN in cases.read_columns(connection):
        cases.set_value(connection, case_id, LOSSY_COLUMN, "")
