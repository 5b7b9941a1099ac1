"""The file names that mark a slide in a folder. A readable one is opened by its content alone."""

from pathlib import Path

from napari_splice.location import Location

SLIDE_SUFFIXES = (
    *(".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".svslide", ".vms", ".vmu", ".czi", ".avs", ".dcm"),
    *(".qptiff", ".tif", ".tiff", ".btf", ".tf2", ".tf8", ".png", ".jpg", ".jpeg", ".vaez"),
    *(".vsi", ".dzi", ".zarr"),
)
DEEP_ZOOM_TILES = "_files"
"""What follows the name of a Deep Zoom slide in that of its folder."""
ZARR_DOCUMENTS = ("zarr.json", ".zattrs")
UNREADABLE_FORMATS = {
    ".isyntax": "Philips iSyntax",
    ".i2syntax": "Philips iSyntax",
    ".kfb": "KFBIO",
    ".sdpc": "Sqray SDPC",
    ".tmap": "UNIC TMAP",
    ".mds": "Motic",
    ".mdsx": "Motic",
    ".iris": "Iris",
    ".ozx": "zipped OME-Zarr",
    ".n5": "N5",
    ".szi": "zipped Deep Zoom",
    ".zvi": "Zeiss ZVI",
    ".nd2": "Nikon ND2",
    ".lif": "Leica LIF",
    ".im3": "Akoya IM3",
    ".jp2": "JPEG 2000",
    ".j2k": "JPEG 2000",
    ".jxl": "JPEG XL",
    ".webp": "WebP",
    ".avif": "AVIF",
    ".heic": "HEIC",
    ".bmp": "BMP",
}


def why_unreadable(path: Location) -> str | None:
    """The reason, if a name says that this is a slide which cannot be opened as it is."""
    suffix = path.suffix.lower()
    if suffix in UNREADABLE_FORMATS:
        return (
            f"{path.name} is in the {UNREADABLE_FORMATS[suffix]} format, which cannot be read. "
            "Export it as OME-TIFF or SVS."
        )
    if Path(path.stem).suffix.lower() in (*SLIDE_SUFFIXES, *UNREADABLE_FORMATS):
        if suffix in (".zip", ".gz", ".7z", ".xz", ".bz2"):
            return f"{path.name} is packed. Unpack it first."
        if suffix in (".part", ".partial", ".crdownload"):
            return f"{path.name} has not been downloaded completely."
    return None


def bare_name(name: str) -> str:
    """A file name without its suffix, of which .ome is a part."""
    stem = name.rpartition(".")[0] or name
    return stem[:-4] if stem.lower().endswith(".ome") else stem
