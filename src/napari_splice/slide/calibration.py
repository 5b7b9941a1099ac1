"""How large a pixel is, and on whose word."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from napari_splice.errors import SlideError, refuse_newer
from napari_splice.files import data_folder, writing

# No microscope is outside this range, whereas print resolutions of up to 1200 dpi all are.
PLAUSIBLE_IN_FILES = (0.05, 20.0)
# Users also bring overviews of whole slides.
ACCEPTED_FROM_USERS = (0.01, 100.0)
_MPP_AT_1X = 10.0
_VERSION = 1

Origin = Literal[
    "given", "remembered", "corrected", "file", "objective", "indexed", "fallback", "none"
]


@dataclass(frozen=True)
class Calibration:
    """The µm/px in use (None if unknown), its source in words, and the file's plausible value.

    `origin` is the source for programs.
    """

    mpp: float | None
    source: str
    stated: float | None
    origin: Origin

    def to_keep(self) -> tuple[float | None, float | None]:
        """The µm/px and the objective power for a copy's file, where an estimate stays one."""
        if self.mpp and self.origin == "objective":
            return None, _MPP_AT_1X / self.mpp
        return self.mpp, None


class Archived(NamedTuple):
    """What an archive knows of a slide's µm/px."""

    indexed: float | None = None
    corrected: float | None = None
    """The latest value that a case table or a user gave."""
    remembered: float | None = None
    """The last of a user's calibrations that the archive saw, to tell a new one from it."""


def decide(
    in_file: Calibration,
    given: float | None,
    remembered: float | None,
    archived: Archived,
    fallback: float | None,
) -> Calibration:
    """The one order of precedence: the first of these that is known."""
    outdated = remembered == archived.remembered and archived.corrected not in (None, remembered)
    claims: list[tuple[float | None, Origin, str]] = [
        (given, "given", "given by you"),
        (None if outdated else remembered, "remembered", "entered by you"),
        (archived.corrected, "corrected", "corrected in the archive"),
        (in_file.mpp, in_file.origin, in_file.source),
        (archived.indexed, "indexed", "as it was indexed"),
        (fallback, "fallback", "given by you"),
    ]
    for mpp, origin, source in claims:
        if mpp is not None:
            return replace(in_file, mpp=mpp, source=source, origin=origin)
    return in_file


def check_mpp(mpp: float, name: str) -> float:
    """Return a µm/px that a user gave for the slide `name`, or refuse an impossible one."""
    low, high = ACCEPTED_FROM_USERS
    if not low <= mpp <= high:
        raise SlideError(
            f"{mpp:g} µm/px cannot be right for {name}: give a value from {low:g} to {high:g} "
            "(a 20× scan has about 0.5, a 40× scan 0.25)."
        )
    return float(mpp)


def is_plausible(spacing: tuple[float, float]) -> bool:
    return all(PLAUSIBLE_IN_FILES[0] <= side <= PLAUSIBLE_IN_FILES[1] for side in spacing)


def is_square(spacing: tuple[float, float]) -> bool:
    """Near enough for no length to be more than 1% out."""
    return math.isclose(*spacing, rel_tol=0.02)


def from_file(spacing: tuple[float, float] | None, objective: float | None) -> Calibration:
    """What a file's own pixel width and height in µm, or else its objective power, amount to."""
    low, high = PLAUSIBLE_IN_FILES
    if spacing is None:
        doubt = "the file states no pixel size"
    elif not is_plausible(spacing):
        doubt = f"the file states {spacing[0]:.4g} µm/px, which is implausible"
    elif not is_square(spacing):
        doubt = f"the file's pixels are not square ({spacing[0]:.4g} × {spacing[1]:.4g} µm)"
    else:
        mpp = sum(spacing) / 2
        return Calibration(mpp, "stated in the file", mpp, "file")
    if objective and low <= _MPP_AT_1X / objective <= high:
        source = f"estimated from the {objective:g}× objective; {doubt}"
        return Calibration(_MPP_AT_1X / objective, source, None, "objective")
    return Calibration(None, doubt, None, "none")


def remember(identity: str, mpp: float) -> None:
    """Keep a user's calibration of a slide for the next time it is opened."""
    recall(identity)  # Refuses to replace what a newer version wrote.
    with writing(_record(identity), overwrite=True) as partial:
        partial.write_text(json.dumps({"version": _VERSION, "mpp": mpp}), encoding="utf-8")


def recall(identity: str) -> float | None:
    """The calibration that the user entered for a slide, if any."""
    path = _record(identity)
    if not path.exists():
        return None
    try:
        record = json.loads(path.read_bytes())
        refuse_newer(record["version"], _VERSION, f"The calibration in {path}", SlideError)
        return check_mpp(record["mpp"], str(path))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SlideError(
            f"The saved calibration {path} cannot be read. Delete it and enter the value again."
        ) from error


def _record(identity: str) -> Path:
    return data_folder("calibrations") / f"{identity}.json"
