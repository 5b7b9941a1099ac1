"""A user's painted mask and drawn region, kept in their data folder under the slide's identity."""

import hashlib
import io
import math
import threading
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import ArrayLike

from napari_splice.errors import AnnotationError, refuse_newer
from napari_splice.files import data_folder, writing
from napari_splice.patching.raster import Mask, Polygon, resample
from napari_splice.patching.tissue.detection import tissue_mask
from napari_splice.slide import Slide

VERSION = 1
_DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
# Mask and region share a file, and may be saved from two threads.
_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class Corrections:
    """A painted mask, with the level-0 pixels to each of its own, and a drawn region."""

    mask: Mask | None = None
    downsample: float = 1.0
    region: Sequence[Polygon] = ()

    @property
    def digest(self) -> str:
        """A hash of the content; empty if nothing is corrected."""
        parts: list[ArrayLike] = [*self.region]
        if self.mask is not None:
            parts += [np.packbits(self.mask), (*self.mask.shape, self.downsample)]
        hashes = b"".join(hashlib.sha256(np.asarray(part).tobytes()).digest() for part in parts)
        return hashlib.sha256(hashes).hexdigest()[:16] if parts else ""

    def to_bytes(self) -> bytes:
        """The content of a versioned .npz file."""
        file = io.BytesIO()
        np.savez_compressed(
            file,
            version=VERSION,
            mask=np.empty((0, 0), bool) if self.mask is None else self.mask,
            downsample=self.downsample,
            corners=np.concatenate([np.empty((0, 2)), *self.region]),
            corner_counts=np.array([len(polygon) for polygon in self.region], np.int64),
        )
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, subject: str = "A record of corrections") -> Self:
        """The reverse of `to_bytes`. An error starts with `subject`."""
        try:
            with NpzFile(io.BytesIO(data), allow_pickle=False) as stored:
                refuse_newer(stored["version"].item(), VERSION, subject, AnnotationError)
                mask = stored["mask"]
                region = np.split(stored["corners"], stored["corner_counts"].cumsum())[:-1]
                return cls(mask if mask.size else None, float(stored["downsample"]), tuple(region))
        except _DAMAGE as error:
            raise AnnotationError(
                f"{subject} cannot be read. Restore it, or clear the corrections."
            ) from error


def save_mask(slide: Slide, mask: ArrayLike, downsample: float) -> None:
    """Use `mask` in place of the detected tissue. It covers the slide from its origin."""
    painted = np.asarray(mask) != 0
    if (
        painted.ndim != 2
        or not np.abs(np.multiply(painted.shape[::-1], downsample) - slide.size).max()
        <= 2 * downsample
    ):
        raise AnnotationError(f"The painted mask does not have the extent of {slide.name}.")
    with _lock:
        _store(slide, replace(load_corrections(slide), mask=painted, downsample=float(downsample)))


def save_region(slide: Slide, polygons: Sequence[ArrayLike]) -> None:
    """Restrict the collage to (n, 2) polygons of level-0 x, y. An empty list lifts that."""
    region = as_region(polygons)
    with _lock:
        _store(slide, replace(load_corrections(slide), region=region))


def clear_corrections(slide: Slide) -> None:
    """Forget the slide's painted mask and drawn region."""
    with _lock:
        if slide.former_identity:
            _store(slide, Corrections())  # Or those from before would come back.
        else:
            _path(slide.identity).unlink(missing_ok=True)


def corrections_digest(slide: Slide) -> str:
    """The `Tissue.digest` that a survey would give, without reading the slide."""
    return load_corrections(slide).digest


def as_region(polygons: Sequence[ArrayLike]) -> tuple[Polygon, ...]:
    region = tuple(np.array(polygon, np.float64) for polygon in polygons)
    for polygon in region:
        if polygon.shape[1:] != (2,) or len(polygon) < 3 or not np.isfinite(polygon).all():
            raise AnnotationError("A region needs three or more corners, each an x and a y.")
    return region


def load_corrections(slide: Slide) -> Corrections:
    if own := _read(slide.identity, slide):
        return own
    former = slide.former_identity and _read(slide.former_identity, slide)
    return _from_stored_pixels(former, slide) if former else Corrections()


def _read(identity: str, slide: Slide) -> Corrections | None:
    path = _path(identity)
    subject = f"The record of the corrections to {slide.name}, {path},"
    try:
        return Corrections.from_bytes(path.read_bytes(), subject)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise AnnotationError(f"{subject} cannot be read: {error.strerror}.") from error


def _from_stored_pixels(former: Corrections, slide: Slide) -> Corrections:
    """Release 0.1.0 showed only a file's largest image, and neither turned nor stretched it."""
    linear, shift = slide.to_stored[:, :2], slide.to_stored[:, 2]
    region = as_region([np.linalg.solve(linear, (each - shift).T).T for each in former.region])
    if former.mask is None:
        return Corrections(region=region)
    step = former.downsample
    shape = tuple(math.ceil(side / step) for side in slide.size[::-1])
    centres = (np.indices(shape)[::-1].T + 0.5) * step
    x, y = np.floor((centres @ linear.T + shift) / step).astype(np.intp).T
    height, width = former.mask.shape
    mask = former.mask[y.clip(0, height - 1), x.clip(0, width - 1)]
    if len(slide.regions) > 1:  # The user never saw the others, so their tissue is as detected.
        rgb, coarse = slide.overview(2 * max(shape))
        detected = tissue_mask(rgb, slide.require_analysable() * coarse)
        painted = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        mask = np.where(painted, mask, resample(detected, coarse, shape, step))
    return Corrections(mask, step, region)


def _store(slide: Slide, corrections: Corrections) -> None:
    with writing(_path(slide.identity), overwrite=True) as partial:
        partial.write_bytes(corrections.to_bytes())


def _path(identity: str) -> Path:
    return data_folder("tissue") / f"{identity}.npz"
