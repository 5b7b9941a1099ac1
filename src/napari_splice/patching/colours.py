"""The colour of each pass, the same in the window and in exports."""

# Pink and purple come last: they are the tissue's own colours.
PASS_COLOURS = (
    "#1f8fff", "#ff9500", "#1fbf4b", "#ffe119", "#00d5d5", "#e6261f",
    "#9a6324", "#a8f02a", "#16309b", "#0b7a6b", "#8a8a8a", "#b03cff",
)  # fmt: skip


def pass_colour(position: int) -> str:
    return PASS_COLOURS[position % len(PASS_COLOURS)]
