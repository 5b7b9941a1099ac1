"""When two typed values are the same diagnosis, patient or column, and when one is no value."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal

from napari_splice.archive.case import STANDARD_COLUMNS

# What web pages and word processors leave in pasted text, and codes that a terminal would obey.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff\0\x1b\x9b"))
# Headings without case, spaces or punctuation. The earliest that a table has is used.
HEADINGS = {
    "slide": "slide filename slidefile scanfile file slidename slideid imagename imageid image "
    "path filepath wsi scan",
    "diagnosis": "diagnosis finaldiagnosis diagnoses dx diagnose diagnostic diagnóstico diagnosi",
    "patient": "patient patientid patientno patientnumber mrn medicalrecordnumber hospitalnumber "
    "hospitalno nhsnumber subjectid subject participantid caseid casenumber caseno case",
    "site": "site organ primarysite anatomicsite anatomicalsite topography",
    "lab": "lab laboratory institution centre center",
    "mpp": "mpp μmpx umpx micronsperpixel",
}
# What R, pandas, databases and statistics programs write for an empty cell.
_MISSING = {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n", "."}
# These are findings in a column such as "ER" or "invasion", but no diagnosis or patient.
_NOT_STATED = {
    "none",
    "unknown",
    "missing",
    "notavailable",
    "notreported",
    "?",
    "-",
    "--",
    "–",
    "—",
}
# 0042, '0042 and ="0042" from Excel, 42.0 from pandas, 1e+05 from R.
_WHOLE_NUMBER = re.compile(r"""(?:'|=")?([0-9]+(?:[.,]00?)?|[0-9](?:\.[0-9]+)?e\+[0-9]{1,2})"?""")
# A sign belongs to its word, as in ER+ and HER2-; a hyphen inside a word does not.
_WORD = re.compile(r"\d+(?:[+/.]\d+)+|\w+(?:\+|-(?!\w))*|[+<>=≤≥-](?!\w)|[<>≤≥]")


def tidy(text: str) -> str:
    """The text as it is stored: no invisible marks, and single spaces between words."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def spelling_key(text: str) -> str:
    """Equal for spellings that differ only in letter case or spaces."""
    return tidy(text).casefold().replace(" ", "")


def patient_key(text: str) -> str:
    """Equal for the same patient: as `spelling_key`, and a number however it was written."""
    key = spelling_key(unicodedata.normalize("NFKC", text))
    if number := _WHOLE_NUMBER.fullmatch(key):
        return re.sub(r"\.0+$", "", f"{Decimal(number[1].replace(',', '.')):f}")
    return key


def value_key(column: str, value: str) -> str:
    """Equal for values of a column that mean the same."""
    return patient_key(value) if column == "patient" else spelling_key(value)


def is_missing(column: str, value: str) -> bool:
    """Whether a cell is empty, or says that its value is not known."""
    key = spelling_key(value)
    # In capitals, NAT is normal adjacent tissue.
    if value == "NaT":
        return True
    return not key or key in _MISSING or (key in _NOT_STATED and column in STANDARD_COLUMNS)


def preferred_spellings(known: Iterable[str], new: Iterable[str]) -> dict[str, str]:
    """For each new value, the spelling already in use, or else the commonest of the new ones."""
    preferred = {spelling_key(value): value for value in known}
    return {
        value: preferred.setdefault(spelling_key(value), value)
        for value, _ in Counter(iter(new)).most_common()
    }


def similar_spellings(counts: Mapping[str, int]) -> list[list[str]]:
    """Groups of values that may be one, the commonest first. Only a person can tell if they are.

    They differ in punctuation, accents, ae for e, the order of words, or a slip in one long word.
    Numbers and short words must agree, as in "CIN II" and "CIN III".
    """
    groups: dict[tuple[str, ...], list[str]] = {}
    by_short_words: dict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
    for value in sorted(counts, key=lambda value: -counts[value]):
        plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", value.casefold()))
        words = tuple(sorted(_WORD.findall(re.sub("[ao]e", "e", plain))))
        earlier = by_short_words[tuple(w for w in words if len(w) < 5 or not w.isalpha())]
        head = next((other for other in earlier if _differ_by_a_slip(words, other)), None)
        if head is None:
            earlier.append(head := words)
        groups.setdefault(head, []).append(value)
    return [group for group in groups.values() if len(group) > 1]


def _differ_by_a_slip(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    one, other = (
        "".join(w for w in a if w not in b) for a, b in ((first, second), (second, first))
    )
    if one == other:
        return True
    # A prefix turns a meaning round: typical, atypical; microinvasive, macroinvasive.
    if one[:2] != other[:2] or abs(len(one) - len(other)) > 1:
        return False
    matcher = difflib.SequenceMatcher(None, one, other)
    shared = sum(block.size for block in matcher.get_matching_blocks())
    return max(len(one), len(other)) - shared <= 1


def standard_column(heading: str) -> str | None:
    """The standard column that a heading such as “Patient ID” stands for."""
    bare = bare_heading(heading)
    return next((name for name, others in HEADINGS.items() if bare in others.split()), None)


def bare_heading(heading: str) -> str:
    return "".join(filter(str.isalnum, heading.casefold()))
