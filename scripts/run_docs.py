"""Runs the `sh` and `python` blocks of the README and docs/, or of the pages that are named.

Each block gets a new folder of stand-in files, made from the synthetic demo.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import tifffile

import napari_splice as ns
from napari_splice.demo import PATTERNS, write_slide
from napari_splice.files import HOME_VARIABLE

ROOT = Path(__file__).parents[1]


def make_stand_ins(folder: Path) -> None:
    shutil.copy(write_slide(folder / "slide.svs", "glands", 0, (2048, 3072)), folder / "new.svs")
    rows = [["slide", "diagnosis", "patient", "site", "grade"]]
    for number in range(12):
        pattern = PATTERNS[number % 2]
        write_slide(folder / "slides" / f"{number}.tiff", pattern, number + 1, (512, 512))
        rows.append([f"{number}.tiff", pattern, f"{number:04}", "breast", f"G{number // 6}"])
    shutil.copytree(folder / "slides", folder / "scans")
    (folder / "cases.csv").write_text("\n".join(map(",".join, rows)))
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(folder / "cases.xlsx")
    square = [[0, 0], [2000, 0], [2000, 2000], [0, 2000], [0, 0]]
    (folder / "tumour.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [square]}))
    ns.Archive.create(folder / "lab.splice").add(folder / "slides", labels=folder / "cases.csv")
    tifffile.imwrite(folder / "glass.tif", np.full((600, 600, 3), 240, np.uint8))
    ns.compress(folder / "glass.tif", folder / "slide.vaez")


def run(language: str, code: str, stand_ins: Path) -> bool:
    folder = shutil.copytree(stand_ins, tempfile.mkdtemp(dir=stand_ins.parent), dirs_exist_ok=True)
    # What a block makes anew must not be there.
    for made in re.findall(r'(?:--out |create\("|--archive (?=\S+ --encoder))([\w.]+)', code):
        Path(folder, made).unlink(missing_ok=True)
    # `view` would wait for its window to be closed.
    code = re.sub(r"(?m)^napari-splice view.*", "", code)
    line = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        print(code, done.stderr[-2000:], sep="\n")
    return not done.returncode


if __name__ == "__main__":
    pages = list(map(Path, sys.argv[1:])) or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch:
        os.environ[HOME_VARIABLE] = str(Path(scratch, "home"))
        make_stand_ins(stand_ins := Path(scratch, "stand-ins"))
        failures = 0
        for page in pages:
            blocks = re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page.read_text("utf-8"))
            results = [run(language, code, stand_ins) for language, code in blocks]
            print(f"{page.name}: {sum(results)} of {len(results)} blocks run", flush=True)
            failures += results.count(False)
    sys.exit(failures)
