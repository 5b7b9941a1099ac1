"""Does a collage catch a small focus that sampling of the same size misses?

Slides are assembled from the lung tiles: fields of one diagnosis, with a compact focus of another.
A method catches the focus if it chooses any field of it. Selection sees only colour and position,
so no encoder is involved.
"""

import numpy as np
from lung import tiles_by_diagnosis
from measure import print_table
from PIL import Image
from scipy.stats import hypergeom

from napari_splice.patching import describe, mosaic, splice
from napari_splice.patching.selection import splice_typical

ROWS, COLUMNS, FOCUS_SIDE = 12, 18, 2
SLIDES = 100


def lung_tiles() -> dict[str, np.ndarray]:
    """Each diagnosis's tiles at 32 px, the size at which a field's colour is taken."""

    def small(file):
        with Image.open(file) as image:
            return np.asarray(image.convert("RGB").resize((32, 32), Image.Resampling.BOX))

    return {name: np.stack(list(map(small, files))) for name, files in tiles_by_diagnosis().items()}


def draw(tiles: np.ndarray, count: int, across: int, random: np.random.Generator) -> np.ndarray:
    """Fields of one tile each, none twice, or of `across` × `across` tiles."""
    if across == 1:
        return tiles[random.choice(len(tiles), count, replace=False)]
    side = 32 // across
    small = tiles.reshape(-1, side, across, side, across, 3).mean(axis=(2, 4)).round()
    grid = small.astype(np.uint8)[random.integers(len(tiles), size=(count, across, across))]
    return grid.swapaxes(2, 3).reshape(count, 32, 32, 3)


def same_size_mosaic(descriptors: np.ndarray, cells: np.ndarray, size: int) -> np.ndarray:
    """A mosaic of at least `size` patches, so that any difference favours it."""
    fraction = (size + 2) / len(cells)
    while len(chosen := mosaic(descriptors, cells, fraction).references) < size:
        fraction *= 1.08
    return chosen


def study(ground: np.ndarray, focus: np.ndarray, across: int) -> list[str]:
    random = np.random.default_rng(0)
    cells = np.indices((ROWS, COLUMNS)).reshape(2, -1).T
    results = []
    for _ in range(SLIDES):
        offset = cells - random.integers(np.subtract((ROWS, COLUMNS), FOCUS_SIDE - 1))
        inside = ((offset >= 0) & (offset < FOCUS_SIDE)).all(axis=1)
        fields = draw(ground, len(cells), across, random)
        fields[inside] = draw(focus, inside.sum(), across, random)
        colours = describe(list(fields))
        descriptors = colours["histogram"]
        default = splice_typical(colours["tissue"], np.ones(len(cells))).references
        collage = splice(descriptors).references
        rival = same_size_mosaic(descriptors, cells, len(collage))
        chance = hypergeom.sf(0, len(cells), inside.sum(), len(collage))
        caught = [inside[chosen].any() for chosen in (default, collage, rival)]
        results.append((len(collage), len(rival), *caught, chance))
    patches, rival_patches, *caught = np.mean(results, axis=0)
    return [f"{patches:.1f}, {rival_patches:.1f}", *(f"{share:.0%}" for share in caught)]


if __name__ == "__main__":
    tiles = lung_tiles()
    normal, adeno, squamous = sorted(tiles, key=lambda name: ("carcinoma" in name, name))
    print_table(
        [
            "Tiles a field",
            "Focus",
            "In",
            "Patches (SPLICE, mosaic)",
            "Default",
            "Paper's SPLICE",
            "Mosaic",
            "Random",
        ],
        (
            [across**2, focus, ground, *study(tiles[ground], tiles[focus], across)]
            for across in (1, 4)
            for focus, ground in ((adeno, normal), (squamous, normal), (squamous, adeno))
        ),
    )
