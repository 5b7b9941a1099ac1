"""A latent map as a picture or a table."""

import io
import textwrap
import warnings
from pathlib import Path

from PIL import Image

from napari_splice.errors import OutputError
from napari_splice.evaluation.latent_map import SLIDE, LatentMap
from napari_splice.export.tables import CASE_NUMBER, write_table
from napari_splice.extras import require_extra
from napari_splice.slide import Box
from napari_splice.slide.outputs import refuse_output, write_png

_LONGEST_NAME = 40


def check_map_output(path: Path, overwrite: bool) -> None:
    """Fail now for what `write_map` would fail for after the long work."""
    if path.suffix.lower() not in (".png", ".csv"):
        raise OutputError(f"{path} must end in .png for a picture, or .csv for a table.")
    if path.suffix.lower() == ".png":
        require_extra("matplotlib", "map", "A picture of the map")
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
    from matplotlib.figure import Figure

    figure = Figure((8, 6), layout="constrained")
    axes, groups = figure.add_subplot(xticks=[], yticks=[]), found.groups(column)
    size = min(14, max(3, 20_000 / len(found.places)))
    x, y = found.places.T
    dots = [
        axes.scatter(x[points], y[points], size, colour, linewidths=0, zorder=len(groups) - rank)
        for rank, (_, colour, points) in enumerate(groups)
    ]
    legend = figure.legend(
        dots, ["-"] * len(dots), loc="outside right upper", frameon=False, markerscale=7 / size**0.5
    )
    # Set afterwards, since matplotlib would read a name's $ as a formula and _ as "leave out".
    for text, group in zip(legend.get_texts(), groups, strict=True):
        text.set(text=group.name[:_LONGEST_NAME], parse_math=False)
    axes.set_title(f"{len(found.places):,} patches, by {column}", parse_math=False)
    axes.set_xlabel(textwrap.fill(str(found.separation(column) or ""), 70), parse_math=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # They show as boxes.
        figure.savefig(file := io.BytesIO(), format="png", dpi=120)
    return Image.open(file).convert("RGB")
