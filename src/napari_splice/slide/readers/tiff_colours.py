"""How the samples of a TIFF file are shown as RGB."""

from functools import cached_property
from itertools import cycle

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from napari_splice.slide.pixels import Pixels, to_bytes, to_rgb, white_level
from napari_splice.slide.readers.tiff_metadata import Metadata
from napari_splice.slide.readers.tiff_tiles import Samples, TiffTiles
from napari_splice.slide.source import DamagedTile

_CHANNEL_COLOURS = (
    (0, 0, 255),
    (0, 255, 0),
    (255, 0, 0),
    (255, 0, 255),
    (255, 255, 0),
    (0, 255, 255),
)
_PRIMARIES = ((255, 0, 0), (0, 255, 0), (0, 0, 255))
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


class TiffColours:
    """One conversion for all levels. Ranges are sampled from `coarsest` at first use."""

    def __init__(self, coarsest: TiffTiles, channels: int, metadata: Metadata) -> None:
        self._coarsest = coarsest
        page = coarsest.page
        self._photometric = page.photometric
        self._palette = page.colormap if page.photometric == PHOTOMETRIC.PALETTE else None
        self._alpha = next((kind for kind in page.extrasamples[:1] if kind in _ALPHAS), None)
        self._bits = page.bitspersample
        if page.photometric == PHOTOMETRIC.MINISBLACK and self._alpha is None:
            channels *= page.samplesperpixel
        stated = [*metadata.colours, *[None] * channels][:channels]
        # Some exports split a brightfield scan into a red, a green and a blue channel.
        split_rgb = (
            channels == 3
            and self._bits == 8
            and all(own in (None, primary) for own, primary in zip(stated, _PRIMARIES, strict=True))
        )
        self.brightfield = not metadata.fluorescence and (channels == 1 or split_rgb)
        defaults = cycle(_CHANNEL_COLOURS if channels > 1 else [(255, 255, 255)])
        self._colours = np.array(
            [own or other for own, other in zip(stated, defaults, strict=False)], np.float32
        )
        # JPEG decoders undo YCbCr themselves.
        self.supported = page.photometric <= PHOTOMETRIC.PALETTE or (
            (page.photometric, page.samplesperpixel) == (PHOTOMETRIC.SEPARATED, 4)
            or (page.photometric, page.compression) == (PHOTOMETRIC.YCBCR, COMPRESSION.JPEG)
        )

    def __call__(self, tile: Samples) -> Pixels:
        if not self.brightfield:
            return self._mix(tile[..., : len(self._colours)].astype(np.float32))
        if self._palette is not None:
            white = 65_535 if self._palette.max() > 255 else 255
            return to_bytes(self._palette.T, white)[tile[..., 0].astype(np.intp)]
        if self._bits != 8:
            tile = to_bytes(tile, self._white)
        if self._photometric == PHOTOMETRIC.SEPARATED:
            light = 255 - tile.astype(np.float32)
            return to_bytes(light[..., :3] * light[..., 3:], 255 * 255)
        if self._photometric == PHOTOMETRIC.MINISWHITE:
            tile = np.concatenate([255 - tile[..., :1], tile[..., 1:]], axis=2)
        if tile.shape[2] == 3 and tile.dtype == np.uint8:
            return tile
        premultiplied = self._alpha == EXTRASAMPLE.ASSOCALPHA
        return to_rgb(tile.astype(np.uint8), alpha=bool(self._alpha), premultiplied=premultiplied)

    def _mix(self, channels: Samples) -> Pixels:
        """Fluorescence: each channel is stretched over its range and adds its own colour."""
        dark, bright = self._channel_ranges
        light = to_bytes(channels - dark, bright - dark) @ self._colours
        # Where channels share a primary they are dimmed, or everything would glare.
        return to_bytes(light, 255 * np.maximum(self._colours.sum(axis=0), 255))

    @cached_property
    def _white(self) -> float | Samples:
        if self._bits < 16:
            return 2.0**self._bits - 1
        if self._alpha is None:
            return white_level(self._sample)
        colours = 3 if self._sample.shape[1] > 3 else 1
        whites = np.full(self._sample.shape[1], white_level(self._sample[:, :colours]))
        whites[colours] = 1 if self._sample.dtype.kind == "f" else np.iinfo(self._sample.dtype).max
        return whites

    @cached_property
    def _channel_ranges(self) -> tuple[Samples, Samples]:
        sample = np.nan_to_num(self._sample[:, : len(self._colours)].astype(np.float32))
        dark, bright = np.percentile(sample, (1, 99.9), axis=0)
        # A channel that is empty where it was sampled must not have its noise blown up.
        return dark, np.maximum(bright, dark + white_level(self._sample) / 16)

    @cached_property
    def _sample(self) -> Samples:
        """(pixels, samples) from tiles spread over the image."""
        grid, page = self._coarsest.grid, self._coarsest.page
        found = []
        for row in np.unique(np.linspace(0, grid.rows - 1, 5).round()):
            for column in np.unique(np.linspace(0, grid.columns - 1, 5).round()):
                try:
                    tile = self._coarsest.samples(int(column), int(row))
                except DamagedTile:
                    continue
                if tile is not None:
                    found.append(tile[::3, ::3].reshape(-1, tile.shape[2]))
        depth = max(len(self._colours), page.samplesperpixel)
        return np.concatenate(found) if found else np.zeros((1, depth), page.dtype)
