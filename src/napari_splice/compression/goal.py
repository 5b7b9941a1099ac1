"""What compression aims at: a fidelity, or a ratio."""

from dataclasses import dataclass
from typing import Self

from napari_splice.errors import SettingError

RATIOS = (32, 64, 128, 256, 512)
DEFAULT_FIDELITY = 30
"""PSNR in dB. In the studies of `validate`, lung diagnoses began to change some 4 dB below it."""
_LEAST_RATIO, _MOST_RATIO = 16, 2048
_LEAST_FIDELITY, _MOST_FIDELITY = 24, 36


@dataclass(frozen=True)
class Goal:
    """It has a `ratio` or a `fidelity`. The `smallest` file lacks levels that speed browsing."""

    ratio: float | None
    fidelity: float | None
    smallest: bool

    @classmethod
    def of(cls, ratio: float | None, fidelity: float | None, smallest: bool = False) -> Self:
        if ratio is not None:
            if fidelity is not None:
                raise SettingError("Give a ratio or a fidelity, not both.")
            require_ratio(ratio)
            return cls(ratio, None, smallest=True)
        fidelity = DEFAULT_FIDELITY if fidelity is None else fidelity
        if not _LEAST_FIDELITY <= fidelity <= _MOST_FIDELITY:
            raise SettingError(
                f"The fidelity must be from {_LEAST_FIDELITY} to {_MOST_FIDELITY} dB, "
                f"not {fidelity:g}."
            )
        return cls(None, fidelity, smallest)


def require_ratio(ratio: float) -> None:
    if not _LEAST_RATIO <= ratio <= _MOST_RATIO:
        raise SettingError(
            f"The ratio must be from {_LEAST_RATIO} to {_MOST_RATIO}, not {ratio:g}."
        )
