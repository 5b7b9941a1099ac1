"""Taking training pixels from slides."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from napari_splice.errors import TrainingError
from napari_splice.progress import Progress, silent
from napari_splice.slide import Box, Slide, find_slides, open_slide
from napari_splice.vae import Pixels

_Sample = TypeVar("_Sample")

_OVERVIEW_SIDE = 2048
_OVERVIEW_LENIENCY = 0.05


class Sampling(NamedTuple):
    """Squares of `side` px with a mean brightness below `white` (of 1), `total` in all.

    An image of at most `whole` pixels is taken as it is. One slide in `held_out` validates.
    """

    side: int
    white: float
    total: int
    whole: int
    held_out: int


class Samples(NamedTuple, Generic[_Sample]):
    training: list[_Sample]
    validation: list[_Sample]
    slides: str
    """A digest of the slides' contents and order."""


def sample_patches(
    slide: Slide, side: int, white: float, random: np.random.Generator
) -> Iterator[Pixels]:
    """Full-resolution patches in random order that neither overlap nor are blank."""
    bounds = slide.bounds
    if min(bounds.width, bounds.height) < side:
        return
    xs, ys = (
        start + random.integers(length % side + 1) + np.arange(length // side) * side
        for start, length in ((bounds.x, bounds.width), (bounds.y, bounds.height))
    )
    # Most of a slide is glass, which the overview rules out without decoding it.
    overview, downsample = slide.overview(min(_OVERVIEW_SIDE, -(-max(slide.size) // side)))
    rows, columns = (
        np.minimum((corners + side / 2) / downsample, length - 1).astype(int)
        for corners, length in zip((ys, xs), overview.shape[:2], strict=True)
    )
    likely = overview[np.ix_(rows, columns)].mean(2) / 255 < white + _OVERVIEW_LENIENCY
    for row, column in random.permutation(np.argwhere(likely)):
        box = Box(int(xs[column]), int(ys[row]), side, side)
        patch = slide.read(*box)
        if patch.mean() / 255 < white and not slide.is_damaged(box):
            yield patch


def sample_slides(
    paths: Iterable[Path], sampling: Sampling, seed: int, progress: Progress = silent
) -> Samples[Pixels]:
    """Patches for a VAE."""

    def take(slide: Slide, done: int, count: int) -> Iterator[Pixels]:
        each = -(-sampling.total // count)
        patches: Iterable[Pixels]
        if slide.bounds.width * slide.bounds.height <= sampling.whole:
            image = slide.read(*slide.bounds)
            patches = [] if slide.damaged else [image]
        else:
            random = np.random.default_rng([seed, done])
            patches = sample_patches(slide, sampling.side, sampling.white, random)
        for taken, patch in enumerate(itertools.islice(patches, each)):
            progress("Taking patches", done * each + taken, count * each)
            yield patch

    return split_slides(paths, take, sampling.held_out, seed)


def split_slides(
    paths: Iterable[Path],
    take: Callable[[Slide, int, int], Iterable[_Sample]],
    held_out: int,
    seed: int,
    mpp: float | None = None,
) -> Samples[_Sample]:
    """What `take(slide, slides done, all slides)` gives. One slide in `held_out` validates.

    The samples of a slide are parted only if there is no other slide.
    """
    # By name, so that a training is the same wherever its slides are kept.
    slides = sorted(find_slides(paths), key=lambda path: (path.name, path.parent.name))
    if not slides:
        raise TrainingError("There are no slides to train on in the given folders.")
    digest = hashlib.sha256()
    found = []
    for done, index in enumerate(np.random.default_rng(seed).permutation(len(slides))):
        with open_slide(slides[index], fallback_mpp=mpp) as slide:
            if slide.lossy:  # It would teach a VAE's own errors, and may be a held-out slide's.
                continue
            digest.update(slide.identity.encode())
            found.append(list(take(slide, done, len(slides))))
    if not found:
        raise TrainingError("These slides are all compressed copies. Train on their originals.")
    groups = [group for group in found if group]
    if len(groups) == 1:
        groups = [[sample] for sample in groups[0]]
    held = max(1, len(groups) // held_out)
    training, validation = (list(itertools.chain(*part)) for part in (groups[held:], groups[:held]))
    return Samples(training, validation, digest.hexdigest())
