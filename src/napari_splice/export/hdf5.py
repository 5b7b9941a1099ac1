"""Coordinates and features as CLAM and TRIDENT read them."""

import io
from pathlib import Path

import numpy as np

from napari_splice.export.listing import Listing
from napari_splice.extras import require_extra
from napari_splice.files import writing

VERSION = 1


def require_hdf5() -> None:
    require_extra("h5py", "export", "Writing HDF5")


def write_hdf5(path: Path, listing: Listing, overwrite: bool) -> None:
    """Both tools read through OpenSlide, so `coords` ignore a slide's bounds."""
    require_hdf5()
    import h5py

    slide = listing.slide.encode(errors="replace").decode()
    name = Path(slide).stem
    magnification = max(1, round(10 / listing.mpp))
    boxes = np.array([entry.box for entry in listing.entries], np.int64)
    patches = [entry.embedded for entry in listing.entries if entry.embedded]
    # In memory, as HDF5 meets a full disk with errors of its own that only a programmer can read.
    with h5py.File(stream := io.BytesIO(), "w") as file:
        file.attrs["napari_splice_format"] = VERSION
        file.attrs["slide"] = slide  # With its suffix, which tells a compressed copy.
        # CLAM counts `patch_size` at `patch_level` and TRIDENT at `target_magnification`.
        # Only at the slide's own resolution do they agree.
        file.create_dataset("coords", data=boxes[:, :2]).attrs.update(
            name=name,
            patch_level=0,
            patch_size=listing.field_size,
            patch_size_level0=listing.field_size,
            level0_magnification=magnification,
            target_magnification=magnification,
            overlap=0,
            mpp=listing.mpp,
        )
        file["sizes"] = boxes[:, 2:]
        file["shares"] = [entry.share for entry in listing.entries]
        if patches:
            vectors = np.array([patch.vector for patch in patches], np.float32)
            features = file.create_dataset("features", data=vectors)
            features.attrs["name"] = name
            if listing.recipe:
                features.attrs.update(
                    encoder=listing.recipe.encoder, recipe=listing.recipe.to_json()
                )
            file["barcodes"] = np.array([patch.barcode for patch in patches])
    with writing(path, overwrite=overwrite) as partial:
        partial.write_bytes(stream.getvalue())
