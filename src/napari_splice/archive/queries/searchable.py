"""The half of `Archive` that reads: calibrating a slide, and searching with it."""

from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive.case import Case
from napari_splice.archive.opening import File, archived_calibration, open_calibrated, open_case
from napari_splice.archive.queries.answering import answer
from napari_splice.archive.queries.patches import PatchSource, QueryPatches
from napari_splice.archive.queries.query import Query
from napari_splice.archive.queries.result import SearchResult
from napari_splice.archive.queries.snapshot import Snapshot, Snapshots, View
from napari_splice.archive.store.cases import count_cases, find_case, find_column
from napari_splice.archive.store.checksums import DamagedCaseError
from napari_splice.archive.store.collages import Pictures, find_collage
from napari_splice.archive.store.database import Connection, Database, state
from napari_splice.archive.store.inputs import CollageInputs, corrections_for, read_inputs
from napari_splice.archive.store.places import read_levels
from napari_splice.archive.store.recipes import read_recipe
from napari_splice.embedding import HeatMap, Patch, Recipe
from napari_splice.embedding.heat_map import growing_heat_maps, heat_map
from napari_splice.errors import ArchiveError
from napari_splice.location import Place
from napari_splice.patching import Corrections, survey
from napari_splice.progress import Progress, silent
from napari_splice.slide import Box, Calibration, Slide


class SearchableArchive:
    def __init__(self, path: File) -> None:
        self.path = Path(path).absolute()
        self._database = Database(self.path)
        self._snapshots = Snapshots(self._database)
        self._patches = PatchSource(self._database)

    def close(self) -> None:
        """Free the barcodes in memory. The file is open only while a method runs."""
        self._snapshots.forget()

    def __len__(self) -> int:
        with self._database.reading() as connection:
            return count_cases(connection)

    def __bool__(self) -> bool:
        return True  # Also when empty, so that `if archive:` means "one is open".

    @property
    def recipe(self) -> Recipe:
        with self._database.reading() as connection:
            return read_recipe(connection)

    def open_slide(self, path: Place, mpp: float | None = None) -> Slide:
        """Open a slide at the µm/px that this archive takes for it, such as its case table's."""
        return open_calibrated(self._database, path, mpp)

    def calibration_of(self, slide: Slide) -> Calibration:
        """The calibration that `open_slide` would have given a slide that is open already."""
        return slide.calibration_under(archived_calibration(self._database, slide.identity))

    def calibrated(self, slide: Slide) -> Slide:
        """The same open file under `calibration_of(slide)`. Closing either closes both."""
        calibration = self.calibration_of(slide)
        return slide if calibration == slide.calibration else slide.with_calibration(calibration)

    def corrections_of(self, slide: Slide) -> Corrections:
        """The mask and region that count here: this user's, or a later one by a colleague."""
        with self._database.reading() as connection:
            return corrections_for(connection, slide)

    def patches(self, case: Case) -> list[Patch]:
        """A case's stored collage, largest share first. Needs no slide file."""
        return self._patches.of_case(case.id).patches

    def snapshot(self) -> Snapshot:
        """Every case with its barcodes and vectors, for an evaluation."""
        return self._snapshots.snapshot()

    def warm_up(self) -> None:
        """Do now what the first search would wait for, apart from loading the encoder."""

        def prepare(view: View) -> None:
            if len(view):
                view.catalogue.barcodes.distances(view.load([0], False)[0].barcodes)
                view.voting("diagnosis", "slide", {})

        self._snapshots.read(prepare)

    def search(
        self,
        slide: Slide | Case | Place,
        query: Query | None = None,
        *,
        progress: Progress = silent,
        **options: Any,
    ) -> SearchResult:
        """The cases most like a slide, or like a region of it, and their vote.

        The fields of `Query` may also be given as keywords.
        """
        query = replace(query or Query(), **options)
        (patches,) = deque(self._growing_patches(slide, query, progress), maxlen=1)
        return self._snapshots.read(partial(answer, query, patches, {}))

    def search_progressively(
        self,
        slide: Slide | Case | Place,
        query: Query | None = None,
        *,
        progress: Progress = silent,
        **options: Any,
    ) -> Iterator[SearchResult]:
        """As `search`, with a result after each embedded patch. Only the last has a vote."""
        query = replace(query or Query(), **options)
        pictures: dict[int, Pictures] = {}
        for patches in self._growing_patches(slide, query, progress):
            yield self._snapshots.read(partial(answer, query, patches, pictures))

    def like_tissue(
        self, slide: Slide | Case, result: SearchResult, progress: Progress = silent
    ) -> Iterator[HeatMap]:
        """Maps of the tissue in a slide that is like what a search looked for.

        There is just one, for which no pixel is read, if every tile of the slide is indexed.
        """
        if (sought := result.sought) is None:
            raise ArchiveError(f"{self.path} has no sound case to compare tissue by.")
        slide = slide if isinstance(slide, Case) else self.calibrated(slide)
        with self._database.reading() as connection:
            if state(connection, "recipe") != result.recipe_id:
                raise ArchiveError("The archive was given another encoder meanwhile. Search again.")
            recipe, stored = read_recipe(connection), None
            if (
                case_id := slide.id
                if isinstance(slide, Case)
                else _case_as_it_is(connection, slide)
            ):
                with suppress(DamagedCaseError):
                    stored = read_levels(
                        connection, find_collage(connection, case_id), sought.level
                    )
        if stored:
            yield heat_map(*stored, sought.likeness)
            return
        self._patches.load_encoder(recipe, progress)
        with self._opened(slide) as opened:
            corrections = self.corrections_of(opened)
            tissue = survey(opened, recipe.collage, progress, corrections=corrections).tissue
            asked = recipe, sought.level, sought.likeness
            yield from growing_heat_maps(opened, tissue, *asked, progress)

    def picture(self, case: Case, box: Box, side: int = 256) -> NDArray[np.uint8]:
        """A box of a case's slide, such as a match's, at most `side` pixels wide and high."""
        with open_case(self._database, case) as slide:
            return slide.read(*box, downsample=max(1, max(box[2:]) / side))

    def _growing_patches(
        self, slide: Slide | Case | Place, query: Query, progress: Progress
    ) -> Iterator[QueryPatches]:
        with self._database.reading() as connection:
            if not count_cases(connection):
                raise ArchiveError(f"{self.path} is empty. Index some slides into it first.")
            for column in (query.column, *query.where):
                find_column(connection, column)
        on_slide = query.region or any(example.case_id is None for example in query.examples)
        if isinstance(slide, Case) and not on_slide:
            yield self._patches.of_case(slide.id)
            return
        with self._opened(slide) as opened:
            yield from self._patches.of_slide(opened, query, progress)

    def _opened(self, slide: Slide | Case | Place) -> AbstractContextManager[Slide]:
        """As the archive calibrates it. A slide that was open already stays so."""
        if isinstance(slide, Slide):
            return nullcontext(self.calibrated(slide))
        return (
            open_case(self._database, slide) if isinstance(slide, Case) else self.open_slide(slide)
        )


def _case_as_it_is(connection: Connection, slide: Slide) -> int | None:
    """The slide's case, unless its mask or µm/px has been corrected since it was indexed."""
    stored = read_inputs(connection, slide.identity)
    same = CollageInputs.of(slide, stored).give_same_collage(stored)
    return find_case(connection, slide.identity) if same else None
