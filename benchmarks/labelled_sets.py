"""How often the vote is right on the labelled sets, and the paper's comparisons on lung tiles.

The first run embeds about 3,400 tiles. Archives and reports go to the cache folder.
"""

from pathlib import Path

import numpy as np
from lung import tiles_by_diagnosis
from measure import DATA, print_table
from PIL import Image

from napari_splice import evaluation
from napari_splice.archive import Archive, index_slides
from napari_splice.embedding import make_recipe
from napari_splice.files import cache_folder
from napari_splice.patching import CollageSettings

FOLDER = cache_folder("benchmarks")
TILE, ROWS, COLUMNS, TUMOUR_TILES, SLIDES_A_DIAGNOSIS = 224, 4, 6, 16, 15


def scores(name: str, column: str) -> list[list[str]]:
    path = FOLDER / f"{name}.splice"
    index_slides(DATA / name, path, labels=DATA / name / "cases.csv", mpp=0.5)
    archive, rows = Archive.open(path), []
    for ranking in ("barcode", "refined"):
        result = evaluation.evaluate(archive, column, ranking)
        *rules, baseline = evaluation.scores_table(result).rows
        rows.append(
            [
                name,
                column,
                ranking,
                *(rule[4] for rule in rules[:3]),
                rules[2][1],
                rules[2][5],
                baseline[4],
                f"{1 - result.scores[result.rule].no_vote:.0%}",
                f"{result.right_when_given:.0%}" if result.right_when_given else "",
            ]
        )
    evaluation.write_report(FOLDER / f"{name}-{column}.html", archive, result, overwrite=True)
    return rows


def assemble(folder: Path) -> None:
    """Slides of one carcinoma with a third of normal lung. No tile is in two slides."""
    tiles = tiles_by_diagnosis()
    random = np.random.default_rng(0)
    for files in tiles.values():
        random.shuffle(files)
    normal, lines = tiles.pop("normal"), ["slide,diagnosis"]
    folder.mkdir(parents=True, exist_ok=True)
    for diagnosis, tumour in tiles.items():
        for _ in range(SLIDES_A_DIAGNOSIS):
            image = Image.new("RGB", (COLUMNS * TILE, ROWS * TILE))
            for place, cell in enumerate(np.roll(range(ROWS * COLUMNS), random.integers(24))):
                with Image.open((tumour if place < TUMOUR_TILES else normal).pop()) as tile:
                    image.paste(tile, (cell // ROWS * TILE, cell % ROWS * TILE))
            image.save(folder / f"{len(lines)}.png", compress_level=1)
            lines.append(f"{len(lines)},{diagnosis}")
    (folder / "cases.csv").write_text("\n".join(lines), encoding="utf-8")


def comparisons() -> None:
    folder, path = FOLDER / "assembled", FOLDER / "assembled.splice"
    if not path.exists():
        assemble(folder)
        Archive.create(path, make_recipe(collage=CollageSettings(field_um=TILE * 0.5)))
    archive = Archive.open(path)
    archive.add(folder, labels=folder / "cases.csv", mpp=0.5)
    comparison = evaluation.compare(archive)
    print_table(*evaluation.comparison_table(comparison))
    print_table(*evaluation.costs_table(comparison))
    result = evaluation.evaluate(archive)
    evaluation.write_report(path.with_suffix(".html"), archive, result, comparison, overwrite=True)


if __name__ == "__main__":
    sets = ("breakhis", "behaviour"), ("breakhis", "diagnosis"), ("lung", "diagnosis")
    f1 = [f"{title} F1" for title in evaluation.RULES.values()]
    print_table(
        [
            "Set",
            "Label",
            "Ranking",
            *f1,
            "MV@5 accuracy",
            "No majority",
            "Commonest F1",
            "Votes given",
            "Right",
        ],
        [row for name, column in sets for row in scores(name, column)],
    )
    comparisons()
