"""The region or the whole slide that is being compressed, and what came of it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from qtpy.QtCore import QObject, Signal

from napari_splice.compression import (
    DEFAULT_FIDELITY,
    RATIOS,
    Compressed,
    Reconstruction,
    at_same_bytes,
    compress,
    middle_part,
    reconstruct,
)
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.task import Task
from napari_splice.location import Location
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide, open_slide
from napari_splice.vae import load_codec

_LARGEST_CHOSEN_SIDE = 2304  # A collage patch of a 40× scan.
_AROUND_A_SPOT = 512
_DETAIL_UM = 24  # A nucleus and its neighbours.
_USUAL_MPP = 0.5
ROW = (None, *RATIOS)
"""The default quality, and the paper's five ratios."""


class ReconstructionModel(QObject):
    """A region of the current slide at the chosen quality, and at all of `ROW`."""

    changed = Signal()
    """A setting, the region, or what is shown of it."""
    row_changed = Signal()

    def __init__(self, current: CurrentSlide) -> None:
        super().__init__(current)
        self.ratio: int | None = None
        """None is the default quality."""
        self.weights: str | None = None
        self.any_ratio = True
        self.peer: str | None = None
        self.box: Box | None = None
        self.partial = False
        """Whether `box` is only the middle of what the user asked for."""
        self.ours: Reconstruction | None = None
        self.theirs: Reconstruction | None = None
        self.row: dict[int | None, Reconstruction] = {}
        self._spot: tuple[int, int] | None = None
        self.task = Task(self)
        self._row_task = Task(self)
        self._current = current
        self.task.cancelled.connect(self._row_task.reset)

    @property
    def source(self) -> str:
        """What to call the picture that is compressed."""
        return "Lossy copy" if self.from_copy else "Original"

    @property
    def from_copy(self) -> bool:
        return self._current.slide is not None and self._current.slide.lossy is not None

    @property
    def detail(self) -> Box | None:
        """The square that the row shows: where the user has pointed, or else the busiest."""
        known, slide = next(iter(self.row.values()), self.ours), self._current.slide
        if known is None or slide is None:
            return None
        return known.detail(round(_DETAIL_UM / (slide.mpp or _USUAL_MPP)), self._spot)

    def point_at(self, x: int, y: int) -> None:
        """Show this level-0 place in the row. If it is outside the region, the region moves."""
        spot = Box(x, y, 1, 1)
        if self.box is None or not self.box.intersection(spot):
            half = _AROUND_A_SPOT // 2
            self.take(Box(x - half, y - half, _AROUND_A_SPOT, _AROUND_A_SPOT))
        self._spot = x, y
        self.row_changed.emit()

    def take(self, region: Box, side: int = _LARGEST_CHOSEN_SIDE) -> None:
        """Compress `region` of the current slide, or its middle `side` × `side` px."""
        if (slide := self._current.slide) is None:
            return
        if (on_slide := region.intersection(Box(0, 0, *slide.size))) is None:
            self.task.fail("That lies off the slide. Move onto the tissue and try again.")
            return
        box = middle_part(on_slide, side)
        self.partial = box != on_slide
        if box != self.box:
            self.box, self._spot = box, None
            self._forget_results()
        self._run()

    def set_ratio(self, ratio: int | None) -> None:
        if ratio != self.ratio:
            self.ratio, self.ours, self.theirs = ratio, None, None
            self._run()

    def set_peer(self, peer: str | None) -> None:
        self.peer, self.theirs = peer, None
        self._run()

    def set_weights(self, weights: str | None) -> None:
        self.weights, self.any_ratio = weights, True
        self._forget_results()
        self._run()

    def clear(self) -> None:
        self.box = None
        self._forget_results()
        self._run()

    def _forget_results(self) -> None:
        self.ours, self.theirs, self.row = None, None, {}
        self.row_changed.emit()

    def _run(self) -> None:
        self._row_task.reset()
        self.ours = self.ours or self.row.get(self.ratio)
        slide, box, ratio, weights = self._current.slide, self.box, self.ratio, self.weights
        if slide is None or box is None:
            self.task.reset()
        elif self.ours is None:

            def work(progress: Progress) -> tuple[Reconstruction, bool]:
                any_ratio = load_codec(weights).any_ratio
                aim = _aim(ratio) if any_ratio else {}
                return reconstruct(slide, box, **aim, model=weights, progress=progress), any_ratio

            self.task.start("Compressing", work, self._adopt)
        elif self.peer is not None and self.theirs is None:
            ours, peer = self.ours, self.peer
            self.task.start("Comparing", lambda p: at_same_bytes(ours, peer, p), self._adopt_theirs)
        else:
            self.task.reset()
            self._fill_row(self.ours)
        self.changed.emit()

    def _adopt(self, found: tuple[Reconstruction, bool]) -> None:
        self.ours, self.any_ratio = found
        if self.any_ratio and self.ratio in ROW:
            self._add_to_row((self.ratio, self.ours))
        self._run()

    def _adopt_theirs(self, theirs: Reconstruction) -> None:
        self.theirs = theirs
        self._run()

    def _fill_row(self, ours: Reconstruction) -> None:
        missing, weights = [ratio for ratio in ROW if ratio not in self.row], self.weights

        def work(progress: Progress) -> Iterator[tuple[int | None, Reconstruction]]:
            for ratio in missing:
                result = reconstruct(ours.original, **_aim(ratio), model=weights, progress=progress)
                yield ratio, replace(result, box=ours.box, original=ours.original)

        # A region too small for the higher ratios leaves their pictures empty.
        if missing and self.any_ratio:
            self._row_task.stream("Compressing at five ratios", work, self._add_to_row)

    def _add_to_row(self, found: tuple[int | None, Reconstruction]) -> None:
        self.row[found[0]] = found[1]
        self.row_changed.emit()


def _aim(ratio: int | None) -> dict[str, Any]:
    return {"fidelity": DEFAULT_FIDELITY} if ratio is None else {"ratio": ratio}


def quality_name(ratio: int | None) -> str:
    return "the default quality" if ratio is None else f"{ratio}:1"


class CompressionModel(QObject):
    """Writes a whole slide's copy, while the user may turn to other slides."""

    replacing = Signal(object)
    """The file at this path is about to be replaced, or just was."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.result: Compressed | None = None
        self.source: Location | None = None
        self.job = ""
        self.task = Task(self)

    def compress(self, slide: Slide, out: Path, ratio: int | None, model: str | None) -> None:
        given = None if slide.calibration.origin == "objective" else slide.mpp

        def work(progress: Progress) -> Compressed:
            # Its own handle, since the user may close the slide meanwhile.
            with open_slide(slide.path, given) as own:
                return compress(
                    own, out, ratio=ratio, model=model, overwrite=True, progress=progress
                )

        self.replacing.emit(out)
        self.source, self.result = slide.path, None
        self.job = f"{slide.name} at {quality_name(ratio)}"
        self.task.start("Compressing", work, self._finish)

    def _finish(self, result: Compressed) -> None:
        self.replacing.emit(result.path)
        self.result = result
