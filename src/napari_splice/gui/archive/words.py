"""What the window calls a case's columns and values."""

from napari_splice.archive import Case


def heading(column: str) -> str:
    return "Organ" if column == "site" else column[:1].upper() + column[1:]


def diagnosis_of(case: Case) -> str:
    return case.diagnosis or "No diagnosis"
