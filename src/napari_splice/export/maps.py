"""A latent map as a picture or a table."""

import textwrap
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from napari_splice.errors import OutputError
from napari_splice.evaluation.latent_map import SLIDE, LatentMap
from napari_splice.export.tables import CASE_NUMBER, write_table
from napari_splice.palette import GREY
from napari_splice.slide import Box
from napari_splice.slide.outputs import refuse_output, write_png

_LONGEST_NAME = 40
# In pixels of a picture that is then halved, which smooths the dots.
_SIDE, _MARGIN, _LINE = 1200, 40, 44
# napari brings it. Pillow's own font lacks most accents, and Greek and Cyrillic.
_FONT = "vispy/util/fonts/data/OpenSans-Regular.ttf"


def check_map_output(path: Path, overwrite: bool) -> None:
    """Fail now for what `write_map` would fail for after the long work."""
    if path.suffix.lower() not in (".png", ".csv"):
        raise OutputError(f"{path} must end in .png for a picture, or .csv for a table.")
    refuse_output(path, overwrite)


def write_map(
    path: Path, found: LatentMap, column: str = SLIDE, *, overwrite: bool = False
) -> None:
    """A .png coloured by `column`, or a .csv with a row for each point."""
    check_map_output(path, overwrite)
    if path.suffix.lower() == ".png":
        write_png(path, _picture(found, column), overwrite)
        return
    labels = [name for name in found.columns if name != SLIDE]
    facts = [
        [source.case and source.case.id, *(source.case and source.case.value(n) for n in labels)]
        for source in found.sources
    ]
    rows = (
        [found.sources[owner].name, *box, *place, *facts[owner]]
        for owner, box, place in zip(found.owners, found.boxes, found.places.tolist(), strict=True)
    )
    write_table(
        path, [SLIDE, *Box._fields, "map_x", "map_y", CASE_NUMBER, *labels], rows, overwrite
    )


def _picture(found: LatentMap, column: str) -> Image.Image:
    font = ImageFont.truetype(str(distribution("vispy").locate_file(_FONT)), 28)
    groups = found.groups(column)
    names = [" ".join(group.name.split())[:_LONGEST_NAME] for group in groups]
    caption = textwrap.wrap(str(found.separation(column) or ""), 80)
    top, legend = _MARGIN + _LINE, _SIDE + 2 * _MARGIN
    width = legend + _LINE + round(max(map(font.getlength, names))) + _MARGIN
    height = top + max(_SIDE + _LINE * len(caption), _LINE * len(groups)) + _MARGIN
    draw = ImageDraw.Draw(picture := Image.new("RGB", (width, height), "white"))
    draw.text((_MARGIN, _MARGIN - 8), f"{len(found.places):,} patches, by {column}", "black", font)
    draw.rectangle((_MARGIN, top, _MARGIN + _SIDE, top + _SIDE), None, GREY, 2)
    draw.multiline_text((_MARGIN, top + _SIDE + 12), "\n".join(caption), "black", font, spacing=12)

    low, high = found.places.min(axis=0), found.places.max(axis=0)
    scaled = (found.places - (low + high) / 2) * 0.92 * _SIDE / ((high - low).max() or 1)
    places = scaled * (1, -1) + (_MARGIN + _SIDE / 2, top + _SIDE / 2)
    radius = float(np.clip(250 / len(places) ** 0.5, 3, 7))
    for row, (_, colour, points) in reversed(list(enumerate(groups))):  # The first lies on top.
        for place in places[points].tolist():
            draw.circle(place, radius, colour)
        middle = top + (row + 0.5) * _LINE
        draw.circle((legend + 12, middle), 12, colour)
        draw.text((legend + _LINE, middle), names[row], "black", font, "lm")
    return picture.reduce(2)
