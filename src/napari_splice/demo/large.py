"""Slides of full size, laid like a floor from a few blocks whose tiles are stored once."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from tifffile import TiffFile, TiffWriter

from napari_splice.demo.canvas import GLASS, smooth_noise
from napari_splice.demo.drawing import PATTERNS, draw_section
from napari_splice.demo.tiff_writing import (
    STEP,
    TILE,
    encode_tiles,
    reduced,
    write_level,
    write_levels,
)
from napari_splice.files import writing
from napari_splice.slide.pixels import Pixels

_BLOCK = TILE * STEP  # So that a block is one tile of level 1.
_VARIANTS = 4
_ALL_CORNERS = 0b1111


def write_large_slide(
    path: str | os.PathLike[str],
    size: tuple[int, int] = (100_000, 80_000),
    textures: Sequence[Pixels] | None = None,
    *,
    pyramid: bool = True,
) -> Path:
    """Write fragments of tissue on glass, (width, height) pixels at 0.5 µm/px, as a TIFF.

    `textures` are RGB images of tissue, of any size; those next in the list lie near each other.
    """
    if textures is None:
        textures = [draw_section(name, 0, (_BLOCK, _BLOCK), on_glass=False) for name in PATTERNS]
    rng = np.random.default_rng(0)
    shape = -(-size[1] // _BLOCK), -(-size[0] // _BLOCK)
    kinds, floor = np.unique(_plan(rng, shape, len(textures)), axis=0, return_inverse=True)
    floor = floor.reshape(shape)
    fine, medium, coarse = [], [], []
    for texture, variant, corners in kinds.tolist():
        block = _block(rng, textures[texture], variant, corners)
        fine += encode_tiles(block)
        medium += encode_tiles(block := reduced(block))
        coarse.append(reduced(block))
    tiles = _lay(np.arange(len(fine)).reshape(-1, STEP, STEP), floor)
    layouts = [tiles[: -(-size[1] // TILE), : -(-size[0] // TILE)].ravel()]
    if pyramid:
        layouts.append(
            floor[: -(-(size[1] // STEP) // TILE), : -(-(size[0] // STEP) // TILE)].ravel()
        )
    with writing(Path(path)) as partial:
        with TiffWriter(partial, bigtiff=True) as tiff:
            for level, (layout, encoded) in enumerate(zip(layouts, (fine, medium), strict=False)):
                write_level(tiff, level, size, _each_once(layout, encoded))
            if pyramid:
                image = _lay(np.stack(coarse), floor)
                write_levels(tiff, 2, size, image[: size[1] // STEP**2, : size[0] // STEP**2])
        _point_at_first_copies(partial, layouts)
    return Path(path)


def _plan(rng: np.random.Generator, shape: tuple[int, int], textures: int) -> NDArray[np.int64]:
    """For each block: its texture, its variant, and as bits which corners lie in tissue."""
    rows, columns = shape
    y, x = np.meshgrid(np.linspace(-1, 1, rows + 1), np.linspace(-1, 1, columns + 1), indexing="ij")
    scale = max(2, min(shape) / 4)
    inside = (x**4 + y**4) ** 0.25 < 0.95 + 0.03 * smooth_noise(rng, x.shape, scale / 2)
    for cleft in (x - 0.5 * y - 0.2, np.where(x - 0.5 * y < 0.2, y + 0.3 * x, 1)):
        inside &= np.abs(cleft + 0.08 * smooth_noise(rng, x.shape, scale)) > 0.035
    corners = inside[:-1, :-1] + 2 * inside[:-1, 1:] + 4 * inside[1:, :-1] + 8 * inside[1:, 1:]
    zones = smooth_noise(rng, shape, scale) + rng.normal(0, 0.1, shape)
    texture = zones.argsort(axis=None).argsort().reshape(shape) * textures // zones.size
    variant = rng.integers(0, _VARIANTS, shape)
    # Blocks on an edge share one texture, or there would be too many kinds.
    whole = corners == _ALL_CORNERS
    return np.stack([texture * whole, variant * whole, corners], axis=-1).reshape(-1, 3)


def _block(rng: np.random.Generator, texture: Pixels, variant: int, corners: int) -> Pixels:
    missing = [(0, max(0, _BLOCK - side)) for side in texture.shape[:2]]
    mirrored = np.pad(texture[:_BLOCK, :_BLOCK], [*missing, (0, 0)], mode="symmetric")
    block = cv2.convertScaleAbs(np.rot90(mirrored, variant).copy(), alpha=1 - 0.01 * variant)
    if corners != _ALL_CORNERS:
        ramp = np.linspace((1, 0), (0, 1), _BLOCK, dtype=np.float32)
        tissue = ramp @ np.float32((corners >> np.arange(4)) & 1).reshape(2, 2) @ ramp.T
        ragged = 0.04 * smooth_noise(rng, (_BLOCK, _BLOCK), 90)
        block[tissue + ragged < 0.5] = GLASS
    return np.asarray(block, np.uint8)


def _lay(blocks: NDArray[Any], floor: NDArray[np.intp]) -> NDArray[Any]:
    """One array of (kinds, side, side, ...) blocks, placed as `floor` numbers them."""
    side = blocks.shape[1]
    shape = floor.shape[0] * side, floor.shape[1] * side, *blocks.shape[3:]
    return blocks[floor].swapaxes(1, 2).reshape(shape)


def _each_once(layout: NDArray[np.integer], tiles: list[bytes]) -> Iterator[bytes]:
    unwritten = dict(enumerate(tiles))
    return (unwritten.pop(index, b"") for index in layout.tolist())


def _point_at_first_copies(path: Path, layouts: list[NDArray[np.integer]]) -> None:
    with TiffFile(path, mode="r+") as tiff:
        for page, layout in zip(tiff.pages, layouts, strict=False):
            _, first, kind = np.unique(layout, return_index=True, return_inverse=True)
            for name in ("TileOffsets", "TileByteCounts"):
                tag = page.aspage().tags[name]
                tag.overwrite(np.atleast_1d(tag.value)[first[kind]].tolist())
