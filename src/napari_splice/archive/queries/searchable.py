"""The half of `Archive` that reads: calibrating a slide, and searching with it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari_splice.archive.case import Case
from napari_splice.archive.opening import File, archived_calibration, open_calibrated, open_case
from napari_splice.archive.queries.answering import answer
from napari_splice.archive.queries.patches import PatchSource, QueryPatches
from napari_splice.archive.queries.query import Query
from napari_splice.archive.queries.result import SearchResult
from napari_splice.archive.queries.snapshot import Snapshot, Snapshots, View
from napari_splice.archive.store.cases import count_cases, find_column
from napari_splice.archive.store.collages import Pictures
from napari_splice.archive.store.database import Database
from napari_splice.archive.store.inputs import corrections_for
from napari_splice.archive.store.recipes import read_recipe
from napari_splice.embedding import HeatMap, Patch, Recipe, like_tissue
from napari_splice.errors import ArchiveError
from napari_splice.location import Place
from napari_splice.patching import Corrections, survey
from napari_splice.progress import Progress, silent
from napari_splice.slide import Calibration, Slide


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
        self, slide: Slide, patch: Patch, progress: Progress = silent
    ) -> Iterator[HeatMap]:
        """Ever better maps of the tissue in a slide that is like a patch of a search's result."""
        slide, recipe = self.calibrated(slide), self.recipe
        corrections = self.corrections_of(slide)
        lattice = survey(slide, recipe.collage, progress, corrections=corrections).lattice
        return like_tissue(slide, lattice, patch, recipe, progress)

    def _growing_patches(
        self, slide: Slide | Case | Place, query: Query, progress: Progress
    ) -> Iterator[QueryPatches]:
        with self._database.reading() as connection:
            if not count_cases(connection):
                raise ArchiveError(f"{self.path} is empty. Index some slides into it first.")
            for column in (query.column, *query.where):
                find_column(connection, column)
        if isinstance(slide, Slide):
            yield from self._patches.of_slide(self.calibrated(slide), query.region, progress)
        elif isinstance(slide, Case) and query.region is None:
            yield self._patches.of_case(slide.id)
        else:
            with (
                open_case(self._database, slide)
                if isinstance(slide, Case)
                else self.open_slide(slide) as opened
            ):
                yield from self._patches.of_slide(opened, query.region, progress)
