"""Recognising a glass slide by its look, after it was converted or scanned again.

Tissue outlines pick a few candidates. A candidate is the same slide only if one turn and scale
lay its fine detail on the other's. The next section of a block is stretched differently, and its
glands and vessels lie elsewhere, so it fails that test.
"""

import io
from collections.abc import Collection
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from napari_splice.slide import Slide

_OVERVIEW_SIDE = 1024
_TISSUE_PIXELS = 40_000
_FAINTEST = 10
"""Grey levels below the glass at which tissue begins."""
_RINGS, _HARMONICS = 6, 5
OUTLINE_BYTES = 4 * _RINGS * _HARMONICS
_CANDIDATES = 8
_FARTHEST_OUTLINE = 0.15
_LEAST_KEYPOINTS = 12
_SAME_DETAIL = 0.65

Picture = NDArray[Any]


class Look(NamedTuple):
    outline: bytes
    """How the tissue is spread around its centre, as float32, whatever its turn or scale."""
    picture: bytes
    """A grey WebP image of the tissue, in which glass is black."""

    @classmethod
    def of(cls, slide: Slide) -> Self:
        downsample = max(1.0, max(slide.bounds[2:]) / _OVERVIEW_SIDE)
        density = _density(slide.read(*slide.bounds, downsample=downsample))
        scale = (_TISSUE_PIXELS / max(_TISSUE_PIXELS, int((density > 0.2).sum()))) ** 0.5
        size = [max(1, round(side * scale)) for side in density.shape[::-1]]
        image = Image.fromarray((density * 255).astype(np.uint8))
        image = image.resize((size[0], size[1]), Image.Resampling.LANCZOS)
        image.save(stream := io.BytesIO(), "WEBP", quality=30, method=2)
        return cls(_outline(np.asarray(image) / 255).tobytes(), stream.getvalue())

    def candidates(self, outlines: bytes) -> list[int]:
        """The positions of the few that are worth comparing, among joined outlines."""
        own = np.frombuffer(self.outline, "<f4")
        distances = np.linalg.norm(
            np.frombuffer(outlines, "<f4").reshape(-1, len(own)) - own, axis=1
        )
        near = np.flatnonzero(distances < _FARTHEST_OUTLINE)
        return near[distances[near].argsort()[:_CANDIDATES]].tolist()

    def matches(self, pictures: Collection[bytes]) -> list[bool]:
        """Which of other looks' pictures are of the same glass slide."""
        return [likeness >= _SAME_DETAIL for likeness in self.likenesses(pictures)]

    def likenesses(self, pictures: Collection[bytes]) -> list[float]:
        """The correlation of fine detail with each, under the best turn, mirror and scale."""
        if not pictures:
            return []
        own = _decode(self.picture)
        sides = _Marked.of(own), _Marked.of(own[::-1].copy())
        others = (_Marked.of(_decode(picture)) for picture in pictures)
        return [max(side.likeness(other) for side in sides) for other in others]


class _Marked(NamedTuple):
    """A picture and its keypoints."""

    picture: NDArray[np.uint8]
    points: Picture
    features: Picture

    @classmethod
    def of(cls, picture: NDArray[np.uint8]) -> Self:
        orb = cv2.ORB.create(500, nlevels=4, fastThreshold=8)
        found, features = orb.detectAndCompute(picture, None)
        return cls(picture, np.array([point.pt for point in found], np.float32), features)

    def likeness(self, other: "_Marked") -> float:
        if min(len(self.points), len(other.points)) < _LEAST_KEYPOINTS:
            return 0.0
        pairs = cv2.BFMatcher(cv2.NORM_HAMMING, True).match(self.features, other.features)
        if len(pairs) < _LEAST_KEYPOINTS:
            return 0.0
        here, there = np.array([(pair.queryIdx, pair.trainIdx) for pair in pairs]).T
        matrix, agree = cv2.estimateAffinePartial2D(other.points[there], self.points[here])
        if matrix is None or agree.sum() < _LEAST_KEYPOINTS:
            return 0.0
        size = self.picture.shape[::-1]
        laid = cv2.warpAffine(other.picture, matrix, size, flags=cv2.INTER_CUBIC)
        return _detail_correlation(self.picture, laid)


def show_same_tissue(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> bool:
    """Whether two RGB pictures of one box, at about one size, are of the same place."""
    fixed, other = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (first, second))
    other = cv2.resize(other, fixed.shape[::-1], interpolation=cv2.INTER_AREA)
    return _correlation(_detail(fixed), _detail(other)) >= _SAME_DETAIL


def _density(rgb: NDArray[np.uint8]) -> Picture:
    """From 0 for glass to 1 for this slide's darkest tissue, so that stain and light cancel."""
    grey = rgb.mean(axis=2, dtype=np.float32)
    scanned = grey > 2 * _FAINTEST  # Some scanners leave black where they saw nothing.
    if not scanned.any():
        return np.zeros_like(grey)
    darkness = np.where(scanned, np.percentile(grey[scanned], 80) - grey, 0)
    tissue = darkness[darkness > _FAINTEST]
    return (darkness / (np.percentile(tissue, 98) if tissue.size else 255)).clip(0, 1).astype("f4")


def _outline(density: Picture) -> NDArray[np.float32]:
    rows, columns = np.nonzero(density > 0.1)
    if len(rows) < 2:
        return np.zeros(_RINGS * _HARMONICS, "<f4")
    mass = density[rows, columns].clip(max=0.4) - 0.1
    mass /= mass.sum()
    place = columns + 1j * rows
    place -= mass @ place
    radius = np.abs(place) / (mass @ np.abs(place))
    rings = (1 - np.abs(radius * 2.5 - np.arange(_RINGS)[:, None])).clip(0) * mass
    waves = np.exp(1j * np.angle(place)[:, None] * np.arange(_HARMONICS))
    return np.abs(rings @ waves).astype("<f4").ravel()


def _decode(picture: bytes) -> NDArray[np.uint8]:
    """With a margin, as no keypoint is found near an edge."""
    with Image.open(io.BytesIO(picture), formats=["WEBP"]) as image:
        return np.pad(np.asarray(image.convert("L")), 32)


def _detail_correlation(fixed: Picture, laid: Picture) -> float:
    """Inside the tissue of either, away from its edge, which serial sections share."""
    tissue = (cv2.blur(np.maximum(fixed, laid), (3, 3)) > 25).astype(np.uint8)
    inside = cv2.erode(tissue, np.ones((7, 7), np.uint8)).astype(bool)
    if inside.sum() < tissue.sum() / 5:  # Threads or scattered cells have no inside.
        inside = tissue.astype(bool)
    return _correlation(_detail(fixed)[inside], _detail(laid)[inside])


def _detail(picture: Picture) -> Picture:
    grey = picture.astype(np.float32)
    return cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 2)


def _correlation(first: Picture, second: Picture) -> float:
    spread = np.linalg.norm(first) * np.linalg.norm(second)
    return float(np.vdot(first, second) / spread) if spread else 0.0
