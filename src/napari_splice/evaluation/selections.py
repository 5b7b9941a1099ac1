"""One slide's barcodes under each of the paper's ways to choose patches."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.cache import DiskCache
from napari_splice.embedding import Recipe, embed_collage, load_encoder
from napari_splice.errors import SlideError
from napari_splice.patching import (
    PAPER_SETTINGS,
    Collage,
    CollageSettings,
    Corrections,
    Lattice,
    select,
    survey,
)
from napari_splice.progress import Progress
from napari_splice.slide import Slide

_CACHE = DiskCache("comparisons-1", 1_000_000_000)


class Method(NamedTuple):
    title: str
    settings: CollageSettings


def papers_methods(indexed: CollageSettings, *, lattice: bool) -> list[Method]:
    """SPLICE at five percentiles, three mosaics and, every field if asked for, and `indexed`."""
    base = replace(PAPER_SETTINGS, field_um=indexed.field_um)
    methods = [
        Method(f"SPLICE, percentile {k}", replace(base, method="splice", percentile=k))
        for k in (10, 20, 30, 40, 50)
    ]
    for title, fraction in (("nine patches", 0.0), ("5%", 0.05), ("10%", 0.1)):
        settings = replace(base, method="mosaic", mosaic_fraction=fraction)
        methods.append(Method(f"Mosaic, {title}", settings))
    methods += [Method("Whole lattice", replace(base, method="lattice"))] * lattice
    if indexed not in [method.settings for method in methods]:
        methods.append(Method("Collage, as indexed", indexed))
    return methods


@dataclass(frozen=True)
class Selected:
    barcodes: NDArray[np.uint8]
    selecting: float
    """Seconds to choose the patches."""
    embedding: float
    """Seconds that embedding these patches took, whichever method first needed each."""


def select_and_embed(
    slide: Slide,
    methods: Sequence[Method],
    recipe: Recipe,
    corrections: Corrections,
    progress: Progress,
) -> list[Selected]:
    """Each field that any method chooses is embedded once, and kept for later runs."""
    lattice = survey(slide, recipe.collage, progress, corrections=corrections).lattice
    import_module("sklearn.cluster")  # Or the first mosaic would be charged for it.
    chosen = []
    for method in methods:
        start = time.perf_counter()
        fields = select(lattice, method.settings).fields.tolist()
        chosen.append((fields, time.perf_counter() - start))
    store = _FieldStore(slide, lattice, recipe)
    store.fill({field for fields, _ in chosen for field in fields}, progress)
    selections = []
    for fields, seconds in chosen:
        readable = [field for field in fields if field in store.barcodes]
        if not readable:
            raise SlideError(f"Every patch of {slide.name} is damaged. Copy or scan it again.")
        barcodes = np.stack([store.barcodes[field] for field in readable])
        selections.append(
            Selected(barcodes, seconds, sum(map(store.seconds.__getitem__, readable)))
        )
    return selections


class _FieldStore:
    """The barcode of each embedded field of a lattice, and the seconds that it took."""

    def __init__(self, slide: Slide, lattice: Lattice, recipe: Recipe) -> None:
        self._slide, self._lattice, self._recipe = slide, lattice, recipe
        self.barcodes: dict[int, NDArray[np.uint8]] = {}
        self.seconds: dict[int, float] = {}
        pixels = slide.identity, slide.lossy, slide.mpp
        self._facts = pixels, lattice.tissue.digest, recipe.to_json(), lattice.boxes
        if kept := _CACHE.load(self._facts):
            fields = kept["fields"].tolist()
            self.barcodes = dict(zip(fields, kept["barcodes"], strict=True))
            self.seconds = dict(zip(fields, kept["seconds"].tolist(), strict=True))

    def fill(self, wanted: set[int], progress: Progress) -> None:
        fields = np.array(sorted(wanted - self.barcodes.keys()), np.intp)
        if not len(fields):
            return
        load_encoder(self._recipe, progress)
        collage = Collage(self._lattice, fields, fields[:0], np.full(len(fields), 1 / len(fields)))
        field_at = dict(zip(collage.boxes, fields.tolist(), strict=True))
        start = time.perf_counter()
        try:
            for patch in embed_collage(self._slide, collage, self._recipe, progress):
                field, now = field_at[patch.box], time.perf_counter()
                self.barcodes[field], self.seconds[field], start = patch.barcode, now - start, now
        except SlideError:
            if not self._slide.damaged:  # Else these fields are unreadable, as in an earlier run.
                raise
        finally:  # A whole lattice takes long, and may be cancelled.
            self._save()

    def _save(self) -> None:
        if self.barcodes:
            _CACHE.save(
                self._facts,
                fields=list(self.barcodes),
                barcodes=np.stack(list(self.barcodes.values())),
                seconds=list(self.seconds.values()),
            )
