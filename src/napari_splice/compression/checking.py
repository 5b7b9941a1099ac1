"""Reading a compressed slide back, and measuring it against its source."""

from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import cv2
import numpy as np

from napari_splice.compression.tissue_area import TissueArea
from napari_splice.errors import OutputError
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide, open_slide
from napari_splice.slide.parallel import in_order
from napari_splice.slide.vaez.header import TILE
from napari_splice.vae.fidelity import psnr_of

_WORST = 5
_STRIP = 24 * TILE  # Three rows of its latents fit the decoder's cache.


class TileFidelity(NamedTuple):
    box: Box
    psnr: float


def check(
    written: Path, source: Slide, tissue: TissueArea, cells: list[Box], progress: Progress
) -> tuple[float, list[TileFidelity]]:
    """The PSNR over the tissue in some level-0 tiles, and the worst tiles, worst first."""
    cells = sorted(cells, key=lambda cell: (cell.x // _STRIP, cell.y, cell.x))
    with ZipFile(written) as packed:
        intact = packed.testzip() is None
    with open_slide(written) as copy:

        def measure(cell: Box) -> tuple[float, int]:
            mask = np.ascontiguousarray(tissue.mask(cell)).view(np.uint8)
            squares = cv2.norm(source.read(*cell), copy.read(*cell), cv2.NORM_L2SQR, mask)
            return squares, 3 * int(np.count_nonzero(mask))

        measured = list(in_order(measure, cells, "Checking the file", progress))
        if not intact or set(copy.damaged) - set(source.damaged):
            raise OutputError(
                f"What was written of {source.name} does not read back. Check the disk."
            )
    tiles = [
        TileFidelity(cell, psnr_of(*m)) for cell, m in zip(cells, measured, strict=True) if m[1]
    ]
    # A sliver of tissue says little.
    fullest = max(values for _, values in measured)
    full = {cell for cell, m in zip(cells, measured, strict=True) if 4 * m[1] >= fullest}
    worst = sorted((tile for tile in tiles if tile.box in full), key=lambda tile: tile.psnr)
    return psnr_of(*np.sum(measured, axis=0)), worst[:_WORST]
