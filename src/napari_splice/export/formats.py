"""Choosing an export's format by the name it is given."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from napari_splice.archive import Archive, Case
from napari_splice.embedding import Patch, Recipe
from napari_splice.errors import ArchiveError, OutputError
from napari_splice.export.geojson import write_geojson
from napari_splice.export.hdf5 import trident_path, write_patches, write_tiles
from napari_splice.export.listing import Listing
from napari_splice.export.pictures import write_patch_images, write_picture
from napari_splice.export.tables import CASE_NUMBER, PATCH_COLUMNS, patch_rows, write_table
from napari_splice.patching import Collage
from napari_splice.progress import Progress, silent
from napari_splice.slide import Slide, bare_name
from napari_splice.slide.outputs import refuse_output

_FORMATS = {
    ".geojson": "geojson",
    ".json": "geojson",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".csv": "csv",
    ".png": "picture",
    "": "folder",
}


def holds_features(path: Path) -> bool:
    """Whether the format of this name has room for vectors or barcodes."""
    return _format(path) in ("hdf5", "csv")


def check_collage_output(path: Path, slide: Slide, overwrite: bool) -> None:
    """Fail now for what `write_collage` would fail for after the long work."""
    kind = _format(path)
    # A folder may hold other slides' patches; its files are checked one by one.
    refuse_output(path, overwrite or (kind == "folder" and path.is_dir()), slide)


def write_collage(
    path: Path,
    slide: Slide,
    collage: Collage,
    patches: Sequence[Patch] = (),
    recipe: Recipe | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
) -> None:
    """Write .geojson, .h5, .csv or a .png picture; a name without suffix is a folder of patches.

    The collage's embedded `patches`, made by `recipe`, add features to HDF5 and barcodes to both
    HDF5 and CSV.
    """
    check_collage_output(path, slide, overwrite)
    listing = Listing.of_collage(slide, collage, patches, recipe)
    match _format(path):
        case "geojson":
            write_geojson(path, slide, collage, overwrite=overwrite)
        case "hdf5":
            write_patches(path, listing, overwrite)
        case "csv":
            columns = (*PATCH_COLUMNS, "barcode") if patches else PATCH_COLUMNS
            write_table(path, columns, patch_rows(listing), overwrite)
        case "picture":
            write_picture(path, slide, collage, overwrite, progress)
        case "folder":
            write_patch_images(path, slide, collage, overwrite, progress)


def write_for_trident(
    folder: Path, slide: Slide, collage: Collage, *, overwrite: bool = False
) -> None:
    """Write the collage's tiles into `folder`, which TRIDENT then takes as its `coords_dir`."""
    path = trident_path(folder, bare_name(slide.name))
    refuse_output(path, overwrite)
    write_tiles(path, Listing.of_collage(slide, collage, (), None), overwrite)


def write_archive(
    path: Path,
    archive: Archive,
    *,
    trident: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> None:
    """Write every case's stored patches: one .csv, or a folder with an HDF5 file for each.

    With `trident`, the folder gets what `write_for_trident` writes of each.
    """
    kind = "folder" if trident else _format(path)
    if kind not in ("csv", "folder"):
        raise OutputError(
            f"An archive cannot be written as {path.name}. Name a .csv file for its barcodes, or "
            "a folder for an HDF5 file of each slide."
        )
    cases, recipe, labels = archive.cases(), archive.recipe, archive.columns()
    if not cases:
        raise ArchiveError(f"{archive.path} holds no slides yet. Index some first.")

    def listings() -> Iterator[tuple[Case, Listing]]:
        for done, case in enumerate(cases):
            progress("Exporting", done, len(cases))
            listing = Listing.of_case(archive, case, recipe)
            if archive.recipe != recipe:
                raise ArchiveError(f"{archive.path} was re-embedded meanwhile. Export it again.")
            yield case, listing

    if kind == "csv":
        rows = (
            [*row, case.id, *map(case.value, labels)]
            for case, listing in listings()
            for row in patch_rows(listing)
        )
        write_table(path, [*PATCH_COLUMNS, "barcode", CASE_NUMBER, *labels], rows, overwrite)
        return
    paths = {
        case_id: trident_path(path, name) if trident else path / f"{name}.h5"
        for case_id, name in _file_names(cases).items()
    }
    for file in paths.values():
        refuse_output(file, overwrite)
    for case, listing in listings():
        (write_tiles if trident else write_patches)(paths[case.id], listing, overwrite)


def _file_names(cases: Sequence[Case]) -> dict[int, str]:
    """Slides that share a name get their case number, so that neither is taken for the other."""
    names = {case.id: bare_name(case.name) for case in cases}
    uses = Counter(name.casefold() for name in names.values())
    return {
        case_id: name if uses[name.casefold()] == 1 else f"{name} ({case_id})"
        for case_id, name in names.items()
    }


def _format(path: Path) -> str:
    kind = "folder" if path.is_dir() else _FORMATS.get(path.suffix.lower())
    if kind is None:
        raise OutputError(
            f"Cannot tell a format from the name {path.name}. End it in .geojson, .h5, .csv or "
            ".png, or name a folder, without a dot."
        )
    return kind
