"""Coordinates and features as CLAM and TRIDENT read them."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from napari_splice.export.listing import Listing
from napari_splice.files import writing
from napari_splice.slide import Box, bare_name

VERSION = 1
_TRIDENT_MAGNIFICATION = 20


def write_patches(path: Path, listing: Listing, overwrite: bool) -> None:
    """A row for each patch, with its features and barcode if it was embedded."""
    patches = [entry.embedded for entry in listing.entries if entry.embedded]
    with _creating(path, listing, overwrite) as file:
        # CLAM counts `patch_size` at `patch_level` and TRIDENT at `target_magnification`.
        # Only at the slide's own resolution do they agree.
        boxes = [entry.box for entry in listing.entries]
        own = max(1, round(10 / listing.mpp))
        _add_coords(file, listing, boxes, listing.field_size, own, own)
        file["coords"].attrs["patch_level"] = 0
        file["shares"] = [entry.share for entry in listing.entries]
        if patches:
            file["features"] = np.array([patch.vector for patch in patches], np.float32)
            file["features"].attrs["name"] = file["coords"].attrs["name"]
            if listing.recipe:
                file["features"].attrs.update(
                    encoder=listing.recipe.encoder, recipe=listing.recipe.to_json()
                )
            file["barcodes"] = np.array([patch.barcode for patch in patches])


def trident_path(folder: Path, name: str) -> Path:
    """Where TRIDENT looks for the slide of this bare name, if `folder` is its `coords_dir`."""
    return folder / "patches" / f"{name}_patches.h5"


def write_tiles(path: Path, listing: Listing, overwrite: bool) -> None:
    """A row for each tile with tissue, since TRIDENT would shrink a whole patch to 224 px."""
    rows = [(entry, tile) for entry in listing.entries for tile in entry.tiles]
    side = max(max(tile.width, tile.height) for _, tile in rows)
    # Asked for more than a slide's own magnification, TRIDENT reads too large a square.
    own = 10 / listing.mpp
    target = min(_TRIDENT_MAGNIFICATION, own)
    with _creating(path, listing, overwrite) as file:
        _add_coords(file, listing, [tile for _, tile in rows], side, own, target)
        file["patch"] = [entry.number for entry, _ in rows]
        file["shares"] = [entry.share / len(entry.tiles) for entry, _ in rows]


def _add_coords(
    file: Any, listing: Listing, boxes: list[Box], side: int, own: float, target: float
) -> None:
    """Both tools read through OpenSlide, so `coords` ignore a slide's bounds.

    `side` is in level-0 pixels; `own` and `target` are magnifications.
    """
    file["coords"], file["sizes"] = np.hsplit(np.array(boxes, np.int64), 2)
    file["coords"].attrs.update(
        name=bare_name(file.attrs["slide"]),
        patch_size=round(side * target / own),
        patch_size_level0=side,
        level0_magnification=own,
        target_magnification=target,
        overlap=0,
        mpp=listing.mpp,
    )


@contextmanager
def _creating(path: Path, listing: Listing, overwrite: bool) -> Iterator[Any]:
    import h5py

    # In memory, as HDF5 meets a full disk with errors of its own that only a programmer can read.
    with h5py.File(stream := io.BytesIO(), "w") as file:
        file.attrs["napari_splice_format"] = VERSION
        # With its suffix, which tells a compressed copy.
        file.attrs["slide"] = listing.slide.encode(errors="replace").decode()
        yield file
    with writing(path, overwrite=overwrite) as partial:
        partial.write_bytes(stream.getvalue())
