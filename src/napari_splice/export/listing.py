"""One slide's patches, as the tables and HDF5 files list them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from napari_splice.archive import Archive, Case
from napari_splice.embedding import Patch, Recipe
from napari_splice.patching import Collage
from napari_splice.slide import Box, Slide


class Entry(NamedTuple):
    number: int
    box: Box
    share: float
    embedded: Patch | None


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
        entries = [
            Entry(index + 1, box, float(collage.shares[index]), by_box.get(box))
            for index, box in enumerate(collage.boxes)
            if box in by_box or not patches
        ]
        return cls(slide.name, slide.require_analysable(), collage.lattice.size, entries, recipe)

    @classmethod
    def of_case(cls, archive: Archive, case: Case, recipe: Recipe) -> Self:
        """In the archive's order, which is largest share first."""
        patches = enumerate(archive.patches(case), 1)
        entries = [Entry(number, patch.box, patch.share, patch) for number, patch in patches]
        return cls(case.name, case.mpp, recipe.collage.field_size(case.mpp), entries, recipe)
