"""Whether tissue types separate on the latent map. With a path, also draws the first map there."""

import sys
from pathlib import Path

from measure import AS_SCANNED, DATA, print_table

from napari_splice.archive import Archive, index_slides
from napari_splice.evaluation.latent_map import latent_map
from napari_splice.export.maps import write_map
from napari_splice.files import cache_folder


def rows(picture):
    for name, column in (("lung", "diagnosis"), ("breakhis", "behaviour")):
        path = cache_folder("benchmarks") / f"{name}-dino.splice"
        index_slides(DATA / name, path, labels=DATA / name / "cases.csv", mpp=0.5, **AS_SCANNED)
        for features in ("vae", "encoder"):
            found = latent_map(archive=Archive.open(path), features=features)
            if picture and (name, features) == ("lung", "vae"):
                write_map(picture, found, column, overwrite=True)
            shares = (f"{share:.0%}" for share in found.separation(column)[:3])
            yield name, f"{len(found.boxes):,}", features, *shares


if __name__ == "__main__":
    columns = ["Set", "Tiles", "Features", "Full vectors", "On the map", "Commonest"]
    print_table(columns, rows(Path(sys.argv[1]) if sys.argv[1:] else None))
