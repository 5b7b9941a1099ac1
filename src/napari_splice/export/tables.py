"""CSV that a spreadsheet opens as it is meant."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from napari_splice.archive import STANDARD_COLUMNS, SearchResult
from napari_splice.export.listing import Listing
from napari_splice.files import writing
from napari_splice.slide import Box
from napari_splice.slide.outputs import refuse_output

PATCH_COLUMNS = ("slide", "patch", *Box._fields, "mpp", "share")
CASE_NUMBER = "case_number"
"""Tells slides of one name apart."""
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_table(
    path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]], overwrite: bool
) -> None:
    """`columns` end with any that a case table brought, which give way where names clash."""
    refuse_output(path, overwrite)
    columns = [f"{c} (case table)" if c in columns[:i] else c for i, c in enumerate(columns)]
    # Excel takes a file for UTF-8 only if it starts with a byte order mark.
    with (
        writing(path, overwrite=overwrite) as partial,
        partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_as_text, columns))
        writer.writerows(map(_as_text, row) for row in rows)


def patch_rows(listing: Listing) -> Iterator[list[object]]:
    """The cells of `PATCH_COLUMNS`, then the barcode in hexadecimal if there is one."""
    for number, box, share, embedded, _ in listing.entries:
        barcode = [embedded.barcode.tobytes().hex()] if embedded else []
        yield [listing.slide, number, *box, listing.mpp, share, *barcode]


def write_matches(path: Path, result: SearchResult, *, overwrite: bool = False) -> None:
    """One row a match, nearest first, with its labels and the pair of patches most alike."""
    matches = result.matches + result.further_voters
    extra = dict.fromkeys(column for match in matches for column in match.case.extra)
    labels = [*STANDARD_COLUMNS, *extra]
    places = [f"{side}_{field}" for side in ("query", "match") for field in Box._fields]
    rows = (
        [
            rank if rank <= len(result.matches) else None,
            match.case.name,
            match.distance,
            match.closeness,
            "yes" if match.votes else "no",
            *match.pairs[0].query_box,
            *match.pairs[0].match_box,
            match.case.id,
            *map(match.case.value, labels),
        ]
        for rank, match in enumerate(matches, 1)
    )
    columns = ["rank", "slide", "distance", "closeness", "votes", *places, CASE_NUMBER, *labels]
    write_table(path, columns, rows, overwrite)


def _as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
