"""Crops for the compact VAE, varied in scale, orientation, stain and the scanner's JPEG."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# Optical densities of haematoxylin, eosin and DAB (Ruifrok and Johnston 2001).
_HAEMATOXYLIN = np.array([0.65, 0.70, 0.29])
_EOSIN = np.array([0.07, 0.99, 0.11])
_DAB = np.array([0.27, 0.57, 0.78])
_UNMIX = np.linalg.inv([_HAEMATOXYLIN, _EOSIN, np.cross(_HAEMATOXYLIN, _EOSIN)])
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 8) / 263)
_LIKE_HUE = 0.06
_RAREST = 0.02
_MOST_COMPARED = 500


class Crops:
    """Draws from RGB fields, favouring rare stains, and fine detail, which costs most bytes."""

    def __init__(self, fields: Sequence[NDArray[np.uint8]], side: int) -> None:
        fields = [field for field in fields if min(field.shape[:2]) >= side]
        self._side = side
        self._fields = fields
        weights = np.array([np.sqrt(field.size) * _detail(field) for field in fields])
        weights *= _rarity(fields)
        self._shares = weights / weights.sum()

    def draw(self, random: np.random.Generator) -> NDArray[np.uint8]:
        field = self._fields[random.choice(len(self._fields), p=self._shares)]
        crop = np.rot90(_rescaled_crop(field, self._side, random), int(random.integers(4)))
        crop = _restain(crop[::-1] if random.random() < 0.5 else crop, random)
        return _as_scanned(crop, random) if random.random() < 0.3 else crop


def _detail(field: NDArray[np.uint8]) -> float:
    rows = field[::8, :, 1].astype(np.float32)
    return float(np.clip(np.abs(np.diff(rows)).mean(), 2, 10))


def _rarity(fields: Sequence[NDArray[np.uint8]]) -> NDArray[np.float64]:
    """Large for a field whose hue few others share: most slides are H&E."""
    hues = np.array([_hue(field) for field in fields])
    others = hues[:: -(-len(hues) // _MOST_COMPARED)]
    alike = np.exp(-np.square((hues[:, None] - others) / _LIKE_HUE).sum(2)).mean(1)
    return np.asarray((alike + _RAREST) ** -0.6)


def _hue(field: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Each channel's share of the optical density, with the darkest pixels counting most."""
    density = _DENSITY[field[::8, ::8].reshape(-1, 3)]
    total = density.sum(1) @ density + 1e-6
    return np.asarray(total / total.sum())


def _rescaled_crop(
    field: NDArray[np.uint8], side: int, random: np.random.Generator
) -> NDArray[np.uint8]:
    # Sharp fields are mostly enlarged, as from 20× to 40×, and soft ones mostly shrunk.
    octaves = (-1.1, 0.4) if _detail(field[::4]) > 6 else (-0.6, 1.2)
    scale = 1 if random.random() < 0.5 else 2 ** random.uniform(*octaves)
    taken = min(round(side * scale), *field.shape[:2])
    top, left = (random.integers(length - taken + 1) for length in field.shape[:2])
    crop = Image.fromarray(field[top : top + taken, left : left + taken])
    return np.asarray(crop.resize((side, side), Image.Resampling.LANCZOS))


def _restain(rgb: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    density = _DENSITY[rgb]
    kind = random.random()
    if kind < 0.15:
        density = _as_immunostain(density, random)
    elif kind < 0.55:
        mixing = np.eye(3) * random.uniform(0.55, 1.3) + random.normal(0, 0.06, (3, 3))
        density = density @ mixing.astype(np.float32)
    if random.random() < 0.08:
        tissue = _blotches(len(rgb), 3, random) * (random.random() < 0.7)
        glass = random.uniform(0, 0.12) + random.normal(0, 0.01, 3)
        density = density * tissue + glass * (1 - tissue)
    return (263 * np.exp(-density) - 7.5).clip(0, 255).astype(np.uint8)


def _as_scanned(rgb: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    """Most slides are stored as JPEG, whose blocks lie on the grid of the latents."""
    file = io.BytesIO()
    quality, subsampling = int(random.integers(65, 92)), int(random.integers(3))
    Image.fromarray(rgb).save(file, "JPEG", quality=quality, subsampling=subsampling)
    return np.asarray(Image.open(file))


def _as_immunostain(
    density: NDArray[np.float32], random: np.random.Generator
) -> NDArray[np.float32]:
    """Eosin fades to a counterstain, and here and there nuclei or cytoplasm turn brown."""
    blue = _HAEMATOXYLIN + random.normal(0, 0.05, 3) - [0, 0.1, 0]
    negative = np.array([blue * random.uniform(0.5, 1), blue * random.uniform(0.05, 0.3), [0] * 3])
    positive = negative.copy()
    positive[random.integers(2)] = (_DAB + random.normal(0, 0.04, 3)) * random.uniform(0.8, 1.8)
    plain, brown = (
        density @ (_UNMIX @ stains).astype(np.float32) for stains in (negative, positive)
    )
    return plain + (brown - plain) * _blotches(len(density), 6, random)


def _blotches(side: int, across: int, random: np.random.Generator) -> NDArray[np.float32]:
    """A (side, side, 1) mask of random smooth shapes, from 0 to 1."""
    noise = Image.fromarray(random.normal(0, 5, (across, across)).astype(np.float32))
    return np.asarray(noise.resize((side, side), Image.Resampling.BICUBIC)).clip(0, 1)[..., None]
