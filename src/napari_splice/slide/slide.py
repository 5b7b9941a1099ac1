"""An open slide."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Self

from napari_splice.errors import SlideError, UncalibratedError
from napari_splice.location import Place, Url, as_location
from napari_splice.progress import Progress, silent
from napari_splice.slide import calibration
from napari_splice.slide.box import Box
from napari_splice.slide.calibration import Archived, Calibration
from napari_splice.slide.fluorescence import looks_fluorescent
from napari_splice.slide.limits import refuse_huge_read
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.pyramid import Pyramid, read_scaled
from napari_splice.slide.readers import open_source
from napari_splice.slide.source import Source

if TYPE_CHECKING:
    import dask.array as da


def open_slide(
    path: Place,
    mpp: float | None = None,
    *,
    fallback_mpp: float | None = None,
    archived: Callable[[str], Archived | None] | None = None,
) -> "Slide":
    """Open a slide or an image, by its path or URL, without decoding any of it.

    Its µm/px is the first known of: `mpp`, the latest correction by the user or in an archive, the
    file's plausible value, an estimate from the objective power, the value that it was indexed
    with, `fallback_mpp`. `archived` looks a slide's identity up in an archive.
    """
    source = open_source(as_location(path))
    try:
        return Slide(source, mpp, fallback_mpp, archived(source.identity) if archived else None)
    except BaseException:
        source.close()
        raise


class Slide:
    """A slide as 8-bit sRGB. Thread-safe; to another process, pass its path.

    `size` is (width, height), and `stored_sizes` that of each level in the file. `bounds` is the
    scanned part. `path` is a folder for a DICOM slide that has one to itself. `brightfield` is
    what the file says of itself; `require_analysable` looks at the pixels too. `lossy` is None
    unless this is a compressed copy of another slide.

    `regions` are the file's scanned regions, laid side by side. The 2×3 matrix `to_stored` takes
    level-0 x and y to those of the file's own pixels (of its largest region), which differ if it
    was turned upright or `resampled`. A `.vaez` copy has its original's.
    """

    def __init__(
        self,
        source: Source,
        mpp: float | None,
        fallback_mpp: float | None,
        archived: Archived | None = None,
    ) -> None:
        self._source = source
        self._pyramid = Pyramid(source)
        self.path = source.path
        self.remote = isinstance(source.path, Url)
        self.name = source.path.name
        self.format = source.format
        self.size = self._pyramid.size
        self.stored_sizes = [level.grid[:2] for level in source.levels]
        self._extent = Box(0, 0, *self.size)
        self.bounds = (source.bounds and source.bounds.intersection(self._extent)) or self._extent
        self.regions = list(source.regions) or [self.bounds]
        self.to_stored = source.to_stored if source.to_original is None else source.to_original
        self.resampled = source.resampled
        self.fingerprint = source.fingerprint  # Like `identity`, but quick, and of this very file.
        self.brightfield = source.brightfield
        self.lossy = source.lossy
        self.has_label = source.label is not None
        self._in_file = calibration.from_file(source.spacing, source.objective)
        self._given_mpp, self._fallback_mpp = (
            None if value is None else calibration.check_mpp(value, self.name)
            for value in (mpp, fallback_mpp)
        )
        self._remembered_mpp = calibration.recall(self.fingerprint) if mpp is None else None
        self.calibration = self.calibration_under(archived)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Slide {self.name!r}, {self.size[0]} × {self.size[1]} px, mpp={self.mpp}>"

    def __deepcopy__(self, memo: object) -> Self:
        return self  # napari copies the metadata of a layer that is duplicated.

    def __reduce__(self) -> str:
        raise TypeError("An open slide cannot go to another process: pass its path instead.")

    def close(self) -> None:
        """Free the file and its cached pixels. Reads then fail with a SlideError."""
        self._pyramid.close()

    @property
    def identity(self) -> str:
        """A hash of the content that survives renaming and copying.

        A compressed copy has its original's. A large uncompressed TIFF, JPEG or PNG is read whole
        for it, once.
        """
        return self._source.identity

    @property
    def former_identity(self) -> str | None:
        """The identity that release 0.1.0 gave this slide, if it saw it in another frame."""
        return self._source.former_identity

    @property
    def file_bytes(self) -> int | None:
        """The size of all its files. A server does not tell that of a folder or a DICOM series."""
        source = self._source
        listed = {part.path: part.size for part in (source.file, *source.parts)}
        others = source.other_bytes()
        return None if others is None else sum(listed.values()) + others

    @property
    def mpp(self) -> float | None:
        """µm per level-0 pixel, or None if unknown."""
        return self.calibration.mpp

    def calibrate(self, mpp: float) -> None:
        """Use this µm/px, now and whenever the slide is opened again."""
        mpp = calibration.check_mpp(mpp, self.name)
        calibration.remember(self.fingerprint, mpp)
        self._given_mpp, self._remembered_mpp = None, mpp
        self.calibration = self.calibration_under(None)

    def calibration_under(self, archived: Archived | None) -> Calibration:
        """The calibration that this slide gets with what an archive knows of it, or with none."""
        return calibration.decide(
            self._in_file,
            self._given_mpp,
            self._remembered_mpp,
            archived or Archived(),
            self._fallback_mpp,
        )

    def with_calibration(self, other: Calibration) -> Self:
        """The same open file under another calibration. Closing either closes both."""
        view = object.__new__(type(self))
        vars(view).update(vars(self), calibration=other)
        return view

    def require_analysable(self) -> float:
        """The µm/px of a calibrated brightfield slide; any other is refused with the reason."""
        if not self.brightfield:
            raise SlideError(
                f"{self.name} is a fluorescence image: it can be viewed, but tissue detection "
                "and search work only on brightfield stains such as H&E and IHC."
            )
        if self._looks_fluorescent:
            raise SlideError(
                f"{self.name} is mostly black and looks like a fluorescence image: it can be "
                "viewed, but tissue detection and search work only on brightfield stains such as "
                "H&E and IHC. If it is one of those, crop away its black margins."
            )
        return self._require_mpp()

    @cached_property
    def _looks_fluorescent(self) -> bool:
        return looks_fluorescent(self.read, self.bounds)

    def _require_mpp(self) -> float:
        if self.mpp is None:
            raise UncalibratedError(
                f"{self.name} is uncalibrated ({self.calibration.source}): enter its µm/px. "
                "A 20× scan has about 0.5, a 40× scan 0.25."
            )
        return self.mpp

    @cached_property
    def levels(self) -> "list[da.Array]":
        """Lazy (height, width, 3) arrays; level k is exactly 2**k down, its size rounded down."""
        return self._dask_levels(*self.size)

    @cached_property
    def padded_levels(self) -> "list[da.Array]":
        """`levels`, with glass added right and below so that each is exactly half the last."""
        step = 2**self._pyramid.top
        return self._dask_levels(*(side + -side % step for side in self.size))

    def _dask_levels(self, width: int, height: int) -> "list[da.Array]":
        from napari_splice.slide.arrays import dask_levels

        sizes = [(width >> index, height >> index) for index in range(self._pyramid.top + 1)]
        return dask_levels(self._pyramid, sizes, self.name)

    def read(
        self,
        x: int,
        y: int,
        width: int,
        height: int,
        mpp: float | None = None,
        *,
        downsample: float | None = None,
    ) -> Pixels:
        """A level-0 box as a new uint8 (rows, columns, RGB) array. Outside the slide is glass.

        With `mpp` or `downsample`, pixel (i, j) starts exactly at (y, x) + (i, j) · downsample,
        and the array has round(height / downsample) rows, at least one; columns likewise.
        """
        if mpp is not None:
            if downsample is not None:
                raise ValueError("Give mpp or downsample, not both.")
            downsample = mpp / self._require_mpp()
        downsample = 1.0 if downsample is None else downsample
        if width <= 0 or height <= 0 or not 0 < downsample < math.inf:
            raise SlideError(f"A region of {self.name} needs a positive size and scale.")
        columns, rows = max(1, round(width / downsample)), max(1, round(height / downsample))
        refuse_huge_read(self.name, columns, rows)
        return read_scaled(self._pyramid, (x, y), (columns, rows), downsample)

    def prefetch(self, boxes: Iterable[Box], downsample: float = 1.0) -> None:
        """Start to download what reading these level-0 boxes will need, and return at once."""
        self._pyramid.prefetch(boxes, downsample)

    def overview(self, max_side: int, progress: Progress = silent) -> tuple[Pixels, float]:
        """The whole slide, at most `max_side` pixels a side, and the level-0 pixels in each."""
        self.prepare(progress)
        downsample = max(1.0, max(self.size) / max_side)
        return self.read(*self._extent, downsample=downsample), downsample

    @property
    def prepared(self) -> bool:
        """Whether coarse reads are quick. They work regardless."""
        return self._pyramid.prepared

    def prepare(self, progress: Progress = silent) -> None:
        """Build the coarse levels that the file lacks. Cancelled work resumes where it stopped."""
        self._pyramid.prepare(progress)

    def warm_up(self) -> None:
        """Load now what the first read at full resolution would wait for."""
        self._source.warm_up()

    @property
    def damaged(self) -> list[Box]:
        """The unreadable tiles met so far, which are drawn as grey stripes."""
        return list(self._pyramid.damaged)

    def is_damaged(self, box: Box) -> bool:
        """Whether a box, which must have been read already, touches an unreadable tile."""
        return self._pyramid.is_damaged(box)

    def label(self) -> Pixels:
        """The photograph of the slide's label, which may show a patient's name."""
        if self._source.label is None:
            raise SlideError(f"{self.name} holds no picture of its label.")
        self._source.require_unchanged()
        try:
            return self._source.label()
        except SlideError:
            raise
        except Exception as error:  # Each decoder has errors of its own.
            raise SlideError(f"The label in {self.name} is damaged ({error}).") from error
