"""`align`: where the section of one slide lies on another."""

from typing import Annotated

import typer

from napari_splice.cli.options import JsonOption, open_one_slide
from napari_splice.cli.terminal import note, print_json, progress_bar, say


def align(
    first: Annotated[str, typer.Argument(metavar="A", help="A slide or an image.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another section, in any stain.")],
    as_json: JsonOption = False,
) -> None:
    """Find the turn, mirror and shift that take A's level-0 x, y to B's."""
    from napari_splice import alignment

    with open_one_slide(first, None) as a, open_one_slide(second, None) as b, progress_bar() as bar:
        found = alignment.align(a, b, bar)
    if as_json:
        print_json(
            {
                "matrix": found.matrix.tolist(),
                "reliable": found.reliable,
                "mirrored": found.mirrored,
                "degrees": found.degrees,
                "scale": found.scale,
            }
        )
        return
    way = "clockwise" if found.degrees >= 0 else "anticlockwise"
    mirror = "mirrored left to right, then " if found.mirrored else ""
    say(
        f"{b.name} shows {a.name} {mirror}turned {abs(found.degrees):.1f}° {way}, "
        f"at {found.scale:.3g} times the size in pixels."
    )
    for axis, (across, down, shift) in zip("xy", found.matrix, strict=True):
        say(f"{axis}' = {across:.6f} x {down:+.6f} y {shift:+.1f}")
    if not found.reliable:
        note("This is only a guess: the two sections share too little to be sure.")
