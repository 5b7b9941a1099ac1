"""Which slide each row of a case table means."""

import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from functools import cache
from typing import Generic, TypeVar
from urllib.parse import unquote

from napari_splice.archive.case_table.table import CaseTable, Row
from napari_splice.archive.spelling import tidy
from napari_splice.location import is_url
from napari_splice.slide import SLIDE_SUFFIXES, bare_name
from napari_splice.slide.vaez.header import SUFFIX as COMPRESSED

Key = TypeVar("Key", bound=Hashable)
_ORIGINALS = (*SLIDE_SUFFIXES, ".ome.tif", ".ome.tiff")
_FULL_PATH = re.compile(r"([A-Za-z]:)?[/\\]")


def _parts(location: str) -> list[str]:
    if location.startswith(("http://", "https://")):
        location = unquote(location.partition("?")[0])
    # A table may have been written on another system than this one.
    parts = tidy(location).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..")]


class SlideNames(Generic[Key]):
    """Finds slides by what people call them. `slides` maps each file's path to its slide."""

    def __init__(self, slides: Mapping[str, Key]) -> None:
        self._slides = slides
        self._paths = [(_parts(location), slide) for location, slide in slides.items()]
        self._numbered: dict[str, set[Key]] = defaultdict(set)
        for parts, slide in self._paths:
            if (stem := bare_name(parts[-1])).isdecimal() and stem.startswith("0"):
                self._numbered[stem.lstrip("0") or "0"].add(slide)
        # Cached, as thousands of folders may each hold a slide of the same name.
        self._endings, self._ending_in = cache(self._list_endings), cache(self._look_up)

    def find(self, text: str, beside: str = "") -> set[Key]:
        """The slides that fit a name, or all of a path. A relative path starts at `beside`."""
        if is_url(text):  # Another server's slide of the same name is another slide.
            return {self._slides[text]} if text in self._slides else set()
        wanted = _parts(text)
        if len(wanted) > 1:
            exact = os.path.normpath(os.path.join(beside, text.replace("\\", "/")))  # noqa: PTH118
            if exact in self._slides:
                return {self._slides[exact]}
        return self._ending_in(tuple(wanted), None) if wanted else set()

    def on_another_drive(self, text: str) -> tuple[int, set[Key]]:
        """For a full path from another computer: how many last parts agree, and with which."""
        if _FULL_PATH.match(text):
            wanted = _parts(text)
            for depth in range(len(wanted) - 1, 1, -1):
                if found := self._ending_in(tuple(wanted[-depth:]), wanted[0]):
                    return depth, found
        return 0, set()

    def without_zeros(self, text: str) -> set[Key]:
        """The slides, such as 007.svs, whose name a spreadsheet would turn into this number."""
        return self._numbered.get(text, set())

    def _look_up(self, wanted: tuple[str, ...], other_root: str | None) -> set[Key]:
        fits = self._endings(len(wanted)).get("/".join(wanted).casefold(), [])
        fits = [(root, form, slide) for root, form, slide in fits if root != other_root]
        same_case = {slide for _, form, slide in fits if form == wanted[-1]}
        return same_case or {slide for *_, slide in fits}

    def _list_endings(self, depth: int) -> dict[str, list[tuple[str, str, Key]]]:
        """By the last parts of each path: its first part, a form of its name, and its slide."""
        endings = defaultdict(list)
        for parts, slide in self._paths:
            name = parts[-1]
            forms = {name, bare_name(name), name.rpartition(".")[0] or name}
            if name.lower().endswith(COMPRESSED):  # The table may be that of the originals.
                forms |= {bare_name(name) + suffix for suffix in _ORIGINALS}
            for form in forms:
                ending = "/".join([*parts[-depth:-1], form]).casefold()
                endings[ending].append((parts[0], form, slide))
        return endings


def match_rows(
    table: CaseTable, slides: Mapping[str, Key], elsewhere: Iterable[str] = ()
) -> dict[Key, dict[str, str]]:
    """The values for each slide. Whatever would need a guess is added to `table.problems`.

    Rows that name only a file in `elsewhere` are passed over with a single remark.
    """
    names = SlideNames(slides)
    beside = str(table.path.resolve().parent)
    rows: dict[Key, list[Row]] = defaultdict(list)
    unmatched = []
    for row in table.rows:
        found = names.find(row.slide, beside)
        if len(found) == 1:
            rows[next(iter(found))].append(row)
        elif found:
            table.report(
                row.place,
                f"not used, as {len(found)} different slides are called “{row.slide}”. "
                "Give the extension, or the folder as in folder/name.",
            )
        else:
            unmatched.append(row)

    others = SlideNames(dict.fromkeys(elsewhere if unmatched else (), True))
    unmatched = _match_other_drives(table, names, others, unmatched, rows)
    named = set(rows)
    passed_over = 0
    for row in unmatched:
        padded = names.without_zeros(row.slide)
        if others.find(row.slide, beside):
            passed_over += 1
        elif len(padded) == 1 and not padded & named:
            rows[next(iter(padded))].append(row)
            table.report(row.place, f"“{row.slide}” was read as the name with leading zeros.")
        else:
            table.report(row.place, f"not used, as no slide is called “{row.slide}”.")
    if passed_over:
        table.problems.append(
            f"{table.path.name}: rows for slides indexed earlier ({passed_over}) were not used. "
            "Import the table by itself to update those."
        )
    return {slide: _merge(table, its_rows) for slide, its_rows in rows.items()}


def _match_other_drives(
    table: CaseTable,
    names: SlideNames[Key],
    others: SlideNames[bool],
    unmatched: list[Row],
    rows: dict[Key, list[Row]],
) -> list[Row]:
    """Give a slide without a row the one full path that ends most like its own. Returns the rest.

    Other paths that end alike, such as 17/HE/1.svs beside 18/HE/1.svs, are other cases'.
    """
    claims: dict[Key, dict[int, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in unmatched:
        depth, found = names.on_another_drive(row.slide)
        if len(found) == 1 and depth >= others.on_another_drive(row.slide)[0]:
            claims[next(iter(found))][depth].append(row)
    used: set[str] = set()
    for slide, by_depth in claims.items():
        best = by_depth[max(by_depth)]
        if slide not in rows and len({row.slide for row in best}) == 1:
            rows[slide] = best
            used.update(row.place for row in best)
    if used:
        table.problems.append(
            f"{table.path.name}: paths on another drive or computer ({len(used)}) were matched "
            "by their last folders and file name."
        )
    return [row for row in unmatched if row.place not in used]


def _merge(table: CaseTable, rows: list[Row]) -> dict[str, str]:
    """What the rows of one slide agree on."""
    if len(rows) == 1:
        return rows[0].values
    agreed = {}
    for column in dict.fromkeys(column for row in rows for column in row.values):
        stating = [row for row in rows if column in row.values]
        stated = dict.fromkeys(row.values[column] for row in stating)
        if len(stated) == 1:
            agreed[column] = stating[0].values[column]
        else:
            table.report(
                " and ".join(row.place for row in stating),
                f"they contradict each other on the {column} of “{rows[0].slide}” "
                f"({', '.join(f'“{value}”' for value in stated)}), so none was used.",
            )
    return agreed
