"""What a search says, in words, about its vote, its matches and what it left out."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from napari_splice.search import FEWEST_SEARCHES, PAPER_VOTERS, Decision, Vote
from napari_splice.words import counted

_FEWEST_DISTANCES = 3
CLOSENESS = {
    3: "closer than most best matches",
    2: "as close as a usual best match",
    1: "farther than most best matches",
    0: "far",
    None: "too few cases to say how close",
}
STEERED = "No vote: your examples steer these matches, so the archive's record does not apply."


def verdict(decision: Decision, column: str) -> str:
    """The vote with its record, or why there is none."""
    right, searches = decision.record or (0, 0)
    record = f"{right:,} of {searches:,} searches with this archive's own cases"
    if decision.look_alike:
        value, mistaken, patients = decision.look_alike
        return (
            f"No vote: in this archive, evidence this strong was wrong for {mistaken} of the "
            f"{patients} patients with the {column} “{value}”."
        )
    match decision.withheld:
        case None:
            best = decision.differential[0]
            return (
                f"Vote for {best.value}, from {best.patients} of "
                f"{counted(len(decision.voters), 'close patient')}. "
                f"Such evidence was right in {record}."
            )
        case "no values":
            return f"No vote: none of these cases has a value for “{column}”."
        case "far":
            return (
                "No vote: nothing in this archive is close. "
                "This may be another organ or stain, or a wrong µm/px."
            )
        case "one value":
            return f"No vote: all the cases searched have the same {column}."
        case "untested":
            return (
                "No vote: too few cases like this are in the archive to tell how often such "
                f"evidence is right. It needs over {FEWEST_SEARCHES} patients, several of them "
                f"with the leading {column}."
            )
        case "weak":
            return "No vote: the evidence is too weak or too divided."
        case "remote":
            return (
                f"No vote: the cases with the leading {column} resemble this less than they "
                "usually resemble each other. This may be something that the archive lacks."
            )
        case "unsure":
            return (
                f"No vote: such evidence was right in {record}. "
                "That is too few to be sure that it is right nine times in ten."
            )
        case _:
            return f"No vote: such evidence was right in only {record}."


def paper_verdict(count: Vote, winner: str | None, backers: int) -> str:
    """The paper's count. `winner` is its winner if enough of its `backers` are close."""
    nearest = f"the {len(count.voters)} nearest labelled slides"
    tally = ", ".join(f"{value} {votes}" for value, votes in count.tally.items())
    if count.winner is None:
        return f"No vote: no {PAPER_VOTERS // 2 + 1} of {nearest} agree ({tally})."
    if winner is None:
        return f"No vote: too few of {nearest} are close."
    return (
        f"Vote for {winner}, from {backers} of {nearest}. "
        "This is the paper's count, which is not checked against this archive's record."
    )


def mark(distance: float, best: NDArray[np.floating]) -> int | None:
    """The distance of a match that is not far, against the `best` that the archive's own find."""
    best = best[np.isfinite(best) & (best > 1e-5)]
    if len(best) < _FEWEST_DISTANCES:
        return None
    return 3 - int(np.searchsorted(np.percentile(best, (25, 75)), distance))


def collages_note(collages: int, slides: int) -> str:
    """For a region search among `slides`, of which so many have no tiles indexed."""
    which = "each case" if collages == slides else f"{collages:,} of the {slides:,} cases"
    return f"Only the collage patches of {which} were searched, not all the tissue."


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
    return f"The search leaves out {counted(slides, 'slide')} of patient {patient}."


def filter_note(where: Mapping[str, str], slides: int) -> str:
    conditions = " and ".join(f"{column} “{value}”" for column, value in where.items())
    return f"Only cases with {conditions} were searched ({counted(slides, 'slide')})."
