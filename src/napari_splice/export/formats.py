"""Choosing an export's format by the name it is given."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from napari_splice.archive import Archive, Case
from napari_splice.embedding import Patch, Recipe
from napari_splice.errors import ArchiveError, OutputError
from napari_splice.export.geojson import write_geojson
from napari_splice.export.hdf5 import require_hdf5, write_hdf5
from napari_splice.export.listing import Listing
from napari_splice.export.pictures import write_patch_images, write_picture
from napari_splice.export.tables import CASE_NUMBER, PATCH_COLUMNS, patch_rows, write_table
from napari_splice.patching import Collage
from napari_splice.progress import Progress, silent
from napari_splice.slide import Slide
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
    if kind == "hdf5":
        require_hdf5()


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
            write_hdf5(path, listing, overwrite)
        case "csv":
            columns = (*PATCH_COLUMNS, "barcode") if patches else PATCH_COLUMNS
            write_table(path, columns, patch_rows(listing), overwrite)
        case "picture":
            write_picture(path, slide, collage, overwrite, progress)
        case "folder":
            write_patch_images(path, slide, collage, overwrite, progress)


def write_archive(
    path: Path, archive: Archive, *, overwrite: bool = False, progress: Progress = silent
) -> None:
    """Write every case's stored patches: one .csv, or a folder with an HDF5 file for each."""
    kind = _format(path)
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
    paths = _hdf5_paths(path, cases)
    for file in paths.values():
        refuse_output(file, overwrite)
    for case, listing in listings():
        write_hdf5(paths[case.id], listing, overwrite)


def _hdf5_paths(folder: Path, cases: Sequence[Case]) -> dict[int, Path]:
    """CLAM looks for a slide's name with .h5; slides that share a name get their case number."""
    stems = {case.id: Path(case.name).stem for case in cases}
    uses = Counter(stem.casefold() for stem in stems.values())
    return {
        case_id: folder / (f"{stem}.h5" if uses[stem.casefold()] == 1 else f"{stem} ({case_id}).h5")
        for case_id, stem in stems.items()
    }


def _format(path: Path) -> str:
    kind = "folder" if path.is_dir() else _FORMATS.get(path.suffix.lower())
    if kind is None:
        raise OutputError(
            f"Cannot tell a format from the name {path.name}. End it in .geojson, .h5, .csv or "
            ".png, or name a folder, without a dot."
        )
    return kind
