"""Colours for the values of a column, the same in reports, maps and the window."""

# Okabe and Ito's, told apart with any colour vision, and five more.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a900"),
    *("#7a5fd0", "#882255", "#44aa99", "#8c6d31", "#ff2d55"),
)
GREY = "#8a9096"
