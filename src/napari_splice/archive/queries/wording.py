"""What a search says, in words, about its vote and about what it left out."""

from collections.abc import Mapping

from napari_splice.search import VOTERS, CheckedVote
from napari_splice.words import counted

NEEDED = VOTERS // 2 + 1


def verdict(checked: CheckedVote, *, by_slide: bool) -> str:
    """The tally, or why there is no vote."""
    count, recognised = checked.count, checked.recognised
    voters = len(count.voters)
    noun = "slide" if by_slide else "patient"
    nearest = f"the {voters} nearest diagnosed {noun}s"
    tally = ", ".join(f"{label} {voices}" for label, voices in count.tally.items())
    if checked.winner is not None:
        said = f"{checked.winner}: {count.tally[checked.winner]} of {nearest}."
        return said if recognised else f"{said} But nothing in this archive is close."
    if not recognised:
        return (
            "No vote: nothing in this archive is close. "
            "This may be another organ or stain, or a wrong µm/px."
        )
    if not voters:
        return "No vote: none of these cases has a diagnosis."
    if voters < NEEDED:
        return f"No vote: only {counted(voters, f'diagnosed {noun}')}, and a vote needs {NEEDED}."
    if count.winner is None:
        return f"No vote: no diagnosis has {NEEDED} of {nearest} ({tally})."
    return f"No vote: most of {nearest} are not close ({tally})."


def patient_note(patient: str | None, slides: int, *, indexed: bool) -> str:
    """Whose slides were left out. `slides` does not count the query itself."""
    itself = "This slide itself is left out" if indexed else ""
    if patient is None:
        unknown = "The patient is not named, so their own slides may appear."
        return f"{itself}. {unknown}" if indexed else unknown
    if not slides:
        none = f"The archive has no {'other ' if indexed else ''}slide of patient {patient}."
        return f"{itself}. {none}" if indexed else none
    if indexed:
        return f"{itself}, with {counted(slides, 'other slide')} of patient {patient}."
    return f"Left out: {counted(slides, 'slide')} of patient {patient}."


def filter_note(where: Mapping[str, str], slides: int) -> str:
    conditions = " and ".join(f"{column} “{value}”" for column, value in where.items())
    return f"Only cases with {conditions} were searched ({counted(slides, 'slide')})."
