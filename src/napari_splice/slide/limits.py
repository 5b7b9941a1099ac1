"""Sizes past which a file or a request is refused. Each is well above what scanners produce."""

from napari_splice.errors import SlideError

SLIDE_SIDE = 1_000_000
SLIDE_PIXELS = 250_000_000_000
UNTILED_PIXELS = 600_000_000
"""The most that is decoded in one piece: a JPEG, a PNG, or one tile or strip of a TIFF."""
READ_PIXELS = 2**28
REGIONS = 2000


def refuse_absurd_size(name: str, width: int, height: int) -> None:
    if not (
        0 < width <= SLIDE_SIDE and 0 < height <= SLIDE_SIDE and width * height <= SLIDE_PIXELS
    ):
        raise SlideError(
            f"{name} claims to be {width:,} × {height:,} pixels, so its header is probably "
            f"damaged: the limits are {SLIDE_SIDE:,} pixels a side and "
            f"{SLIDE_PIXELS // 10**9} gigapixels."
        )


def refuse_huge_piece(name: str, width: int, height: int) -> None:
    if width * height > UNTILED_PIXELS:
        raise SlideError(
            f"{name} claims {width:,} × {height:,} pixels in one piece, and the limit is "
            f"{UNTILED_PIXELS // 10**6} megapixels. If that size is true, save it as a tiled TIFF."
        )


def refuse_many_regions(name: str, count: int) -> None:
    if count > REGIONS:
        raise SlideError(
            f"{name} holds {count:,} images, and the limit is {REGIONS:,}. "
            "Stitch them into one, or export them as several files."
        )


def refuse_huge_read(name: str, width: int, height: int) -> None:
    if width * height > READ_PIXELS:
        raise SlideError(
            f"{width:,} × {height:,} pixels of {name} are too many to read at once (the limit is "
            f"{READ_PIXELS // 10**6} megapixels). Choose a smaller region or a lower magnification."
        )
