"""An indexed slide and its row of the case table."""

from dataclasses import dataclass, field

from napari_splice.location import Location, as_location

STANDARD_COLUMNS = ("diagnosis", "patient", "site", "lab")
LOSSY_COLUMN = "indexed from"
"""Marks a case that was indexed from a compressed copy, so that every list and report shows it."""


@dataclass(frozen=True, slots=True)
class Case:
    """One indexed slide and its row of the case table. A value that is not known is None."""

    id: int
    name: str
    location: str
    mpp: float
    diagnosis: str | None = None
    patient: str | None = None
    site: str | None = None
    lab: str | None = None
    extra: dict[str, str] = field(default_factory=dict)
    damaged: bool = False
    """Whether its name, location or a label has changed on the disk. `Archive.check` repairs it."""

    @property
    def path(self) -> Location:
        """Where the file was last seen. `Archive.open_case` checks that it is still there."""
        return as_location(self.location)

    def value(self, column: str) -> str | None:
        """The value in one of `Archive.columns()`."""
        return getattr(self, column) if column in STANDARD_COLUMNS else self.extra.get(column)

    def values(self) -> dict[str, str]:
        """The values that are known, by column."""
        known = {column: getattr(self, column) for column in STANDARD_COLUMNS} | self.extra
        return {column: value for column, value in known.items() if value is not None}
