"""Finding moved slides again."""

from dataclasses import dataclass

from napari_splice.archive.case import Case
from napari_splice.archive.indexing.planning import require_storable
from napari_splice.archive.opening import holds_original
from napari_splice.archive.store import cases
from napari_splice.archive.store.database import Database
from napari_splice.batch import Failure
from napari_splice.errors import SlideError, SpliceError
from napari_splice.location import Location, as_location, is_missing
from napari_splice.progress import Progress
from napari_splice.slide import open_slide
from napari_splice.slide.finding import Paths, slide_files


@dataclass(frozen=True)
class RelinkReport:
    relinked: list[Case]
    missing: list[Case]
    """Cases whose file is still not where the archive last saw it."""


def relink(database: Database, paths: Paths, progress: Progress) -> RelinkReport:
    """Point each case whose slide is among `paths` there, unless it is still where it was.

    An original takes the place of a compressed copy.
    """
    database.check_writable()
    failed: list[Failure] = []
    files = slide_files(paths, failed)
    if failed:
        raise SlideError(failed[0].reason)
    with database.reading() as connection:
        known = cases.read_files(connection)
    moves: dict[int, Location] = {}
    for number, path in enumerate(files):
        progress("Looking for moved slides", number, len(files))
        if identity := next((i for i in _identities(path) if i in known), None):
            case_id, location, _ = known[identity]
            present = moves.get(case_id, as_location(location))
            if present == path or holds_original(present, identity):
                continue
            if holds_original(path, identity) or identity not in _identities(present):
                moves[case_id] = path
    with database.writing() as connection:
        for case_id, path in moves.items():
            cases.move_case(connection, case_id, path)
        everything = cases.read_cases(connection)
    return RelinkReport(
        [case for case in everything if case.id in moves],
        [case for case in everything if is_missing(case.location)],
    )


def _identities(path: Location) -> list[str]:
    """Those by which an archive may know a file."""
    try:
        require_storable(path)
        with open_slide(path) as slide:
            return [i for i in (slide.identity, slide.former_identity) if i]
    except SpliceError:
        return []
