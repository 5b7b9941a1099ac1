"""Write the Pathology Atlas's slides as SVS files, for training and for the whole-slide figures.

    python benchmarks/atlas.py CLONES OUT

CLONES holds the git directory of each repository in `../shared/data/atlas.csv`, in a folder whose
name ends in the repository's. The slides go to OUT/training and OUT/figures.

`atlas_labels.csv` fills in what the atlas does not state. Its organs and stains are
model-labelled, from pictures of the slides. Its µm/px are estimates: a regression from DINO's
vectors, fitted on the calibrated slides (median error 8% with patients left out), and checked on
twelve slides against the size of lymphocytes and red cells.
"""

import csv
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

SHARED = Path(__file__).parents[2] / "shared"
_FINEST_MPP = 0.36


class AtlasSlide(NamedTuple):
    repository: str
    slide: str
    use: str
    mpp: float
    scanner: str
    stain: str
    organ: str

    def path(self, folder: Path) -> Path:
        return folder / self.use / f"{self.repository}_{self.slide}.svs"


def atlas_slides() -> list[AtlasSlide]:
    ours = _rows(Path(__file__).with_name("atlas_labels.csv"))
    slides = []
    for key, stated in _rows(SHARED / "data" / "atlas.csv").items():
        # A slide that names no scanner looks like the older one's.
        row = {"scanner": "Aperio", "organ": ""} | stated | ours.get(key, {})
        row["mpp"] = float(row["mpp"])
        slides.append(AtlasSlide(*(row[name] for name in AtlasSlide._fields)))
    return slides


def _rows(table: Path) -> dict[tuple[str, str], dict]:
    with table.open(encoding="utf-8") as file:
        return {
            (row["repository"], row["slide"]): {name: cell for name, cell in row.items() if cell}
            for row in csv.DictReader(file)
        }


def main(clones: Path, out: Path) -> None:
    for slide in atlas_slides():
        if (path := slide.path(out)).exists():
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        clone = next(d for d in clones.iterdir() if d.name.split("+")[-1] == slide.repository)
        partial = path.with_suffix(".part")
        command = [SHARED / "tools" / "atlas_slide.py", next(clone.rglob("HEAD")).parent]
        command += [slide.slide, partial, "--mpp", str(slide.mpp)]
        if slide.use == "training" or slide.mpp < _FINEST_MPP:
            command.append("--half")
        subprocess.run([sys.executable, *command], check=True)
        partial.rename(path)
        print(path.name, flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
