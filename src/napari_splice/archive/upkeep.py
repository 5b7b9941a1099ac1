"""Importing a case table, and finding moved slides again."""

import os
from pathlib import Path

from napari_splice.archive import cases
from napari_splice.archive.database import Database
from napari_splice.archive.fidelity import holds_original
from napari_splice.archive.indexing import require_storable
from napari_splice.archive.matching import match_rows
from napari_splice.archive.records import LabelReport, RelinkReport
from napari_splice.archive.table import read_table
from napari_splice.batch import Failure
from napari_splice.errors import SlideError, SpliceError, TableError
from napari_splice.progress import Progress
from napari_splice.slide import open_slide
from napari_splice.slide.finding import Paths, slide_files


def label(database: Database, path: Path) -> LabelReport:
    table = read_table(path)
    with database.reading() as connection:
        locations = cases.read_locations(connection)
    labels = match_rows(table, locations)
    if not labels:
        raise TableError(
            f"No row of {path} could be used for a slide of this archive. {table.problems[-1]}"
        )
    stated = {i: float(values.pop("mpp")) for i, values in labels.items() if "mpp" in values}
    with database.writing() as connection:
        indexed = dict(connection.execute("SELECT id, mpp FROM cases"))
        labels = {i: values for i, values in labels.items() if i in indexed}
        cases.write_labels(connection, labels)
        query = "UPDATE cases SET corrected_mpp = ? WHERE id = ?"
        connection.executemany(query, ((mpp, i) for i, mpp in stated.items()))
    if changed := sum(mpp != indexed.get(i, mpp) for i, mpp in stated.items()):
        table.problems.append(
            f"{path.name} gives a new µm/px for {changed} of the slides. "
            "Index them again for it to take effect."
        )
    return LabelReport(sum(map(bool, labels.values())), table.problems)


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
        rows = connection.execute("SELECT identity, id, path FROM cases")
        known = {identity: (case_id, location) for identity, case_id, location in rows}
    moves: dict[int, Path] = {}
    for number, path in enumerate(files):
        progress("Looking for moved slides", number, len(files))
        identity = _identity(path)
        if identity is not None and identity in known:
            case_id, location = known[identity]
            present = moves.get(case_id, Path(location))
            if present == path or holds_original(present, identity):
                continue
            if holds_original(path, identity) or _identity(present) != identity:
                moves[case_id] = path
    with database.writing() as connection:
        for case_id, path in moves.items():
            cases.move_case(connection, case_id, path)
        everything = cases.read_cases(connection)
    return RelinkReport(
        [case for case in everything if case.id in moves],
        [case for case in everything if not os.path.exists(case.location)],  # noqa: PTH110
    )


def _identity(path: Path) -> str | None:
    try:
        require_storable(path)
        with open_slide(path) as slide:
            return slide.identity
    except SpliceError:
        return None
