"""One annotation: a shape in level-0 pixels, with a name, a class and a colour."""

import re
import uuid
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from napari_splice.errors import AnnotationError

Kind = Literal["outline", "ruler", "arrow", "point"]
Vertices = NDArray[np.float64]

UNCLASSIFIED = "#00b140"  # No common stain is green.
# QuPath's own classes, so that both programs show them alike.
CLASS_COLOURS = {
    "Tumor": "#c80000",
    "Stroma": "#96c896",
    "Immune cells": "#a05aa0",
    "Necrosis": "#323232",
    "Other": "#ffc800",
    "Ignore*": "#b4b4b4",
}
OTHER_COLOURS = ("#0072b2", "#ff8c00", "#00c8e6", "#e6d200", "#00786e", "#1e32ff", "#96e600")
"""For other classes. Pinks, purples and browns would be lost on tissue."""
_FARTHEST = 1e9
_ELLIPSE_VERTICES = 256
_KINDS: tuple[Kind, ...] = ("point", "ruler", "outline")


@dataclass(frozen=True)
class Annotation:
    """`geometry` is a shapely point, line or polygon, or several of one sort, in level-0 x, y.

    An outline that crosses itself is mended. A line is an arrow if `arrowhead` has "<" for its
    start or ">" for its end. Colours are "#rrggbb"; `colour` overrides the class's. `is_ellipse`
    says that the polygon stands for the upright ellipse in its bounds. `extra` holds what else
    QuPath wrote of the object, to be written back.
    """

    geometry: shapely.Geometry
    name: str = ""
    classification: str = ""
    arrowhead: str = ""
    colour: str = ""
    class_colour: str = ""
    is_ellipse: bool = False
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    extra: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)

    def __post_init__(self) -> None:
        # QuPath reads a colon as "subclass of", and refuses an empty part or a line break.
        parts = (" ".join(part.split()) for part in self.classification.split(":"))
        name = ": ".join(filter(None, parts))
        object.__setattr__(self, "geometry", _mended(self.geometry))
        object.__setattr__(self, "classification", name)
        object.__setattr__(self, "class_colour", name and (self.class_colour or class_colour(name)))
        if not re.fullmatch("#[0-9a-fA-F]{6}", self.shown_colour):
            raise AnnotationError(f"“{self.shown_colour}” is not a colour such as #c80000.")

    @classmethod
    def outline(cls, vertices: ArrayLike, name: str = "", classification: str = "") -> Self:
        """The area within three or more (x, y)."""
        return cls(enclosed(vertices), name, classification)

    @classmethod
    def ruler(cls, vertices: ArrayLike, name: str = "", classification: str = "") -> Self:
        """A line through two or more (x, y)."""
        return cls(shapely.LineString(vertices), name, classification)

    @classmethod
    def arrow(
        cls, tail: ArrayLike, tip: ArrayLike, name: str = "", classification: str = ""
    ) -> Self:
        return cls(shapely.LineString([tail, tip]), name, classification, arrowhead=">")

    @classmethod
    def point(cls, xy: ArrayLike, name: str = "", classification: str = "") -> Self:
        return cls(shapely.Point(xy), name, classification)

    @cached_property
    def kind(self) -> Kind:
        kind = _KINDS[shapely.get_dimensions(self.geometry)]
        return "arrow" if kind == "ruler" and self.arrowhead else kind

    @property
    def shown_colour(self) -> str:
        return self.colour or self.class_colour or UNCLASSIFIED

    @property
    def title(self) -> str:
        """The name, or else the class or the kind."""
        return self.name or self.classification or self.kind.capitalize()

    @property
    def is_locked(self) -> bool:
        return self.extra.get("isLocked") is True

    def reshaped(self, geometry: shapely.Geometry, *, is_ellipse: bool = False) -> Self:
        """With another shape, and without what QuPath had measured of this one."""
        stale = ("measurements", "nucleusGeometry")
        extra = {key: value for key, value in self.extra.items() if key not in stale}
        return replace(self, geometry=geometry, is_ellipse=is_ellipse, extra=extra)

    def region(self) -> list[Vertices]:
        """What it marks, as the (n, 2) polygons that a collage or a search takes.

        A hole is joined to its outline by a cut of no width. A point or an arrow's tip is a
        polygon of one vertex, and a ruler marks nothing.
        """
        if self.kind == "outline":
            return [_joined(polygon) for polygon in shapely.get_parts(self.geometry)]
        vertices = shapely.get_coordinates(self.geometry)
        if self.kind != "point":
            vertices = vertices[[0, -1]][["<" in self.arrowhead, ">" in self.arrowhead]]
        return list(vertices[:, None])


def class_colour(name: str, taken: Collection[str] = ()) -> str:
    """Always the same for a name, unless that colour is `taken` and another is free."""
    first = zlib.crc32(ascii(name).encode()) % len(OTHER_COLOURS)
    in_turn = OTHER_COLOURS[first:] + OTHER_COLOURS[:first]
    return CLASS_COLOURS.get(name) or next((c for c in in_turn if c not in taken), in_turn[0])


def enclosed(vertices: ArrayLike) -> shapely.Geometry:
    """The area that a drawn loop goes round, once or more."""
    vertices = np.asarray(vertices, float)
    if len(vertices) < 3:
        raise EmptyShapeError
    _require_near(vertices)
    return _mended(shapely.Polygon(vertices))


def ellipse(centre: Vertices, across: Vertices, down: Vertices) -> shapely.Geometry:
    """The ellipse with these two half axes, each an (x, y) offset."""
    turn = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)[:, None]
    return enclosed(centre + np.cos(turn) * across + np.sin(turn) * down)


def ellipse_within(corner: ArrayLike, opposite: ArrayLike) -> shapely.Geometry:
    half = np.subtract(opposite, corner) / 2
    return ellipse(np.add(corner, half), *np.diag(half))


class EmptyShapeError(AnnotationError):
    """Such as the outline that a stray click leaves."""

    def __init__(self) -> None:
        super().__init__("An outline needs an area, and a line a length.")


def _mended(geometry: shapely.Geometry) -> shapely.Geometry:
    if geometry.is_empty:
        raise EmptyShapeError
    _require_near(shapely.get_coordinates(geometry))
    if isinstance(geometry, shapely.GeometryCollection):
        raise AnnotationError("An annotation cannot mix points, lines and areas.")
    if geometry.has_z:
        geometry = shapely.force_2d(geometry)
    if geometry.is_valid:
        return geometry
    # The default method would leave a hole wherever a loop overlaps its own start.
    mended = shapely.make_valid(geometry, method="structure", keep_collapsed=False)
    if mended.is_empty:
        raise EmptyShapeError
    return mended


def _require_near(vertices: Vertices) -> None:
    if not (np.abs(vertices) < _FARTHEST).all():
        raise AnnotationError("An annotation's x and y must be numbers of pixels.")


def _joined(polygon: shapely.Polygon) -> Vertices:
    outline, *holes = map(shapely.get_coordinates, shapely.get_rings(polygon))
    return np.concatenate([outline[:-1], *(part for hole in holes for part in (outline[:1], hole))])
