"""Applying a case table to the slides of an archive."""

from dataclasses import dataclass
from pathlib import Path

from napari_splice.archive.case_table.matching import match_rows
from napari_splice.archive.case_table.table import read_table
from napari_splice.archive.store import cases
from napari_splice.archive.store.database import Database
from napari_splice.archive.store.inputs import correct_calibrations
from napari_splice.errors import TableError


@dataclass(frozen=True)
class LabelReport:
    labelled: int
    """How many slides the table gave values for."""
    problems: list[str]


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
        indexed = {file.id: file.mpp for file in cases.read_files(connection).values()}
        labels = {i: values for i, values in labels.items() if i in indexed}
        cases.write_labels(connection, labels)
        correct_calibrations(connection, stated)
    if changed := sum(mpp != indexed.get(i, mpp) for i, mpp in stated.items()):
        table.problems.append(
            f"{path.name} gives a new µm/px for {changed} of the slides. "
            "Index them again for it to take effect."
        )
    return LabelReport(sum(map(bool, labels.values())), table.problems)
