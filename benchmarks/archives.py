"""Archive files of any size, for timing only: one real collage, varied at random for each slide."""

import hashlib
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from slides import large_slide

from napari_splice.archive import Archive, index_slides
from napari_splice.archive.store.cases import write_labels
from napari_splice.archive.store.collages import PackedCollage, write_collage
from napari_splice.archive.store.database import Database, count_change, state
from napari_splice.archive.store.inputs import insert_case
from napari_splice.embedding import Recipe, make_recipe
from napari_splice.files import cache_folder

_AT_ONCE = 1000


@cache
def _recipe() -> Recipe:
    return make_recipe()


def _path(name: str) -> Path:
    digest = hashlib.sha256(_recipe().to_json().encode()).hexdigest()[:8]
    return cache_folder("benchmarks") / f"{name}-{digest}.splice"


def generated_archive(slides: int, *, pictures: bool, patches: int = 16) -> Path:
    """Without `pictures`, it has no thumbnails and no tile vectors."""
    path = _path(f"{slides}x{patches}")
    if path.exists() and len(Archive.open(path)) == slides:
        return path
    path.unlink(missing_ok=True)
    index_slides(large_slide(), _path("one"), tiles=False)
    one = Archive.open(_path("one"))
    real = list(islice(cycle(one.patches(one.cases()[0])), patches))
    template = PackedCollage.of(real)
    if not pictures:
        template = template._replace(tile_boxes=b"", tile_vectors=b"", thumbnails=b"")

    random = np.random.default_rng(0)
    vectors = np.stack([patch.vector for patch in real]).astype(np.float32)
    noise = random.standard_normal((256, *vectors.shape), np.float32) * vectors.std(axis=0) / 2
    variants = (vectors + noise).astype("<f2")
    barcodes = np.stack([patch.barcode for patch in real])
    archive, database = Archive.create(path, _recipe()), Database(path)
    for first in range(1, slides + 1, _AT_ONCE):
        numbers = range(first, min(first + _AT_ONCE, slides + 1))
        # One bit in eight is flipped.
        bits = random.integers(256, size=(3, len(numbers), *barcodes.shape), dtype=np.uint8)
        picks = random.integers(len(variants), size=(len(numbers), patches))
        with database.writing() as connection:
            for n, flips, pick in zip(numbers, np.bitwise_and.reduce(bits), picks, strict=True):
                insert_case(connection, f"{n:032x}", Path(f"/slides/{n // 1000}/S{n:06}.svs"), 0.5)
                collage = template._replace(
                    barcodes=(barcodes ^ flips).tobytes(),
                    vectors=variants[pick, np.arange(patches)].tobytes(),
                )
                write_collage(connection, n, state(connection, "recipe"), collage)
            write_labels(connection, {n: _labels(n) for n in numbers})
            count_change(connection, "collages")
    archive.remove([])  # Stores the statistics, as every change does.
    return path


def _labels(number: int) -> dict[str, str]:
    patient = number // 3
    return {
        "diagnosis": f"diagnosis {patient % 24}",
        "patient": f"P{patient:06}",
        "site": f"organ {patient % 20}",
        "lab": f"lab {patient % 7}",
    }
