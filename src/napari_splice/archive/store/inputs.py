"""The calibration, mask and pixels that each case's collage was made from.

Users keep their corrections in their own data folders. The archive holds a copy of each user's,
so a colleague has the mask too, and only a correction that is new takes the place of another's.
"""

import hashlib
import platform
from typing import NamedTuple, Self, cast

from napari_splice.archive.case import LOSSY_COLUMN
from napari_splice.archive.store import cases
from napari_splice.archive.store.checksums import checked, is_sound, seal
from napari_splice.archive.store.database import Connection
from napari_splice.files import data_folder
from napari_splice.location import Location
from napari_splice.patching import Corrections, corrections_digest, load_corrections
from napari_splice.slide import Lossy, Slide
from napari_splice.slide.calibration import Archived


class CollageInputs(NamedTuple):
    mpp: float = 0.0
    """0 for a slide that nothing calibrates."""
    corrected_mpp: float | None = None
    corrections: str = ""
    """The digest of the painted mask and drawn region, or empty."""
    own_mpp: float | None = None
    """The calibration in this user's data folder when the archive last saw it."""
    own_corrections: str = ""
    """Likewise the digest of this user's mask and region."""

    @classmethod
    def of(cls, slide: Slide, stored: "CollageInputs | None") -> Self:
        """What a collage would be made from now, of a slide that the archive has calibrated."""
        old = stored or cls()
        origin, own = slide.calibration.origin, corrections_digest(slide)
        # Clearing one's own mask does not clear a later one by a colleague.
        changed = own != old.own_corrections and (own or old.own_corrections == old.corrections)
        return cls(
            slide.mpp or 0.0,
            slide.mpp if origin in ("given", "remembered") else old.corrected_mpp,
            own if changed else old.corrections,
            slide.mpp if origin == "remembered" else old.own_mpp,
            own,
        )

    def give_same_collage(self, other: "CollageInputs | None") -> bool:
        return other is not None and (self.mpp, self.corrections) == (other.mpp, other.corrections)


def this_user() -> str:
    return hashlib.sha256(ascii((platform.node(), data_folder(""))).encode()).hexdigest()[:16]


def insert_case(connection: Connection, identity: str, path: Location, mpp: float) -> int:
    query = "INSERT INTO cases VALUES (NULL, ?, ?, ?, ?, NULL, NULL, '', '', NULL)"
    case_id = cast(int, connection.execute(query, (identity, path.name, str(path), mpp)).lastrowid)
    seal(connection, "cases", "id = ?", case_id)
    return case_id


def read_inputs(connection: Connection, identity: str) -> CollageInputs | None:
    # Format 1 did not say whose `remembered_mpp` is, so it stands for every user without a row.
    row = connection.execute(
        "SELECT cases.mpp, corrected_mpp, corrections, coalesce(own.mpp, remembered_mpp), "
        "coalesce(digest, '') FROM cases LEFT JOIN corrections AS own "
        "ON case_id = id AND author = ? WHERE identity = ?",
        (this_user(), identity),
    ).fetchone()
    return None if row is None else CollageInputs(*row)


def write_inputs(
    connection: Connection, case_id: int, inputs: CollageInputs, corrections: bytes | None
) -> None:
    """`corrections` are those in use, as `Corrections.to_bytes` gives them."""
    query = "UPDATE cases SET mpp = ?, corrected_mpp = ?, corrections = ? WHERE id = ?"
    connection.execute(query, (*inputs[:3], case_id))
    seal(connection, "cases", "id = ?", case_id)
    own = case_id, this_user(), inputs.own_mpp, inputs.own_corrections
    connection.execute("DELETE FROM corrections WHERE case_id = ? AND author = ?", own[:2])
    if inputs.own_mpp or inputs.own_corrections:
        data = corrections if inputs.own_corrections == inputs.corrections else None
        connection.execute("INSERT INTO corrections VALUES (?, ?, ?, ?, ?, NULL)", (*own, data))
        seal(connection, "corrections", "case_id = ? AND author = ?", *own[:2])


def read_corrections(connection: Connection, identity: str, digest: str) -> bytes | None:
    """None if they are damaged, or were made under format 1 and not seen since."""
    rows = connection.execute(
        f"SELECT {checked('corrections')} FROM corrections WHERE data NOT NULL AND digest = ? "
        "AND case_id = ?",
        (digest, cases.find_case(connection, identity)),
    )
    return next((row[2] for row in rows if is_sound(row)), None)


def corrections_for(connection: Connection, slide: Slide) -> Corrections:
    """The mask and region that count for a slide: this user's, or a later one by a colleague."""
    own = load_corrections(slide)
    digest = CollageInputs.of(slide, read_inputs(connection, slide.identity)).corrections
    if digest == own.digest:
        return own
    data = read_corrections(connection, slide.identity, digest)
    return Corrections() if data is None else Corrections.from_bytes(data)


def take_over_corrections(connection: Connection, identity: str) -> None:
    """Count a case's corrections as this user's, so that whatever they have instead is newer."""
    case_id, inputs = cases.find_case(connection, identity), read_inputs(connection, identity)
    if case_id is not None and inputs is not None:
        data = read_corrections(connection, identity, inputs.corrections)
        write_inputs(connection, case_id, inputs._replace(own_corrections=inputs.corrections), data)


def forget_corrections(connection: Connection, case_id: int) -> None:
    """Note that a case has the detected mask, until a user who has another indexes it."""
    connection.execute("UPDATE cases SET corrections = '' WHERE id = ?", (case_id,))
    query = "UPDATE corrections SET digest = '' WHERE case_id = ? AND data IS NULL"
    connection.execute(query, (case_id,))
    seal(connection, "corrections", "case_id = ? AND data IS NULL", case_id)


def succeed(connection: Connection, case_id: int, identity: str) -> None:
    """Give a case to a new file of its slide. No data folder has corrections of that file yet."""
    connection.execute(
        "UPDATE corrections SET author = author || ' ' || ? WHERE case_id = ?", (identity, case_id)
    )
    query = "UPDATE cases SET identity = ?, remembered_mpp = NULL WHERE id = ?"
    connection.execute(query, (identity, case_id))
    seal(connection, "cases", "id = ?", case_id)


def read_calibration(connection: Connection, identity: str) -> Archived | None:
    inputs = read_inputs(connection, identity)
    return inputs and Archived(inputs.mpp, inputs.corrected_mpp, inputs.own_mpp)


def is_calibrated_by_hand(connection: Connection, case_id: int) -> bool:
    query = """SELECT 1 FROM cases WHERE id = ? AND (corrected_mpp = remembered_mpp
        OR corrected_mpp IN (SELECT mpp FROM corrections WHERE case_id = id))"""
    return bool(connection.execute(query, (case_id,)).fetchone())


def read_lossy(connection: Connection, identity: str) -> str | None:
    """The compressed copy that a case was indexed from, in words; None for an original."""
    found = cases.read_cases(connection, [cases.find_case(connection, identity) or 0])
    return found[0].value(LOSSY_COLUMN) if found else None


def write_lossy(connection: Connection, case_id: int, lossy: Lossy | None) -> None:
    if lossy is not None or LOSSY_COLUMN in cases.read_columns(connection):
        cases.write_labels(connection, {case_id: {LOSSY_COLUMN: lossy and str(lossy)}})
