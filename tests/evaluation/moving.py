from pathlib import Path

from napari_splice.archive.store.cases import move_case
from napari_splice.archive.store.database import Database


def move(archive, case_ids, name="gone.png"):
    """Make the archive look for these cases' slides where there is none."""
    with Database(archive.path).writing() as connection:
        for case_id in case_ids:
            move_case(connection, case_id, Path(archive.path.parent, str(case_id), name))
