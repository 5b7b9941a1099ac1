"""The tiles or strips of one resolution in a TIFF file, read straight from their offsets."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial

import imagecodecs
import numpy as np
import simplejpeg
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG

from napari_splice.slide.box import Box, Grid
from napari_splice.slide.channels import Samples
from napari_splice.slide.limits import refuse_absurd_size, refuse_huge_piece
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.readers import codestreams
from napari_splice.slide.readers.tiff_images import Plane, keyframe
from napari_splice.slide.readers.untiled import ONE_TILE, Decoded, untiled_level
from napari_splice.slide.source import DamagedTile, StoredLevel

JPEG_2000 = (
    COMPRESSION.APERIO_JP2000_YCBC,
    COMPRESSION.JPEG_2000_LOSSY,
    COMPRESSION.APERIO_JP2000_RGB,
    COMPRESSION.JPEG2000,
)
_BAND_PIXELS = 2**18  # Thin strips are read several at a time.
_RAW_TILE = (2048, 128)  # Uncompressed strips can be cut anywhere, at one read a row.


class TiffTiles:
    """`planes` are the channels of one image; a colour image is a single one."""

    def __init__(self, planes: list[Plane]) -> None:
        self._file = file = planes[0].file
        self.page = page = keyframe(planes)
        self.pages = len(planes)
        self.size = width, height = page.imagewidth, page.imagelength
        refuse_absurd_size(file.name, width, height)
        segment = (page.tilewidth, page.tilelength) if page.is_tiled else (width, page.rowsperstrip)
        self._segments = Grid(width, height, *segment)
        separate = page.planarconfig == PLANARCONFIG.SEPARATE
        self._depth = 1 if separate else page.samplesperpixel
        each = page.samplesperpixel if separate else 1
        shape = self.pages * each, self._segments.rows, self._segments.columns
        stored = [plane.page for plane in planes]
        keyframes = [keyframe([plane]) for plane in planes]
        if any(
            not len(p.dataoffsets) == len(p.databytecounts) == each * shape[1] * shape[2]
            or (key.shape, key.chunks, key.dtype) != (page.shape, page.chunks, page.dtype)
            for p, key in zip(stored, keyframes, strict=True)
        ):
            raise file.unreadable(f"it claims {width:,} × {height:,} pixels but holds other tiles")
        self._offsets = np.array([p.dataoffsets for p in stored], np.int64).reshape(shape)
        self.counts = np.array([p.databytecounts for p in stored], np.int64).reshape(shape)
        self._files = [plane.file for plane in planes for _ in range(each)]
        for holder, ends in zip(self._files, self._offsets + self.counts, strict=True):
            if ends.max() > holder.size:
                raise holder.truncated()
        self._decoders = [(key.decode, key.jpegtables) for key in keyframes for _ in range(each)]
        self._dtype = np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
        self._raw = (
            page.compression == COMPRESSION.NONE
            and not page.is_tiled
            and page.bitspersample == 8 * self._dtype.itemsize
            and page.predictor == page.fillorder == 1
        )
        self._jpeg = (page.compression, page.bitspersample) == (COMPRESSION.JPEG, 8)
        self._colour_jpeg = self._jpeg and (len(self.counts), self._depth) == (1, 3)
        # Bio-Formats puts RGB under the code that is YCbCr in Aperio's own files.
        self._ycbcr_jpeg_2000 = (self._depth, page.bitspersample) == (3, 8) and (
            (page.compression == COMPRESSION.APERIO_JP2000_YCBC and not page.parent.is_ome)
            or (page.compression in JPEG_2000 and page.photometric == PHOTOMETRIC.YCBCR)
        )
        if self._raw:
            self.grid = Grid(width, height, *_RAW_TILE)
            if self.counts.sum() < width * height * shape[0] * self._depth * self._dtype.itemsize:
                raise file.unreadable(f"it claims {width:,} × {height:,} pixels but holds fewer")
        else:
            refuse_huge_piece(file.name, *segment)
            group = 1 if page.is_tiled else max(1, _BAND_PIXELS // (segment[0] * segment[1]))
            self.grid = Grid(width, height, segment[0], segment[1] * group)

    def level(
        self, downsample: tuple[float, float], to_rgb: Callable[[Samples], Pixels]
    ) -> StoredLevel:
        grid = self.grid
        if grid.tile_width * grid.tile_height > ONE_TILE:
            cutter, place = partial(self._cutter, to_rgb), self._offsets.item(0)
            return untiled_level(self._file, self.size, cutter, downsample, place)
        # Aperio's software sometimes leaves out a reduced tile by mistake.
        complete = self.page.parent.pages.first.is_svs and downsample != (1, 1)

        def tile(column: int, row: int, shrink: int) -> Pixels | None:
            samples = self.samples(column, row, shrink)
            if samples is None and complete:
                raise DamagedTile
            return None if samples is None else to_rgb(samples)

        even = self.page.is_tiled and grid.tile_width % 4 == grid.tile_height % 4 == 0
        shrinks = (1, 2, 4) if even and self._colour_jpeg else (1,)
        return StoredLevel(grid, downsample, tile, shrinks, prefetch=self._prefetch)

    def _prefetch(self, tiles: Sequence[tuple[int, int]]) -> None:
        cells = [cell for tile in tiles for cell in self._segments.cells(self.grid.cell(*tile))]
        _, _, width, height = self._segments
        # One uncompressed strip may be the whole image, of which a cell needs only some rows.
        if not self._raw or height <= self.grid.tile_height:
            for plane, file in enumerate(self._files):
                places = ((plane, cell.y // height, cell.x // width) for cell in cells)
                file.prefetch([(self._offsets.item(at), self.counts.item(at)) for at in places])

    def spread_cells(self, across: int) -> list[Box]:
        """Up to `across` × `across` cells, spread evenly."""
        rows, columns = (
            np.unique((np.arange(across) + 0.5) * count // across).astype(int).tolist()
            for count in (self.grid.rows, self.grid.columns)
        )
        return [self.grid.cell(column, row) for row in rows for column in columns]

    def busiest_cells(self, count: int) -> list[Box]:
        """The cells that compressed worst, which are tissue rather than glass."""
        order = np.argsort(-self.counts[0], axis=None, kind="stable")[:count].tolist()
        segments = (self._segments.cell(*divmod(i, self._segments.columns)[::-1]) for i in order)
        return [self.grid.cells(segment)[0] for segment in segments]

    def readable_samples(self, cell: Box) -> Samples | None:
        with suppress(DamagedTile):
            found = self.samples(cell.x // self.grid.tile_width, cell.y // self.grid.tile_height)
            if found is not None and found.shape[0] >= cell.height and found.shape[1] >= cell.width:
                return found[: cell.height, : cell.width]
        return None

    def grey(self, box: Box) -> Samples:
        """The mean of the samples, and zero where there are none."""
        region = np.zeros((box.height, box.width), np.float32)
        for cell in self.grid.cells(box):
            shared, found = cell.intersection(box), self.readable_samples(cell)
            if shared and found is not None:
                region[shared.within(box)] = found[shared.within(cell)].mean(2, np.float32)
        return np.nan_to_num(region, posinf=0, neginf=0)

    def _cutter(self, to_rgb: Callable[[Samples], Pixels]) -> Decoded:
        """Gives boxes, asked for in row order, out of strips or tiles too large to cache."""

        @lru_cache(maxsize=2 * self.grid.columns)
        def piece(cell: Box) -> Samples:
            if (found := self.readable_samples(cell)) is None:
                raise self._file.unreadable("its pixels do not decode")
            return found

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
        file = self._files[plane]
        data = b"".join(file.read(start, cell.width * pixel) for start in starts.tolist())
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
        data = self._files[plane].read(self._offsets.item(plane, row, column), count)
        decode, tables = self._decoders[plane]
        try:
            if self._colour_jpeg or (self._jpeg and self._depth == 1):
                return self._decode_jpeg(tables[:-2] + data[2:] if tables else data, shrink)
            if self.page.compression in JPEG_2000:
                return self._decode_jpeg_2000(data)
            index = row * self._segments.columns + column
            return np.asarray(decode(data, index, jpegtables=tables)[0])[0]
        except MemoryError:
            raise
        except Exception as error:  # Each codec has errors of its own.
            raise DamagedTile from error

    def _decode_jpeg(self, data: bytes, shrink: int) -> Pixels:
        height, width, *_ = simplejpeg.decode_jpeg_header(data)
        if width * height > 4 * self._segments.tile_width * self._segments.tile_height:
            raise DamagedTile
        if self._depth == 1:
            return simplejpeg.decode_jpeg(data, "gray")
        return codestreams.decode_jpeg(data, self.page.photometric == PHOTOMETRIC.RGB, shrink)

    def _decode_jpeg_2000(self, data: bytes) -> Samples:
        samples = np.atleast_3d(imagecodecs.jpeg2k_decode(data))
        if samples.shape[2] != self._depth:
            raise DamagedTile
        if self._ycbcr_jpeg_2000 and codestreams.jpeg_2000_decodes_as_stored(data):
            return codestreams.from_ycbcr(samples)
        return samples
