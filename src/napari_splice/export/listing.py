"""One slide's patches, as the tables and HDF5 files list them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from napari_splice.archive import Archive, Case
from napari_splice.embedding import Patch, Recipe
from napari_splice.embedding.tiles import TILE_UM, cover, with_tissue
from napari_splice.patching import Collage
from napari_splice.slide import Box, Slide


class Entry(NamedTuple):
    number: int
    box: Box
    share: float
    embedded: Patch | None
    tiles: list[Box]
    """Those that hold tissue."""


@dataclass(frozen=True)
class Listing:
    slide: str
    mpp: float
    field_size: int
    entries: list[Entry]
    recipe: Recipe | None

    @classmethod
    def of_collage(
        cls, slide: Slide, collage: Collage, patches: Sequence[Patch], recipe: Recipe | None
    ) -> Self:
        """In pass order. With `patches`, a field that could not be embedded is left out."""
        by_box = {patch.box: patch for patch in patches}
        mpp, entries = slide.require_analysable(), []
        for index, box in enumerate(collage.boxes):
            if box in by_box or not patches:
                grid = cover(box, TILE_UM / mpp)
                tiles = with_tissue(grid, collage.lattice.tissue.coverage(grid))
                share = float(collage.shares[index])
                entries.append(Entry(index + 1, box, share, by_box.get(box), tiles))
        return cls(slide.name, mpp, collage.lattice.size, entries, recipe)

    @classmethod
    def of_case(cls, archive: Archive, case: Case, recipe: Recipe) -> Self:
        """In the archive's order, which is largest share first."""
        patches = enumerate(archive.patches(case), 1)
        entries = [Entry(number, p.box, p.share, p, p.tile_boxes) for number, p in patches]
        return cls(case.name, case.mpp, recipe.collage.field_size(case.mpp), entries, recipe)
