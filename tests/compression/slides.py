"""A small calibrated slide of real tissue on glass, and ways to spoil its compressed copy."""

import json
from zipfile import ZipFile

import numpy as np
import tifffile

from tests.vae.images import tissue

GLASS = (244, 242, 246)
SPECK = np.s_[200:208, 1700:1708]


def pixels():
    """Tissue in the first 2 × 2 tiles, which ends exactly at a tile's edge, and one pale cell."""
    image = np.full((700, 2100, 3), GLASS, np.uint8)
    image[:, 300:1024] = tissue(700, 724)
    image[SPECK] = (225, 205, 230)
    return image


def write_slide(path, image=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    scale = {"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}
    image = pixels() if image is None else image
    tifffile.imwrite(path, image, tile=(256, 256), compression="zlib", **scale)
    return path


def rezipped(path, out, change=lambda header: None, **members):
    """A copy with a changed header, or with other bytes in some members."""
    with ZipFile(path) as old, ZipFile(out, "w") as new:
        for name in old.namelist():
            data = members.get(name, old.read(name))
            if name == "zarr.json":
                change((document := json.loads(data))["attributes"]["vaez"])
                data = json.dumps(document)
            new.writestr(name, data)
    return out


def with_a_flipped_bit(path, out, offset=100):
    """A copy whose first level-0 tile is damaged."""
    with ZipFile(path) as packed:
        tiles = packed.read("0/tiles/c/0")
    data = bytearray(path.read_bytes())
    data[data.index(tiles) + offset] ^= 1
    out.write_bytes(data)
    return out
