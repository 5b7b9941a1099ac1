"""Whether diagnoses survive compression, on slides assembled from lung tiles and on BreakHis.

It takes about 40 minutes of one core, once: copies are kept in the cache folder.
With --ship, the results go into the package, where the Reconstruction part finds them.
"""

import argparse
import shutil

from lung import tiles_by_diagnosis
from measure import AS_SCANNED, DATA, print_table
from PIL import Image

from napari_splice.archive import Archive, index_slides
from napari_splice.compression import RATIOS
from napari_splice.evaluation.survival import remember, validate
from napari_splice.evaluation.survival.support import SHIPPED_STUDIES
from napari_splice.evaluation.survival.validation import USUALLY_COMPARED
from napari_splice.files import cache_folder

FOLDER = cache_folder("benchmarks")
TILE = 224


def lung_archive():
    """Slides of 2 × 2 tiles of one diagnosis. No tile is in two slides."""
    folder, path = FOLDER / "lung-slides", FOLDER / "lung-slides.splice"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        lines = ["slide,diagnosis,finding,carcinoma"]
        for diagnosis, files in tiles_by_diagnosis().items():
            labels = "normal," if diagnosis == "normal" else f"tumour,{diagnosis}"
            for four in zip(*[iter(files)] * 4, strict=False):
                image = Image.new("RGB", (2 * TILE, 2 * TILE))
                for place, file in enumerate(four):
                    with Image.open(file) as tile:
                        image.paste(tile, (place % 2 * TILE, place // 2 * TILE))
                image.save(folder / f"{len(lines)}.png")
                lines.append(f"{len(lines)},{diagnosis},{labels}")
        (folder / "cases.csv").write_text("\n".join(lines), encoding="utf-8")
        index_slides(folder, path, labels=folder / "cases.csv", mpp=0.5, **AS_SCANNED)
    return Archive.open(path)


def breast_archive():
    path = FOLDER / "breakhis-dino.splice"
    index_slides(
        DATA / "breakhis", path, labels=DATA / "breakhis" / "cases.csv", mpp=0.5, **AS_SCANNED
    )
    return Archive.open(path)


# The breast fields are large, so they are tested at fewer qualities.
STUDIES = {
    "Lung, tumour against normal": (lung_archive, "finding", [*RATIOS[1:], None]),
    "Lung, adenocarcinoma against squamous": (lung_archive, "carcinoma", [*RATIOS[1:], None]),
    "Breast, benign against malignant": (breast_archive, "behaviour", [*RATIOS[:3], None]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ship", action="store_true")
    parser.add_argument("--alone", action="store_true", help="without JPEG 2000 and AVIF")
    arguments = parser.parse_args()
    if arguments.ship:
        shutil.rmtree(SHIPPED_STUDIES, ignore_errors=True)
    for name, (archive, column, ratios) in STUDIES.items():
        peers = () if arguments.alone else USUALLY_COMPARED
        result = validate(archive(), column, ratios=ratios, peers=peers)
        print(f"{name}. {result.notes[0]}\n")
        print_table(*result.table())
        if arguments.ship:
            remember(result, name, SHIPPED_STUDIES)
