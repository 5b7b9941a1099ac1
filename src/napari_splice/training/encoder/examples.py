"""Pictures of tissue at three magnifications, each with what a teacher makes of it."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from napari_splice.batch import slide_by_slide
from napari_splice.cache import DiskCache
from napari_splice.embedding import Recipe, load_encoder, make_recipe
from napari_splice.embedding.colour import slide_colour
from napari_splice.embedding.encoders.base import resized
from napari_splice.embedding.encoders.catalogue import TISSUE_CNN
from napari_splice.embedding.encoders.early_token import without_orientation, without_texture
from napari_splice.embedding.encoders.tissue_cnn import LOWER_POWERS
from napari_splice.embedding.tiles import TILE_UM
from napari_splice.patching import tissue_mask
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide
from napari_splice.training.sampling import Samples, split_slides
from napari_splice.training.settings import TrainingSettings
from napari_splice.vae import Pixels, load_codec

SIDE = TISSUE_CNN.side
"""Pixels along the side of the square that the teacher saw."""
PICTURE = 176
"""Pixels along the side of a picture, whose margin lets that square be turned and shifted."""
_FIELDS_UM = TILE_UM * np.array([1, *LOWER_POWERS])
_HELD_OUT = 25
_UM_A_PLACE = 200
_COMPRESSED_SHARE = 0.08
_CACHE = DiskCache("encoder-examples-1", 10_000_000_000)


class Examples(NamedTuple):
    """Those of one slide, a row each. Pictures of one place have the same number in `places`."""

    jpegs: NDArray[np.uint8]
    ends: NDArray[np.int64]
    vectors: NDArray[np.float16]
    places: NDArray[np.int64]
    white: NDArray[np.float64]
    matrix: NDArray[np.float64]

    def picture(self, row: int) -> Pixels:
        """In the slide's own colours. That of a small image may lack its margin."""
        return simplejpeg.decode_jpeg(self.jpegs[self.ends[row] : self.ends[row + 1]])


def sample_examples(
    paths: Iterable[Path], settings: TrainingSettings, progress: Progress
) -> Samples[Examples]:
    teacher = make_recipe(settings.teacher or "dino-s16", progress=progress)

    def take(slide: Slide, done: int, count: int) -> list[Examples]:
        report = slide_by_slide(progress, "Reading", lambda: done, count)
        found = _slide_examples(slide, teacher, settings.patches or 130, settings.seed, report)
        return [found] if found else []

    return split_slides(paths, take, _HELD_OUT, settings.seed, settings.mpp)


def _slide_examples(
    slide: Slide, teacher: Recipe, most_places: int, seed: int, progress: Progress
) -> Examples | None:
    """None for a slide without tissue. The teacher is slow, so its answers are cached."""
    key = slide.identity, slide.mpp, teacher.weights, most_places, seed
    if stored := _CACHE.load(key):
        return Examples(**stored)
    random = np.random.default_rng([seed, *slide.identity.encode()])
    encoder, colour = load_encoder(teacher, progress), slide_colour(slide, progress)
    jpegs, vectors, places = [], [], []
    for place, (x, y) in enumerate(_places(slide, most_places, random, progress)):
        progress("Asking the teacher", 0, 0)
        seen = []
        for field_um in _FIELDS_UM * 1.2 ** random.uniform(-1, 1):
            side = field_um / slide.require_analysable()
            box = _square(slide.bounds, x, y, side * PICTURE / SIDE)
            if box.width < 0.6 * side:
                break
            scale = teacher.network.side / side
            image = slide.read(*box, downsample=1 / scale)
            if slide.is_damaged(box):
                break
            margin = max(0, len(image) - teacher.network.side) // 2
            seen.append(colour.apply(image[margin:, margin:][: -margin or None, : -margin or None]))
            pixels = round(box.width / side * SIDE)
            jpegs.append(_stored(resized(image, pixels, pixels), random))
            places.append(place)
        if seen:
            features = without_orientation(encoder.encode_tiles(seen), teacher.network)
            vectors.append(without_texture(features, teacher.network))
    if not vectors:
        return None
    examples = Examples(
        np.frombuffer(b"".join(jpegs), np.uint8),
        np.cumsum([0, *map(len, jpegs)]),
        np.concatenate(vectors).astype(np.float16),
        np.array(places),
        *colour,
    )
    _CACHE.save(key, **examples._asdict())
    return examples


def _places(
    slide: Slide, most: int, random: np.random.Generator, progress: Progress
) -> NDArray[np.float64]:
    """Random level-0 points of tissue. Fat gets fewer than its area would give it."""
    overview, downsample = slide.overview(1024, progress)
    mpp = slide.require_analysable() * downsample
    tissue = tissue_mask(overview, mpp)
    count = min(most, int(np.ceil(tissue.sum() * (mpp / _UM_A_PLACE) ** 2)))
    if not count:
        return np.empty((0, 2))
    stain = 255.0 - overview[tissue].min(axis=1)
    weights = np.minimum(stain, np.percentile(stain, 75)) + 1
    chosen = random.choice(np.argwhere(tissue)[:, ::-1], count, p=weights / weights.sum())
    return (chosen + random.random(chosen.shape)) * downsample


def _square(bounds: Box, x: float, y: float, side: float) -> Box:
    """The square about a point, moved and shrunk to lie within the bounds."""
    side = min(round(side), bounds.width, bounds.height)
    left = np.clip(round(x - side / 2), bounds.x, bounds.x + bounds.width - side)
    top = np.clip(round(y - side / 2), bounds.y, bounds.y + bounds.height - side)
    return Box(int(left), int(top), side, side)


def _stored(picture: Pixels, random: np.random.Generator) -> bytes:
    """Some go through the VAE, so that a compressed copy finds what its original finds."""
    if random.random() < _COMPRESSED_SHARE:
        codec = load_codec()
        picture = codec.decode(codec.encode(picture, round(picture.size / random.uniform(16, 80))))
    return simplejpeg.encode_jpeg(np.ascontiguousarray(picture), 93, colorsubsampling="444")
