"""Which row of a sheet is its header, and which of its columns is which."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from napari_splice.archive.spelling import (
    HEADINGS,
    bare_heading,
    spelling_key,
    standard_column,
    tidy,
)
from napari_splice.errors import TableError
from napari_splice.location import is_url
from napari_splice.slide import SLIDE_SUFFIXES

ROLES = tuple(HEADINGS)
"""The columns whose meaning the archive knows."""
TITLE_ROWS = 30
"""How far down a sheet its header may be."""

Choice = Mapping[str, str]
"""The heading of each role's column, or "" for a role that has none."""


def rank_header(cells: Sequence[str], choices: Iterable[Choice]) -> tuple[int, int]:
    """Greater for a row that is more surely a header; (0, 0) for one that cannot be."""
    headings = [cell for cell in cells if cell.strip()]
    if len(headings) < 2:
        return 0, 0
    roles = set(map(standard_column, headings))
    chosen = any(choice.get("slide") and _fits(choice, headings) for choice in choices)
    return (3 if chosen or "slide" in roles else 2 if roles != {None} else 1), len(headings)


def find_header(rows: Sequence[Sequence[str]], choices: Sequence[Choice]) -> int | None:
    """The first row that names the slide's column, or else the first of the likeliest."""
    ranks = [rank_header(cells, choices) for cells in rows[:TITLE_ROWS]]
    ranks = [(kind, 0 if kind == 3 else width) for kind, width in ranks]
    return ranks.index(max(ranks)) if any(kind for kind, _ in ranks) else None


def names_a_file(cell: str) -> bool:
    return is_url(cell) or cell.strip().lower().endswith(tuple(SLIDE_SUFFIXES))


def propose(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    given: Choice,
    remembered: Sequence[Choice],
    is_slide: Callable[[str], bool],
) -> dict[str, str]:
    """The user's choice, then their latest that fits this header, then what the headings say."""
    by_bare = {bare_heading(heading): tidy(heading) for heading in reversed(header)}
    by_key = {spelling_key(heading): tidy(heading) for heading in header} | {"": ""}
    proposed: dict[str, str] = {}

    def take(role: str, heading: str | None) -> None:
        if heading is not None and (not heading or heading not in proposed.values()):
            proposed.setdefault(role, heading)

    for choice in (given, next((c for c in remembered if _fits(c, header)), {})):
        for role, heading in choice.items():
            take(role, by_key.get(spelling_key(heading), ""))
    for role, usual in HEADINGS.items():
        for bare in usual.split():
            take(role, by_bare.get(bare))
    # Such as "Histological diagnosis", unless there is also a "Clinical diagnosis".
    diagnoses = [heading for bare, heading in by_bare.items() if bare.endswith("diagnosis")]
    if len(diagnoses) == 1:
        take("diagnosis", diagnoses[0])
    if "slide" not in proposed:
        named = [
            {row[i] for row in rows if row[i:] and is_slide(row[i])} for i in range(len(header))
        ]
        if most := max(named, key=len):
            take("slide", tidy(header[named.index(most)]))
    return {role: proposed.get(role, "") for role in ROLES}


def name_columns(path: Path, header: Sequence[str], choice: Choice) -> list[str]:
    """What each of a sheet's columns is called in the archive."""
    roles = {spelling_key(heading): role for role, heading in choice.items() if heading}
    columns = [
        roles.get(key) or (f"{tidy(heading)} (other)" if key in ROLES else tidy(heading))
        for heading, key in zip(header, map(spelling_key, header), strict=True)
    ]
    keys = list(map(spelling_key, columns))
    for column, key in zip(columns, keys, strict=True):
        if key and keys.count(key) > 1:
            raise TableError(f"{path} has two “{column}” columns. Rename or delete one.")
    return columns


def _fits(choice: Choice, header: Sequence[str]) -> bool:
    return {spelling_key(h) for h in choice.values() if h} <= set(map(spelling_key, header))
