"""The tiles that a map shows, and their vectors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive import Archive, Case
from napari_splice.batch import Failure, explain
from napari_splice.embedding import Recipe, embed_tiles, load_encoder, resized, tile_side
from napari_splice.embedding.tiles import MIN_TISSUE, cover
from napari_splice.patching import Corrections, survey
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide
from napari_splice.threads import in_order
from napari_splice.vae import load_codec

Features = Literal["vae", "encoder"]
DEFAULT_POINTS = 2000
MOST_POINTS = 50_000
_VAE_MPP, _VAE_SIDE = 0.5, 256


@dataclass(frozen=True)
class Source:
    """A slide on the map. `case` is None for one that is not in the archive."""

    name: str
    case: Case | None
    current: bool = False
    """Whether it is the slide that was given, rather than one taken from the archive."""


class Tiles(NamedTuple):
    source: Source
    boxes: list[Box]
    vectors: NDArray[np.floating]


class Describer:
    """Turns tiles into the vectors of `recipe`'s encoder or, without one, into a VAE's latents."""

    def __init__(self, recipe: Recipe | None, model: str | Path | None, progress: Progress) -> None:
        self.recipe = recipe
        progress("Loading the model", 0, 0)
        if recipe is None:
            self._codec = load_codec(model)
        else:
            load_encoder(recipe, progress)

    def tiles(
        self, source: Source, slide: Slide, fields: dict[Box, Box], progress: Progress
    ) -> Tiles:
        """`fields` gives each tile's field. Damaged tiles are left out."""

        def describe(group: tuple[Box, list[Box]]) -> tuple[list[Box], NDArray[np.float32]]:
            field, batch = group
            if self.recipe:
                return embed_tiles(slide, batch, self.recipe, lambda: None, field)
            images = {box: slide.read(*box, mpp=_VAE_MPP) for box in batch}
            kept = [box for box in batch if not slide.is_damaged(box)]
            tiles = [resized(images[box], _VAE_SIDE, _VAE_SIDE) for box in kept]
            return kept, self._codec.latent_vectors(np.stack(tiles)) if kept else np.empty(0, "f4")

        groups = [(field, list(tiles)) for field, tiles in groupby(fields, fields.__getitem__)]
        parts = list(in_order(describe, groups, "Reading tissue", progress))
        vectors = np.array([vector for _, some in parts for vector in some], np.float32)
        return Tiles(source, [box for some, _ in parts for box in some], vectors)


def slide_tiles(
    slide: Slide,
    case: Case | None,
    count: int,
    describer: Describer,
    seed: int,
    corrections: Corrections | None,
    progress: Progress,
) -> Tiles:
    """Tiles drawn evenly from the slide's tissue, as the user has corrected it."""
    found, random = (
        survey(slide, progress=progress, corrections=corrections),
        np.random.default_rng(seed),
    )
    side, fields = tile_side(slide), found.lattice.boxes
    chosen = random.permutation(len(fields))[:count]
    field_of = {tile: fields[field] for field in chosen for tile in cover(fields[field], side)}
    boxes = list(field_of)
    coverage = found.tissue.coverage(boxes)
    full = np.flatnonzero(coverage >= min(MIN_TISSUE, coverage.max()))
    boxes = [boxes[tile] for tile in np.sort(random.permutation(full)[:count])]
    source = Source(slide.name, case, current=True)
    return describer.tiles(source, slide, {box: field_of[box] for box in boxes}, progress)


def archive_tiles(
    archive: Archive,
    cases: list[Case],
    count: int,
    describer: Describer,
    seed: int,
    failed: list[Failure],
    progress: Progress,
) -> Iterator[Tiles]:
    """As many of each case's collage tiles as of any other's. Only a VAE needs the slides."""
    random = np.random.default_rng(seed)
    chosen = np.sort(random.permutation(len(cases))[:count])
    for done, case in enumerate(cases[number] for number in chosen):
        pulse = partial(progress, "Reading the archive", done, len(chosen))
        pulse()
        patches = archive.patches(case)
        boxes = [box for patch in patches for box in patch.tile_boxes]
        drawn = np.sort(random.permutation(len(boxes))[: count // (len(chosen) - done)])
        boxes, source = [boxes[tile] for tile in drawn], Source(case.name, case)
        count -= len(boxes)
        if describer.recipe is not None:
            yield Tiles(source, boxes, np.concatenate([p.tile_vectors for p in patches])[drawn])
            continue
        try:
            with archive.open_case(case) as slide:
                field_of = {box: patch.box for patch in patches for box in patch.tile_boxes}
                fields = {box: field_of[box] for box in boxes}
                yield describer.tiles(source, slide, fields, lambda *_, pulse=pulse: pulse())
        except Exception as error:
            failed.append(Failure(case.path, explain(case.path, error)))
