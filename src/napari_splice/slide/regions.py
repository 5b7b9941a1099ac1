"""Which of a file's images are scans of tissue, and which photographs of the glass."""

import re

LABELS = ("label", "macro", "overview")
"""In the order in which they serve as the label."""
_PHOTOGRAPH = re.compile(
    r"(?:.*[ \-_#:,]\s*)?(label|macro|overview|thumbnail|preview|focus ?map|mask)"
    r"(?:[ _]?image)?(?:[ _]?\d+)?",
    re.IGNORECASE,
)
_COARSEST_SCAN = 2.4  # µm/px, which is a 4× objective.


def photograph_named(name: str) -> str | None:
    """The kind of photograph, such as "label", that a name says an image is."""
    match = _PHOTOGRAPH.fullmatch(name.strip()[-200:])
    return match[1].lower() if match else None


def is_photograph(name: str) -> bool:
    return photograph_named(name) is not None


def is_overview(mpp: float, finest_mpp: float) -> bool:
    """Whether an image is so coarse, beside a file's finest, that it must show the whole glass."""
    return mpp > _COARSEST_SCAN and mpp > 4 * finest_mpp
