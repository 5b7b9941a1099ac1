"""Colour normalisation: one linear map of optical density for each slide.

The map takes the second moments of the slide's stained pixels to those of a reference H&E, and
moves colours as little as that allows (Monge's map). Other stains only have their glass whitened.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from napari_splice.embedding.encoders.base import Rgb
from napari_splice.embedding.tiles import spread
from napari_splice.patching import tissue_mask
from napari_splice.progress import Progress, silent
from napari_splice.slide import Box, Slide

# Archives hold vectors made with these numbers: changing one needs a new `Recipe.colour`.
# The reference is the median of the H&E slides from an Aperio scanner in the Pathology Atlas.
STAIN_AXES = np.array([[0.410, 0.801, 0.428], [0.851, -0.485, 0.111], [0.324, 0.292, -0.876]])
"""Rows: the density of both stains together, haematoxylin against eosin, and the rest."""
_REFERENCE = STAIN_AXES.T @ np.diag(np.square([0.8, 0.064, 0.03])) @ STAIN_AXES
_WHITE = 245
_NOISE = 0.015**2 * np.eye(3)
_LARGEST_GAIN = 3.0
_LEAST_STAINED = 0.08
# H&E absorbs most in green. By how much, as a share of all density: other stains, and H&E.
_GREEN_EXCESS = (0.03, 0.07)
_OVERVIEW_SIDE = 512
_SAMPLES, _SAMPLE_SIDE, _SAMPLE_MPP = 36, 64, 2.0


class ColourMap(NamedTuple):
    """Optical densities against `white`, as rows, are multiplied by `matrix`."""

    white: NDArray[np.float64]
    matrix: NDArray[np.float64]

    def apply(self, image: Rgb) -> Rgb:
        import cv2

        densities = _density(np.arange(256)[:, None, None], self.white).astype(np.float32)
        logarithm = np.c_[-self.matrix.T, np.full(3, np.log(_WHITE + 1))]
        light = cv2.exp(cv2.transform(cv2.LUT(image, densities), logarithm))
        return np.asarray(cv2.convertScaleAbs(light, beta=-1), np.uint8)


def fit_colour(pixels: Rgb, white: NDArray[np.float64]) -> ColourMap:
    """The map for tissue of which `pixels` are a sample, on glass of the colour `white`."""
    density = _density(pixels.reshape(-1, 3), white)
    stained = density[density.mean(axis=1) > _LEAST_STAINED]
    if not len(stained):
        return ColourMap(white, np.eye(3))
    root = _power(stained.T @ stained / len(stained) + _NOISE, 0.5)
    inverse = np.linalg.inv(root)
    gains, axes = np.linalg.eigh(
        inverse @ _power(root @ (_REFERENCE + _NOISE) @ root, 0.5) @ inverse
    )
    red, green, blue = stained.sum(axis=0) / stained.sum()
    strength = np.interp(green - max(red, blue), _GREEN_EXCESS, (0, 1))
    gains = gains.clip(1 / _LARGEST_GAIN, _LARGEST_GAIN) ** strength
    return ColourMap(white, axes * gains @ axes.T)


def glass_colour(pixels: Rgb) -> NDArray[np.float64]:
    """The mean of the brightest hundredth of some pixels."""
    pixels = pixels.reshape(-1, 3)
    brightness = pixels.sum(axis=1)
    return pixels[brightness >= np.percentile(brightness, 99)].mean(axis=0)


_fitted: WeakKeyDictionary[Slide, dict[float, ColourMap]] = WeakKeyDictionary()


def slide_colour(slide: Slide, progress: Progress = silent) -> ColourMap:
    """A slide's map, from places spread over all its tissue, whatever region is asked about."""
    mpp, known = slide.require_analysable(), _fitted.setdefault(slide, {})
    if mpp not in known:
        known[mpp] = _fit_slide(slide, mpp, progress)
    return known[mpp]


def _fit_slide(slide: Slide, mpp: float, progress: Progress) -> ColourMap:
    import cv2

    side = min(_OVERVIEW_SIDE, max(1, round(max(slide.size) * mpp / _SAMPLE_MPP)))
    overview, downsample = slide.overview(side, progress)
    tissue = tissue_mask(overview, mpp * downsample)
    if not tissue.any():
        tissue = ~tissue
    # Glass far from tissue may never have been scanned.
    white = glass_colour(overview[cv2.dilate(tissue.view(np.uint8), np.ones((7, 7))).view(bool)])
    if side < _OVERVIEW_SIDE:
        return fit_colour(overview[tissue], white)
    # An overview mixes the two stains, so look where nuclei can be told from cytoplasm.
    size, places = round(_SAMPLE_SIDE * _SAMPLE_MPP / mpp), np.argwhere(tissue)
    samples: list[Rgb] = []
    corners = (places[spread(len(places))[:_SAMPLES]] + 0.5) * downsample - size / 2
    boxes = [Box(round(x), round(y), size, size) for y, x in corners]
    slide.prefetch(boxes, _SAMPLE_MPP / mpp)
    for box in boxes:
        progress("Measuring the stain", len(samples), _SAMPLES)
        samples.append(slide.read(*box, mpp=_SAMPLE_MPP))
    return fit_colour(np.stack(samples), white)


def _density(light: NDArray[np.integer], white: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.log((white + 1) / (light + 1.0))


def _power(symmetric: NDArray[np.float64], exponent: float) -> NDArray[np.float64]:
    values, axes = np.linalg.eigh(symmetric)
    return axes * values**exponent @ axes.T
