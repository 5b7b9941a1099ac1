"""How the samples of a TIFF file are shown as RGB."""

from functools import cached_property

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from napari_splice.slide.channels import Channels, Samples
from napari_splice.slide.pixels import Pixels, to_bytes, to_rgb, white_level
from napari_splice.slide.readers.codestreams import from_ycbcr
from napari_splice.slide.readers.tiff_metadata import Metadata
from napari_splice.slide.readers.tiff_tiles import JPEG_2000, TiffTiles

_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


class TiffColours:
    """One conversion for all levels. Ranges are sampled from `coarsest` at first use."""

    def __init__(self, coarsest: TiffTiles, metadata: Metadata) -> None:
        self._coarsest = coarsest
        page = coarsest.page
        self._photometric = page.photometric
        self._palette = page.colormap if page.photometric == PHOTOMETRIC.PALETTE else None
        self._alpha = next((kind for kind in page.extrasamples[:1] if kind in _ALPHAS), None)
        self._bits = page.bitspersample
        count = coarsest.pages
        if page.photometric == PHOTOMETRIC.MINISBLACK and self._alpha is None:
            count *= page.samplesperpixel
        self._channels = None
        if count > 1 or metadata.fluorescence:
            stated = metadata.colours, metadata.fluorescence
            self._channels = Channels(count, np.dtype(page.dtype), lambda: self._sample, *stated)
        self.brightfield = self._channels is None or self._channels.brightfield
        self._ycbcr_planes = False
        self.supported = page.photometric <= PHOTOMETRIC.PALETTE or (
            (page.photometric, page.samplesperpixel) == (PHOTOMETRIC.SEPARATED, 4)
        )
        if (page.photometric, page.samplesperpixel, self._bits) == (PHOTOMETRIC.YCBCR, 3, 8):
            planar = page.planarconfig == PLANARCONFIG.SEPARATE
            # These tiles come out of their decoder as RGB.
            decoded = not planar and page.compression in (COMPRESSION.JPEG, *JPEG_2000)
            self._ycbcr_planes = not decoded
            self.supported = decoded or planar or not page.is_subsampled

    def __call__(self, tile: Samples) -> Pixels:
        if self._channels is not None:
            return self._channels(tile)
        if self._ycbcr_planes and self._holds_ycbcr:
            return from_ycbcr(tile)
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

    @cached_property
    def _holds_ycbcr(self) -> bool:
        """Bio-Formats says YCbCr of planes of RGB. True chroma is neutral where it is bright."""
        first = self._sample[:, 0]
        brightest = self._sample[first >= np.percentile(first, 95)].mean(axis=0)
        return bool(np.abs(brightest[1:] - 128).sum() < np.abs(brightest[1:] - brightest[0]).sum())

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
    def _sample(self) -> Samples:
        """(pixels, samples) from tiles spread over the image."""
        tiles = self._coarsest
        found = [tiles.readable_samples(cell) for cell in tiles.spread_cells(5)]
        depth = tiles.pages * tiles.page.samplesperpixel
        parts = [tile[::3, ::3].reshape(-1, depth) for tile in found if tile is not None]
        return np.concatenate(parts) if parts else np.zeros((1, depth), tiles.page.dtype)
