"""When two typed values are the same diagnosis, patient or column."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

# What web pages and word processors leave in pasted text, and codes that a terminal would obey.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff\0\x1b\x9b"))
# Headings without case, spaces or punctuation. The earliest that a table has is used.
HEADINGS = {
    "slide": "slide filename slidefile file slidename slideid imagename image path",
    "diagnosis": "diagnosis diagnoses dx",
    "patient": "patient patientid patientno patientnumber mrn",
    "site": "site organ",
    "lab": "lab laboratory",
    "mpp": "mpp μmpx umpx micronsperpixel",
}


def tidy(text: str) -> str:
    """The text as it is stored: no invisible marks, and single spaces between words."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def spelling_key(text: str) -> str:
    """Equal for spellings that differ only in letter case or spaces."""
    return tidy(text).casefold().replace(" ", "")


def preferred_spellings(known: Iterable[str], new: Iterable[str]) -> dict[str, str]:
    """For each new value, the spelling already in use, or else the commonest of the new ones."""
    preferred = {spelling_key(value): value for value in known}
    return {
        value: preferred.setdefault(spelling_key(value), value)
        for value, _ in Counter(iter(new)).most_common()
    }


def standard_column(heading: str) -> str | None:
    """The standard column that a heading such as “Patient ID” stands for."""
    bare = bare_heading(heading)
    return next((name for name, others in HEADINGS.items() if bare in others.split()), None)


def bare_heading(heading: str) -> str:
    return "".join(filter(str.isalnum, heading.casefold()))
