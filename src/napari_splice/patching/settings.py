"""What decides a slide's collage."""

from dataclasses import dataclass
from typing import Literal, get_args

from napari_splice.errors import SettingError

Method = Literal["splice", "mosaic", "lattice"]
Descriptor = Literal["tissue", "histogram", "moments"]
Order = Literal["typical", "rows"]


@dataclass(frozen=True)
class CollageSettings:
    """How patches are chosen. A `mosaic_fraction` of 0 gives one patch a colour."""

    method: Method = "splice"
    percentile: float = 30
    mosaic_fraction: float = 0.05
    descriptor: Descriptor = "tissue"
    field_um: float = 512
    order: Order = "typical"
    """Which field each SPLICE pass takes: a well-filled, typical one, or the first in row order."""

    def __post_init__(self) -> None:
        _require_choice("method", self.method, get_args(Method))
        _require_choice("colour descriptor", self.descriptor, get_args(Descriptor))
        _require_choice("order", self.order, get_args(Order))
        _require_range("percentile", self.percentile, 1, 100)
        _require_range("mosaic's fraction", self.mosaic_fraction, 0, 1)
        _require_range("field size in µm", self.field_um, 64, 1024)

    def field_size(self, mpp: float) -> int:
        """The side of a field in level-0 pixels."""
        return round(self.field_um / mpp)


def _require_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise SettingError(f"The {name} must be one of {', '.join(choices)}, not {value!r}.")


def _require_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise SettingError(f"The {name} must be from {low} to {high}, not {value:g}.")


DEFAULT_SETTINGS = CollageSettings()
PAPER_SETTINGS = CollageSettings(descriptor="histogram", order="rows")
