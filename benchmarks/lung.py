"""The labelled lung tiles, from which several benchmarks assemble slides."""

import csv
from collections import defaultdict
from pathlib import Path

from measure import DATA


def tiles_by_diagnosis() -> dict[str, list[Path]]:
    tiles = defaultdict(list)
    with (DATA / "lung" / "cases.csv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table):
            tiles[row["diagnosis"]].append(DATA / "lung" / row["slide"])
    return dict(tiles)
