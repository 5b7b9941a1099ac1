"""The tiles or strips of one resolution in a TIFF file, read straight from their offsets."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, TiffFrame, TiffPage

from napari_splice.slide.box import Box, Grid
from napari_splice.slide.file import SlideFile
from napari_splice.slide.limits import refuse_absurd_size, refuse_huge_piece
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.readers.untiled import ONE_TILE, Decoded, untiled_level
from napari_splice.slide.source import DamagedTile, StoredLevel

# An Adobe marker that says "RGB, not YCbCr". Aperio's tiles leave that to the TIFF tags.
_RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
_BAND_PIXELS = 2**18  # Thin strips are read several at a time.
_RAW_TILE = (2048, 128)  # Uncompressed strips can be cut anywhere, at one read a row.

Samples = NDArray[Any]
"""Rows, columns, and a file's own samples or channels."""


class TiffTiles:
    """`pages` are the channels of one image; a colour image is a single page."""

    def __init__(self, file: SlideFile, pages: Sequence[TiffPage | TiffFrame]) -> None:
        self._file = file
        page = pages[0].keyframe
        assert page is not None
        self.page = page
        self.size = width, height = page.imagewidth, page.imagelength
        refuse_absurd_size(file.name, width, height)
        segment = (page.tilewidth, page.tilelength) if page.is_tiled else (width, page.rowsperstrip)
        self._segments = Grid(width, height, *segment)
        separate = page.planarconfig == PLANARCONFIG.SEPARATE
        self._depth = 1 if separate else page.samplesperpixel
        planes = len(pages) * (page.samplesperpixel if separate else 1)
        shape = planes, self._segments.rows, self._segments.columns
        offsets = np.array([page.dataoffsets for page in pages], np.int64)
        counts = np.array([page.databytecounts for page in pages], np.int64)
        if not offsets.size == counts.size == shape[0] * shape[1] * shape[2]:
            raise file.unreadable(f"it claims {width:,} × {height:,} pixels but holds other tiles")
        self._offsets, self.counts = offsets.reshape(shape), counts.reshape(shape)
        if (offsets + counts).max() > file.size:
            raise file.truncated()
        self._decoder = page.decode
        self._tables = page.jpegtables
        self._dtype = np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
        self._raw = (
            page.compression == COMPRESSION.NONE
            and not page.is_tiled
            and page.bitspersample == 8 * self._dtype.itemsize
            and page.predictor == page.fillorder == 1
        )
        self._jpeg_header = self._plain_jpeg_header(page) if planes == 1 else None
        if self._raw:
            self.grid = Grid(width, height, *_RAW_TILE)
            if counts.sum() < width * height * planes * self._depth * self._dtype.itemsize:
                raise file.unreadable(f"it claims {width:,} × {height:,} pixels but holds fewer")
        else:
            refuse_huge_piece(file.name, *segment)
            group = 1 if page.is_tiled else max(1, _BAND_PIXELS // (segment[0] * segment[1]))
            self.grid = Grid(width, height, segment[0], segment[1] * group)

    def _plain_jpeg_header(self, page: TiffPage) -> bytes | None:
        """What makes a whole JPEG file of a tile of 8-bit colour, if that is what tiles are."""
        if (page.compression, page.bitspersample, self._depth) != (COMPRESSION.JPEG, 8, 3):
            return None
        marker = _RGB_MARKER if page.photometric == PHOTOMETRIC.RGB else b""
        return b"\xff\xd8" + marker + (self._tables or b"")[2:-2]

    def level(
        self, downsample: tuple[float, float], to_rgb: Callable[[Samples], Pixels]
    ) -> StoredLevel:
        grid = self.grid
        if grid.tile_width * grid.tile_height > ONE_TILE:
            return untiled_level(self._file, self.size, lambda: self._cutter(to_rgb), downsample)
        # Aperio's software sometimes leaves out a reduced tile by mistake.
        complete = self.page.is_svs and downsample != (1, 1)

        def tile(column: int, row: int, shrink: int) -> Pixels | None:
            samples = self.samples(column, row, shrink)
            if samples is None and complete:
                raise DamagedTile
            return None if samples is None else to_rgb(samples)

        even = self.page.is_tiled and grid.tile_width % 4 == grid.tile_height % 4 == 0
        shrinks = (1, 2, 4) if even and self._jpeg_header else (1,)
        return StoredLevel(grid, downsample, tile, shrinks, prefetch=self._prefetch)

    def _prefetch(self, tiles: Sequence[tuple[int, int]]) -> None:
        cells = (cell for tile in tiles for cell in self._segments.cells(self.grid.cell(*tile)))
        _, _, width, height = self._segments
        # One uncompressed strip may be the whole image, of which a cell needs only some rows.
        if not self._raw or height <= self.grid.tile_height:
            self._file.prefetch(
                (self._offsets.item(at), self.counts.item(at))
                for cell in cells
                for plane in range(len(self.counts))
                for at in [(plane, cell.y // height, cell.x // width)]
            )

    def _cutter(self, to_rgb: Callable[[Samples], Pixels]) -> Decoded:
        """Gives boxes, asked for in row order, out of strips or tiles too large to cache."""

        @lru_cache(maxsize=2 * self.grid.columns)
        def piece(cell: Box) -> Samples:
            with suppress(DamagedTile):
                found = self.samples(
                    cell.x // self.grid.tile_width, cell.y // self.grid.tile_height
                )
                if found is not None:
                    return found
            raise self._file.unreadable("its pixels do not decode")

        def crop(box: Box) -> Pixels:
            region = np.empty((box.height, box.width, 3), np.uint8)
            for cell in self.grid.cells(box):
                if shared := cell.intersection(box):
                    region[shared.within(box)] = to_rgb(piece(cell)[shared.within(cell)])
            return region

        return crop

    def samples(self, column: int, row: int, shrink: int = 1) -> Samples | None:
        """One cell of `grid`, or None if the file leaves it out."""
        read = self._rows if self._raw else self._tile if self.page.is_tiled else self._strips
        planes = [read(plane, column, row, shrink) for plane in range(len(self.counts))]
        present = [plane for plane in planes if plane is not None]
        if len(planes) == 1 or not present:
            return planes[0]
        blank = np.zeros_like(present[0])
        return np.concatenate([blank if plane is None else plane for plane in planes], axis=2)

    def _rows(self, plane: int, column: int, row: int, shrink: int) -> Samples:
        cell = self.grid.cell(column, row)
        pixel = self._depth * self._dtype.itemsize
        strip, line = np.divmod(np.arange(cell.y, cell.bottom), self._segments.tile_height)
        starts = self._offsets[plane, strip, 0] + (line * self.grid.width + cell.x) * pixel
        data = b"".join(self._file.read(start, cell.width * pixel) for start in starts.tolist())
        if len(data) != cell.height * cell.width * pixel:
            raise DamagedTile
        return np.frombuffer(data, self._dtype).reshape(cell.height, cell.width, self._depth)

    def _strips(self, plane: int, column: int, row: int, shrink: int) -> Samples | None:
        parts = []
        for cell in self._segments.cells(self.grid.cell(column, row)):
            strip = self._tile(plane, 0, cell.y // self._segments.tile_height, 1)
            if strip is None or strip.shape[0] < cell.height or strip.shape[1] < cell.width:
                raise DamagedTile
            parts.append(strip[: cell.height, : cell.width])
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _tile(self, plane: int, column: int, row: int, shrink: int) -> Samples | None:
        count = self.counts.item(plane, row, column)
        if count == 0:
            return None
        data = self._file.read(self._offsets.item(plane, row, column), count)
        try:
            if self._jpeg_header is not None:
                return self._decode_jpeg(self._jpeg_header + data[2:], shrink)
            index = row * self._segments.columns + column
            return np.asarray(self._decoder(data, index, jpegtables=self._tables)[0])[0]
        except MemoryError:
            raise
        except Exception as error:  # Each codec has errors of its own.
            raise DamagedTile from error

    def _decode_jpeg(self, data: bytes, shrink: int) -> Pixels:
        height, width, *_ = simplejpeg.decode_jpeg_header(data)
        if width * height > 4 * self._segments.tile_width * self._segments.tile_height:
            raise DamagedTile
        height, width = -(-height // shrink), -(-width // shrink)
        if shrink == 1:
            return simplejpeg.decode_jpeg(data)
        return simplejpeg.decode_jpeg(data, min_width=width, min_height=height)
