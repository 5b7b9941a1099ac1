"""Going through a whole level of a slide."""

from collections.abc import Callable, Generator, Sequence

from napari_splice.progress import Progress
from napari_splice.slide.box import Box
from napari_splice.slide.slide import Slide
from napari_splice.threads import in_order

_AHEAD = 32  # Cells. Even uncompressed, so many fit in the memory for downloads.
_AT_ONCE = 8  # Neighbours that are asked for together share a request.


def cell_by_cell(
    slide: Slide,
    work: Callable[[Box], bytes],
    cells: Sequence[Box],
    downsample: int,
    stage: str,
    progress: Progress,
) -> Generator[bytes, None, None]:
    """`work` on each of a level's cells, in order, while a server sends the following ones."""

    def one(number: int) -> bytes:
        if number % _AT_ONCE == 0:
            ahead = cells[number : number + _AHEAD]
            slide.prefetch((cell.scaled(downsample) for cell in ahead), downsample)
        return work(cells[number])

    return in_order(one, range(len(cells)), stage, progress)
