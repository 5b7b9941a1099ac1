"""Gather tissue at 40× from the Pathology Atlas, for the paper's VAE.

    python benchmarks/fields_40x.py CLONES OUT

CLONES is as for `atlas.py`. Each patient with an H&E slide that states 0.25 to 0.27 µm/px gets one
picture in OUT/training or OUT/figures: a hundred random Deep Zoom tiles with tissue, side by side.
"""

import csv
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import numpy as np
import tifffile
from measure import DATA
from PIL import Image

FIELD = 256  # A tile with its overlap, which holds 4 × 4 patches.
ACROSS = 10


def fields(clone: Path, slide: str):
    """The finest level's tiles with tissue, in random order."""
    git = ["git", "--git-dir", next(clone.rglob("HEAD")).parent]
    levels = subprocess.check_output([*git, "ls-tree", "--name-only", f"HEAD:{slide}_files"])
    finest = max(int(name) for name in levels.split() if name.isdigit())
    listing = subprocess.check_output([*git, "ls-tree", f"HEAD:{slide}_files/{finest}"])
    blobs = [line.split()[2] for line in listing.splitlines()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*git, "cat-file", "--batch"], **pipes) as reader:
        for index in np.random.default_rng(0).permutation(len(blobs)):
            reader.stdin.write(blobs[index] + b"\n")
            reader.stdin.flush()
            data = reader.stdout.read(int(reader.stdout.readline().split()[2]) + 1)
            if len(data) < 4000:  # Glass.
                continue
            tile = np.asarray(Image.open(BytesIO(data)).convert("RGB"))
            if tile.shape[:2] == (FIELD, FIELD) and tile.mean() < 0.82 * 255:
                yield tile


def main(clones: Path, out: Path) -> None:
    with (DATA / "atlas.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["stain"] == "HE"]
    for row in rows:
        path = out / row["use"] / f"{row['repository']}.tif"
        if path.exists() or not 0.25 <= float(row["mpp"] or 0) <= 0.27:
            continue
        clone = next(d for d in clones.iterdir() if d.name.split("+")[-1] == row["repository"])
        found = zip(range(ACROSS**2), fields(clone, row["slide"]), strict=False)
        tiles = np.array([tile for _, tile in found])
        down = len(tiles) // ACROSS
        if down:
            grid = tiles[: down * ACROSS].reshape(down, ACROSS, FIELD, FIELD, 3).swapaxes(1, 2)
            path.parent.mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(path, grid.reshape(down * FIELD, -1, 3), tile=(FIELD, FIELD))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
