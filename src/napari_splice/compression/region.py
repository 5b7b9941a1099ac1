"""What compression keeps of a region."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_splice.compression.goal import Goal
from napari_splice.compression.standard_codecs import decode_standard, standard_codec
from napari_splice.errors import SettingError, SlideError
from napari_splice.progress import Progress, silent
from napari_splice.slide import Box, Slide, open_slide
from napari_splice.vae import Pixels, error_map, load_codec, psnr, ssim
from napari_splice.vae.codec.compact import CompactCodec
from napari_splice.vae.codec.stream import LARGEST_PIXELS, LARGEST_SIDE

DEFAULT_RATIO = 64
"""For a region. A whole slide is held to a fidelity."""
FIGURES = ("Bytes", "Ratio", "PSNR", "SSIM")
SMALLEST_SIDE = 16
USUAL_SIDE = 1024
_LARGEST_TAKEN_WHOLE = 4096 * 4096


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """`pixels` is what the bytes in `data` decode to; both images are (H, W, 3) uint8."""

    box: Box
    original: Pixels = field(repr=False)
    pixels: Pixels = field(repr=False)
    data: bytes = field(repr=False)
    psnr: float
    ssim: float

    @classmethod
    def measure(cls, box: Box, original: Pixels, pixels: Pixels, data: bytes) -> "Reconstruction":
        return cls(box, original, pixels, data, psnr(original, pixels), ssim(original, pixels))

    @property
    def size(self) -> int:
        """The bytes written, header included."""
        return len(self.data)

    @property
    def ratio(self) -> float:
        """Raw 8-bit RGB bytes over bytes written."""
        return self.original.size / self.size

    def figures(self) -> tuple[str, ...]:
        """`FIGURES`, as they are shown."""
        return f"{self.size:,}", f"{self.ratio:.0f}:1", f"{self.psnr:.1f} dB", f"{self.ssim:.3f}"

    def detail(self, side: int, centre: tuple[int, int] | None = None) -> Box:
        """A square of the region, in level-0 px: about `centre`, or else where it is busiest."""
        box = self.box
        side = max(1, min(side, box.width, box.height))

        def square(x: int, y: int) -> Box:
            left = min(max(x - side // 2, box.x), box.right - side)
            return Box(left, min(max(y - side // 2, box.y), box.bottom - side), side, side)

        def contrast(part: Box) -> float:  # Nuclei absorb red.
            return float(self.original[part.within(box)][..., 0].std())

        if centre is not None:
            return square(*centre)
        xs, ys = (
            [at + length * n // 12 for n in range(2, 11)] for at, length in (box[::2], box[1::2])
        )
        return max((square(x, y) for x in xs for y in ys), key=contrast)

    def error_map(self) -> Pixels:
        """(H, W): the largest difference among each pixel's channels, in grey levels."""
        return error_map(self.original, self.pixels)


def reconstruct(
    slide: Slide | str | Path | Pixels,
    region: tuple[int, int, int, int] | None = None,
    *,
    ratio: float | None = None,
    fidelity: float | None = None,
    model: str | Path | None = None,
    progress: Progress = silent,
) -> Reconstruction:
    """Compress a region at full resolution into at most raw / `ratio` bytes, and decode them.

    `slide` is open, a path, or an (H, W, 3) uint8 array. `region` is x, y, width and height in
    level-0 pixels, and is clipped to the slide; without it, a small slide is taken whole, and of
    a large one a megapixel deep in the tissue.
    `ratio` is 64 unless given; the paper's VAE has only the one that its latent size makes.
    With a `fidelity` in its place, the region is kept as `compress` would keep a slide like it.
    """
    Goal.of(ratio, fidelity)
    box, original = _take(slide, None if region is None else Box(*map(int, region)), progress)
    progress("Loading the model", 0, 0)
    codec = load_codec(model)
    if fidelity is not None:
        if not isinstance(codec, CompactCodec):
            raise SettingError("The paper's VAE has one ratio, and cannot be held to a fidelity.")
        data = codec.encode_faithfully(original, fidelity, progress)
        return Reconstruction.measure(box, original, codec.decode(data, progress), data)
    if ratio is None and codec.any_ratio:
        ratio = DEFAULT_RATIO
    budget = math.floor(original.size / (ratio or 1e-3))
    data = codec.encode(original, budget, progress)
    if len(data) > budget:
        remedy = "a larger region" if codec.any_ratio else "the shipped model"
        raise SettingError(
            f"This model cannot compress {box.width} × {box.height} px beyond "
            f"{original.size // len(data)}:1. Choose a lower ratio, or {remedy}."
        )
    return Reconstruction.measure(box, original, codec.decode(data, progress), data)


def at_same_bytes(ours: Reconstruction, name: str, progress: Progress = silent) -> Reconstruction:
    """The same region through one of `STANDARD_CODECS`, in no more bytes if it can write so few."""
    data = standard_codec(name).encode(ours.original, ours.size, progress)
    return Reconstruction.measure(ours.box, ours.original, decode_standard(data), data)


def middle_part(box: Box, side: int = USUAL_SIDE) -> Box:
    """`box` if it has at most `side` × `side` pixels, else that many about its centre."""
    width = min(box.width, max(side, side * side // box.height))
    height = min(box.height, side * side // width)
    return Box(box.x + (box.width - width) // 2, box.y + (box.height - height) // 2, width, height)


def _take(
    source: Slide | str | Path | Pixels, region: Box | None, progress: Progress
) -> tuple[Box, Pixels]:
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.shape[2:] != (3,):
            raise SlideError(
                f"An image must be (H, W, 3) uint8, not {source.shape} {source.dtype}."
            )
        whole = Box(0, 0, source.shape[1], source.shape[0])
        box = _clip(region or whole, whole, "the image")
        return box, source[box.within(whole)].copy()
    if not isinstance(source, Slide):
        with open_slide(source) as slide:
            return _take(slide, region, progress)
    box = _clip(region or _default_region(source, progress), Box(0, 0, *source.size), source.name)
    pixels = source.read(*box)
    if source.is_damaged(box):
        raise SlideError(f"This part of {source.name} is damaged. Choose another region.")
    return box, pixels


def _default_region(slide: Slide, progress: Progress) -> Box:
    import cv2

    if slide.bounds.width * slide.bounds.height <= _LARGEST_TAKEN_WHOLE:
        return slide.bounds
    overview, downsample = slide.overview(512, progress)
    stained = np.ptp(overview, axis=2) > 15
    depth = cv2.distanceTransform(
        np.pad(stained, 1).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE
    )[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    x, y = (max(0, round((at + 0.5) * downsample - USUAL_SIDE / 2)) for at in (column, row))
    return Box(x, y, USUAL_SIDE, USUAL_SIDE)


def _clip(region: Box, whole: Box, name: str) -> Box:
    if min(region.width, region.height) <= 0:
        raise SlideError("A region needs a positive width and height.")
    if (box := region.intersection(whole)) is None:
        raise SlideError(
            f"The region at {region.x}, {region.y} lies off {name}, "
            f"which is {whole.width} × {whole.height} px."
        )
    size = f"{box.width} × {box.height} px of {name}"
    if min(box.width, box.height) < SMALLEST_SIDE:
        raise SlideError(f"{size} are too few: a region needs {SMALLEST_SIDE} px a side.")
    if box.width * box.height > LARGEST_PIXELS or max(box.width, box.height) > LARGEST_SIDE:
        raise SlideError(
            f"{size} are too many at once. Choose a region of at most "
            f"{LARGEST_PIXELS // 10**6} megapixels."
        )
    return box
