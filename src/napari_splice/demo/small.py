"""Small slides, drawn whole."""

import os
from collections.abc import Sequence
from pathlib import Path

import cv2
from tifffile import TiffWriter

from napari_splice.demo.drawing import draw_section
from napari_splice.demo.tiff_writing import write_levels
from napari_splice.files import writing


def write_slide(
    path: str | os.PathLike[str],
    pattern: str,
    seed: int,
    size: tuple[int, int] = (2048, 1536),
    *,
    islands: Sequence[str] = (),
) -> Path:
    """Write one piece of tissue on glass, (width, height) pixels at 0.5 µm/px, as a TIFF.

    The seed stands for the patient: it sets the outline, the cells and the staining.
    `islands` are up to three other patterns that take a part of the piece.
    """
    image = draw_section(pattern, seed, size, islands=islands)
    scale = min(size) / 1000
    corner = round(16 * scale), size[1] - round(16 * scale)
    font = cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(image, "SYNTHETIC", corner, font, scale, (170,) * 3, round(1 + scale), cv2.LINE_AA)
    with writing(Path(path)) as partial, TiffWriter(partial) as tiff:
        write_levels(tiff, 0, size, image)
    return Path(path)
