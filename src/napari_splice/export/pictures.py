"""The collage as one picture, or as an image of each patch."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from napari_splice.patching import Collage, pass_colour
from napari_splice.progress import Progress
from napari_splice.slide import Slide
from napari_splice.slide.outputs import refuse_output, write_png

MAX_PATCHES_PICTURED = 60
_WIDTH = 1200
_PATCHES_IN_ROW = 6
_CELL = _WIDTH // _PATCHES_IN_ROW
_MARGIN = 6
_CAPTION = 22
_FONT_SIZE = 15


def write_patch_images(
    folder: Path, slide: Slide, collage: Collage, overwrite: bool, progress: Progress
) -> None:
    """One PNG a patch, at the slide's own resolution, named for its number and position."""
    boxes, name = collage.boxes, Path(slide.name).stem + ("_lossy" if slide.lossy else "")
    paths = [
        folder / f"{name}_{number:03}_x{box.x}_y{box.y}.png" for number, box in enumerate(boxes, 1)
    ]
    for path in paths:
        refuse_output(path, overwrite, slide)
    for done, (path, box) in enumerate(zip(paths, boxes, strict=True)):
        progress("Saving patches", done, len(paths))
        write_png(path, Image.fromarray(slide.read(*box)), overwrite, slide)


def write_picture(
    path: Path, slide: Slide, collage: Collage, overwrite: bool, progress: Progress
) -> None:
    """The slide with its patches marked, above the patches in order of their share."""
    shown = np.argsort(-collage.shares, kind="stable")[:MAX_PATCHES_PICTURED].tolist()
    overview = _marked_overview(slide, collage, set(shown))
    rows = -(-len(shown) // _PATCHES_IN_ROW)
    top = overview.height + _MARGIN + _CAPTION
    picture = Image.new("RGB", (_WIDTH, top + rows * (_CELL + _CAPTION)), "white")
    picture.paste(overview, ((_WIDTH - overview.width) // 2, 0))

    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(_FONT_SIZE)
    boxes = collage.boxes
    which = f"The {len(shown)} largest of " if len(shown) < len(boxes) else ""
    heading = f"{which}{len(boxes)} patches, with the share of the tissue that each stands for"
    if slide.lossy:
        heading += f". {slide.lossy}."
    draw.text((_MARGIN, top - _CAPTION + 2), heading, "black", font)
    downsample = collage.lattice.size / (_CELL - 2 * _MARGIN)
    for done, index in enumerate(shown):
        progress("Drawing the collage", done, len(shown))
        row, column = divmod(done, _PATCHES_IN_ROW)
        x, y = column * _CELL + _MARGIN, top + row * (_CELL + _CAPTION) + _MARGIN
        patch = Image.fromarray(slide.read(*boxes[index], downsample=downsample))
        picture.paste(patch, (x, y))
        draw.rectangle(
            (x - 3, y - 3, x + patch.width + 2, y + patch.height + 2), None, pass_colour(index), 3
        )
        caption = f"Patch {index + 1}: {collage.shares[index]:.1%}"
        draw.text((x, y + patch.height + 5), caption, "black", font)
    write_png(path, picture, overwrite, slide)


def _marked_overview(slide: Slide, collage: Collage, numbered: set[int]) -> Image.Image:
    bounds = slide.bounds
    downsample = max(1, bounds.width / _WIDTH, bounds.height / (_WIDTH * 3 / 4))
    overview = Image.fromarray(slide.read(*bounds, downsample=downsample))
    draw, font = ImageDraw.Draw(overview), ImageFont.load_default(_FONT_SIZE)
    for index, box in enumerate(collage.boxes):
        left, right = ((x - bounds.x) / downsample for x in (box.x, box.right))
        top, bottom = ((y - bounds.y) / downsample for y in (box.y, box.bottom))
        draw.rectangle((left, top, right, bottom), None, pass_colour(index), 2)
        if index in numbered:
            inside = right - left > 3 * _FONT_SIZE
            corner = (left + 5, top + 3) if inside else (right + 3, top - 3)
            draw.text(corner, str(index + 1), "black", font, stroke_width=2, stroke_fill="white")
    return overview
