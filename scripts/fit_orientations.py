"""Find the directions of the default encoder's vector that follow a tile's orientation.

Usage: python scripts/fit_orientations.py OUT.npy

This made `embedding/orientations.npy`, from the training images alone. Archives depend on that
file, so a new one needs a new recipe format.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.linalg import block_diag

from napari_splice.embedding import load_encoder, make_recipe

TRAINING = Path(__file__).parents[2] / "shared" / "data" / "training"
DIRECTIONS_A_TOKEN = 8
# Folder, tiles, and the scale that brings the finer sets to about 0.5 µm/px.
SETS = [
    ("brca-m2c", 115, 1),
    ("kidney-pas-aidpath", 40, 1),
    ("lung-wsss4luad", 40, 1),
    ("brecahad", 50, 0.5),
    ("oral-rahman", 40, 0.4),
    ("oral-ocdc", 30, 1),
    ("bcss", 20, 0.5),
    ("tnbc", 6, 1),
    ("camelyon", 30, 1),
    ("prostate-rings", 40, 1),
]
TURNS = [np.rot90, np.fliplr, lambda tile: np.rot90(tile, 3), lambda tile: tile.swapaxes(0, 1)]


def turned_pairs():
    rng = np.random.default_rng(0)
    for folder, count, scale in SETS:
        files = sorted((TRAINING / folder).iterdir())
        for index in range(count):
            image = Image.open(files[index % len(files)]).convert("RGB")
            size = [round(side * scale) for side in image.size]
            pixels = np.asarray(image.resize(size, Image.Resampling.LANCZOS))
            if min(size) >= 300:
                y, x = (rng.integers(side - 255) for side in pixels.shape[:2])
                tile = pixels[y : y + 256, x : x + 256]
                yield tile, TURNS[index % len(TURNS)](tile)


def directions(changes):
    halves = np.split(changes, 2, axis=1)
    axes = [np.linalg.svd(half, full_matrices=False)[2][:DIRECTIONS_A_TOKEN] for half in halves]
    return block_diag(*axes).astype(np.float32)


if __name__ == "__main__":
    encoder = load_encoder(make_recipe("dino-s16"))
    changes = [np.subtract(*encoder.encode_tiles(pair)) for pair in turned_pairs()]
    np.save(sys.argv[1], directions(np.array(changes)))
