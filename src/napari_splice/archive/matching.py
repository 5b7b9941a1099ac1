"""Which slide each row of a case table means."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Generic, TypeVar

from napari_splice.archive.spelling import tidy
from napari_splice.archive.table import CaseTable, Row

Key = TypeVar("Key", bound=Hashable)


def _parts(location: str) -> list[str]:
    # A table may have been written on another system than this one.
    return [part for part in tidy(location).replace("\\", "/").split("/") if part not in ("", ".")]


def _stem(name: str) -> str:
    stem = name.rpartition(".")[0] or name
    return stem[:-4] if stem.lower().endswith(".ome") else stem


class SlideNames(Generic[Key]):
    """Finds slides by what people call them. `slides` maps each file's path to its slide."""

    def __init__(self, slides: Mapping[str, Key]) -> None:
        self._slides = slides
        self._named: dict[str, list[tuple[list[str], Key]]] = defaultdict(list)
        self._numbered: dict[str, set[Key]] = defaultdict(set)
        for location, slide in slides.items():
            *folders, name = _parts(location)
            stem = _stem(name)
            for form in {name, stem, name.rpartition(".")[0] or name}:
                self._named[form.casefold()].append(([*folders, form], slide))
            if stem.isdecimal() and stem.startswith("0"):
                self._numbered[stem.lstrip("0") or "0"].add(slide)

    def find(self, text: str, beside: str = "") -> set[Key]:
        """The slides that fit a name or path best. A relative path starts at `beside`."""
        wanted = _parts(text)
        if not wanted:
            return set()
        if len(wanted) > 1:
            exact = os.path.normpath(os.path.join(beside, *wanted))  # noqa: PTH118
            if exact in self._slides:
                return {self._slides[exact]}
        fits: dict[tuple[int, bool], set[Key]] = defaultdict(set)
        for parts, slide in self._named.get(wanted[-1].casefold(), ()):
            depth = _common_depth(parts, wanted)
            # Drives and mount points differ between machines, but a named folder must agree.
            if depth >= min(2, len(wanted)):
                fits[depth, parts[-1] == wanted[-1]].add(slide)
        return fits[max(fits)] if fits else set()

    def without_zeros(self, text: str) -> set[Key]:
        """The slides, such as 007.svs, whose name a spreadsheet would turn into this number."""
        return self._numbered.get(text, set())


def _common_depth(one: list[str], other: list[str]) -> int:
    depth = 0
    for a, b in zip(reversed(one), reversed(other), strict=False):
        if a.casefold() != b.casefold():
            break
        depth += 1
    return depth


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
            rows[found.pop()].append(row)
        elif found:
            table.report(
                row.place,
                f"not used, as {len(found)} different slides are called “{row.slide}”. "
                "Give the extension, or the folder as in folder/name.",
            )
        else:
            unmatched.append(row)

    named = set(rows)
    others = SlideNames(dict.fromkeys(elsewhere if unmatched else (), True))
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
