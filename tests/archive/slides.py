"""Small images of coloured, textured tissue, and what tests ask of an archive's file."""

import sqlite3
from contextlib import closing

import numpy as np
from PIL import Image

STAINS = {"pink": (215, 110, 165), "purple": (110, 70, 170), "brown": (150, 100, 50)}


def tissue(stain, seed, size=(256, 256)):
    rng = np.random.default_rng([seed, *STAINS[stain]])
    grain = rng.normal(0, 22, (size[1] // 8, size[0] // 8, 1)).repeat(8, 0).repeat(8, 1)
    return (STAINS[stain] + rng.normal(0, 4, 3) + grain).clip(0, 255).astype(np.uint8)


def write_image(path, stain, seed, size=(256, 256)):
    """An uncalibrated slide."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(tissue(stain, seed, size)).save(path, compress_level=0)
    return path


def write_two_stains(path, seed=0):
    """At 0.5 µm/px, a pink field beside two purple ones."""
    parts = [tissue("pink", seed, (1024, 256)), tissue("purple", seed, (2048, 256))]
    Image.fromarray(np.hstack(parts)).save(path, compress_level=0)
    return path


def write_table(path, *lines):
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def assert_sound(path):
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    assert sql(path, "PRAGMA foreign_key_check") == []
    tables = ("cases", "collages", "vectors", "tiles", "thumbnails")
    assert len({sql(path, f"SELECT count(*) FROM {table}")[0] for table in tables}) == 1
