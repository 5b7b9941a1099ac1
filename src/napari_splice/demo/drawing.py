"""Four kinds of tissue as H&E shows them, drawn cell by cell. None is real."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import Voronoi

from napari_splice.demo.canvas import COARSE, EMPTY, Canvas, Field, Point, Zone
from napari_splice.slide.pixels import Pixels

_ISLANDS = ((0.76, 0.68), (0.14, 0.66), (0.48, 0.92))  # As fractions of width and height.


def _connective_tissue(canvas: Canvas, zone: Zone, cell_spacing: float = 46) -> None:
    """Wavy collagen, with spindle cells that lie along it."""
    rng = canvas.rng
    direction = 1.3 * canvas.field(520) + 0.25 * canvas.field(90)
    canvas.wash(zone, (12, 72))
    fibres = ((26, 5, (16, 118)), (30, 3, (6, 36)), (34, 3, (20, 150)), (64, 3, (0, 6)))
    for spacing, width, stain in fibres:
        line = [canvas.points(zone, spacing).astype(np.float64)]
        for _ in range(7):
            here = line[-1].clip(0, np.subtract(canvas.size, 1)).astype(np.int32)
            angle = canvas.at(direction, here) + rng.normal(0, 0.3, len(here))
            line.append(line[-1] + 11 * np.stack([np.cos(angle), np.sin(angle)], axis=1))
        canvas.strokes(np.stack(line, axis=1), width, stain)
    for x, y in canvas.scatter(zone & (canvas.field(300) > -0.9), cell_spacing):
        angle = direction[y // COARSE, x // COARSE] + rng.normal(0, 0.2)
        radii = rng.uniform(6, 14), rng.uniform(2, 3.6)
        canvas.oval((x, y), radii, angle, (rng.uniform(110, 190), 50))
    for centre in canvas.scatter(zone, 520):
        _vessel(canvas, centre)


def _vessel(canvas: Canvas, centre: Point) -> None:
    rng = canvas.rng
    wall = _blob(rng, rng.uniform(20, 46))
    canvas.shape_of(centre + wall, (26, 140))
    canvas.shape_of(centre + 0.68 * wall, EMPTY)
    _nuclei_along(canvas, centre + 0.76 * wall, 30, (7, 2), 0)
    for x, y in centre + wall[::5] * rng.uniform(0.05, 0.5, (len(wall[::5]), 1)):
        canvas.oval((x, y), (6, rng.uniform(3, 6)), rng.uniform(0, np.pi), (0, 235))


def _blob(rng: np.random.Generator, radius: float) -> NDArray[np.float64]:
    """A lobed, flattened ring of points about the origin."""
    turn = np.linspace(0, 2 * np.pi, 60)
    lobes = sum(
        rng.uniform(0, 0.3 / k) * np.cos(k * turn + rng.uniform(0, 7)) for k in (2, 3, 4, 5)
    )
    ring = radius * (1 + lobes) * (np.cos(turn) + 1j * np.sin(turn) * rng.uniform(0.62, 1))
    ring = ring * np.exp(1j * rng.uniform(0, np.pi))
    return np.stack([ring.real, ring.imag], axis=1)


def _nuclei_along(
    canvas: Canvas, ring: NDArray[np.float64], gap: float, radii: tuple[float, float], tilt: float
) -> None:
    rng = canvas.rng
    steps = np.diff(ring, axis=0)
    travelled = np.concatenate([[0], np.hypot(*steps.T).cumsum()])
    stops = np.arange(0, travelled[-1], gap)
    centres = np.stack([np.interp(stops, travelled, axis) for axis in ring.T], axis=1)
    centres += rng.normal(0, 2, centres.shape)
    along = steps[np.searchsorted(travelled, stops, side="right") - 1]
    for (x, y), angle in zip(centres, np.arctan2(along[:, 1], along[:, 0]), strict=True):
        size, depth = rng.uniform(0.8, 1.2), rng.uniform(140, 215)
        angle += tilt + rng.normal(0, 0.15)
        canvas.oval((x, y), (radii[0] * size, radii[1] * size), angle, (depth, 45))
        canvas.oval((x, y), (radii[0] * size / 2, radii[1] * size / 2), angle, (0.7 * depth, 35))


def _glands(canvas: Canvas, zone: Zone) -> None:
    """Rings of columnar cells, with basal nuclei and goblets of mucin, around a lumen."""
    rng = canvas.rng
    _lymphocytes(canvas, zone & (canvas.field(150) > 0), 30)
    spacing = rng.uniform(205, 245)
    for centre in canvas.scatter(zone, spacing, jitter=0.12):
        ring = _blob(rng, spacing * rng.uniform(0.36, 0.5))
        canvas.shape_of(centre + 1.04 * ring, (8, 30))
        canvas.shape_of(centre + ring, (58, 92))
        spokes = np.stack([centre + ring[::2], centre + 0.3 * ring[::2]], axis=1)
        canvas.strokes(spokes, 1, (74, 120))
        for x, y in ring[rng.random(len(ring)) < 0.14] * 0.56:
            goblet = centre[0] + x, centre[1] + y
            canvas.oval(goblet, (rng.uniform(9, 15), 7), np.arctan2(y, x), (18, 14))
        canvas.shape_of(centre + rng.uniform(0.26, 0.48) * ring, (2, 5))
        _nuclei_along(canvas, centre + 0.85 * ring, 10, (10, 4.4), np.pi / 2)


def _lymphocytes(canvas: Canvas, zone: Zone, spacing: float) -> None:
    centres = canvas.points(zone, spacing, jitter=0.3)
    kinds = canvas.rng.integers(0, 4, len(centres))
    for kind, (diameter, depth) in enumerate(((10, 165), (9, 190), (10, 205), (8, 230))):
        dots = centres[kinds == kind, None] + canvas.rng.uniform(
            -1, 1, (np.sum(kinds == kind), 2, 2)
        )
        canvas.strokes(dots, diameter, (depth, 40))


def _lymphoid(canvas: Canvas, zone: Zone) -> None:
    """Sheets of small dark cells, and follicles with pale centres of larger ones."""
    rng = canvas.rng
    canvas.wash(zone, (48, 62))
    rows, columns = np.indices(canvas.shape) * COARSE
    distance = np.full(canvas.shape, np.inf)
    for x, y in canvas.scatter(zone, 760, jitter=0.25):
        radius = rng.uniform(110, 210)
        distance = np.minimum(distance, np.hypot(columns - x, (rows - y) * 1.15) / radius)
    distance += 0.06 * canvas.field(80)
    _lymphocytes(canvas, zone & (distance > 1.45), 14)
    _lymphocytes(canvas, zone & (distance > 1) & (distance <= 1.45), 11)
    for centre in canvas.scatter(zone & (distance <= 1), 19, jitter=0.3):
        radius = rng.uniform(5, 8.5)
        canvas.oval(centre, (radius, radius * 0.85), rng.uniform(0, np.pi), (150, 45))
        canvas.oval(centre, (radius - 2, radius - 3), 0, (rng.uniform(60, 120), 30))
        canvas.oval(centre, (1.5, 1.5), 0, (200, 60))
    for centre in canvas.scatter(zone & (distance > 1.6), 430):
        _vessel(canvas, centre)


def _stroma(canvas: Canvas, zone: Zone) -> None:
    _connective_tissue(canvas, zone, cell_spacing=canvas.rng.uniform(27, 33))


def _fat(canvas: Canvas, zone: Zone) -> None:
    """Lobules of empty, rounded cells with thin walls and a flattened nucleus here and there."""
    rng = canvas.rng
    spacing = rng.uniform(84, 104)
    centres = canvas.points(np.ones(canvas.shape, bool), spacing, jitter=0.36)
    if len(centres) < 8:
        return
    cells = Voronoi(centres, qhull_options="QJ")
    lobules = zone & (np.abs(canvas.field(900)) > 0.07)
    for index in np.flatnonzero(canvas.at(lobules, centres)):
        region = cells.regions[cells.point_region[index]]
        corners = cells.vertices[region] - centres[index]
        if -1 in region or np.abs(corners).max() > 1.5 * spacing:
            continue
        canvas.shape_of(centres[index] + corners, (22, 118))
        for _ in range(2):  # Cutting corners rounds them.
            following = np.roll(corners, -1, axis=0)
            cuts = [0.8 * corners + 0.2 * following, 0.2 * corners + 0.8 * following]
            corners = np.stack(cuts, axis=1).reshape(-1, 2)
        canvas.shape_of(centres[index] + 0.965 * corners, (1, 4))
        if rng.random() < 0.5:
            x, y = corners[0]
            canvas.oval(centres[index] + corners[0], (8, 3), np.arctan2(x, -y), (185, 50))


_PAINTERS: dict[str, Callable[[Canvas, Zone], None]] = {
    "glands": _glands,
    "lymphoid": _lymphoid,
    "stroma": _stroma,
    "fat": _fat,
}
PATTERNS = tuple(_PAINTERS)


def draw_section(
    pattern: str,
    seed: int,
    size: tuple[int, int],
    *,
    on_glass: bool = True,
    islands: Sequence[str] = (),
) -> Pixels:
    """A piece of tissue, (width, height) pixels at 20×: with glass around it, or edge to edge.

    `islands` are up to three other patterns that take a part of it.
    """
    if pattern not in _PAINTERS:
        raise ValueError(f"{pattern!r} is not one of the patterns {', '.join(PATTERNS)}.")
    canvas = Canvas(size, np.random.default_rng([PATTERNS.index(pattern), seed]))
    depth = _depth(canvas) if on_glass else np.ones(canvas.shape, np.float32)
    _connective_tissue(canvas, depth > -0.02)
    capsule = min(1, 2048 / size[0])  # As thick on a large piece as on a small one.
    zone = depth > capsule * (0.07 + 0.03 * canvas.field(300))
    rows, columns = np.indices(canvas.shape) / np.reshape(canvas.shape, (2, 1, 1))
    for other, (x, y) in zip(islands, _ISLANDS, strict=False):
        distance = (np.hypot(columns - x, rows - y) + 0.015 * canvas.field(400)) * size[0]
        radius = size[0] / 8
        _PAINTERS[other](canvas, zone & (distance < radius))
        zone &= distance > radius + 70
    _PAINTERS[pattern](canvas, zone)
    return canvas.photograph(depth)


def _depth(canvas: Canvas) -> Field:
    """Positive inside a ragged, rounded piece that leaves a margin of glass."""
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in canvas.shape)
    radius = (np.abs(x[None]) ** 2.6 + np.abs(y[:, None]) ** 2.6) ** (1 / 2.6)
    bays = 0.055 * canvas.field(max(min(canvas.size) / 3, 2 * COARSE))
    return np.asarray(0.84 - radius + bays.clip(-0.2, 0.07) + 0.005 * canvas.field(50), np.float32)
