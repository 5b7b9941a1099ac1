"""The file names that mark a slide in a folder. Opening one goes by its content alone."""

SLIDE_SUFFIXES = (
    *(".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".svslide", ".vms", ".vmu", ".czi", ".dcm"),
    *(".qptiff", ".tif", ".tiff", ".btf", ".tf2", ".tf8", ".png", ".jpg", ".jpeg", ".vaez"),
)


def bare_name(name: str) -> str:
    """A file name without its suffix, of which .ome is a part."""
    stem = name.rpartition(".")[0] or name
    return stem[:-4] if stem.lower().endswith(".ome") else stem
