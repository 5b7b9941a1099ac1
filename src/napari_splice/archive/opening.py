"""Opening slides with what an archive knows of them."""

import os
from functools import partial

from napari_splice.archive.case import Case
from napari_splice.archive.store import cases
from napari_splice.archive.store.database import Database
from napari_splice.archive.store.inputs import read_calibration
from napari_splice.errors import SlideError, SpliceError
from napari_splice.location import Location, Place, is_missing
from napari_splice.slide import Slide, open_slide
from napari_splice.slide.calibration import Archived

File = str | os.PathLike[str]


def archived_calibration(database: Database, identity: str) -> Archived | None:
    if not database.exists():
        return None
    with database.reading() as connection:
        return read_calibration(connection, identity)


def open_calibrated(
    database: Database, path: Place, mpp: float | None = None, fallback_mpp: float | None = None
) -> Slide:
    """Open a slide at the µm/px that indexing and searching take for it."""
    archived = partial(archived_calibration, database)
    return open_slide(path, mpp, fallback_mpp=fallback_mpp, archived=archived)


def open_case(database: Database, case: Case) -> Slide:
    """The case's slide, at the µm/px that it was indexed with; never another in its place."""
    with database.reading() as connection:
        case = cases.read_case(connection, case.id)
        identity = cases.read_identity(connection, case.id)
    if is_missing(case.location):
        raise SlideError(
            f"{case.path} has moved or is offline. If it has moved, use “Find moved slides” or "
            "relink."
        )
    return open_indexed(case.path, identity, case.mpp)


def open_indexed(path: Location, identity: str, mpp: float) -> Slide:
    """Open a file that must still be the slide that was seen there."""
    slide = open_slide(path, mpp=mpp or None)
    if slide.identity != identity:
        former = slide.former_identity
        slide.close()
        if former == identity:
            raise SlideError(
                f"{path} is now read upright, with square pixels and with all its regions, so "
                "its stored places may not fit. Add it to the archive again: it keeps its labels."
            )
        raise SlideError(f"{path} is no longer the slide that was indexed there.")
    return slide


def holds_original(path: Location, identity: str) -> bool:
    """Whether a file is this slide, and not a compressed copy of it."""
    try:
        with open_slide(path) as slide:
            return slide.lossy is None and slide.identity == identity
    except SpliceError:
        return False
