"""A pathologist's commands from start to end, with the defaults, and without torch."""

import json
import subprocess
import sys

import numpy as np

import napari_splice as ns
from napari_splice.demo import write_slide

# As the installed command runs, in a process that no other test has imported into.
COMMAND = """
import sys
from napari_splice.cli import app
try:
    app()
finally:
    assert "torch" not in sys.modules, "torch was imported"
"""


def test_index_search_export_reconstruct_and_compress(tmp_path):
    def run(line):
        arguments = [sys.executable, "-c", COMMAND, *line.split(), "--json"]
        done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, input=b"", check=False)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return json.loads(done.stdout)

    rows = ["slide,diagnosis,patient"]
    for seed, pattern in enumerate(["glands", "lymphoid", "stroma"] * 3, 1):
        write_slide(tmp_path / "lämnä" / f"{seed}.tiff", pattern, seed, (768, 768))
        rows.append(f"{seed}.tiff,{pattern},P{seed}")
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    write_slide(tmp_path / "new.tiff", "lymphoid", 20, (1024, 768))

    run("index lämnä --archive lab.splice --labels cases.csv")
    matches = run("search new.tiff --archive lab.splice --report found.html")["matches"]
    assert [match["diagnosis"] for match in matches[:3]] == ["lymphoid"] * 3
    assert "lymphoid" in (tmp_path / "found.html").read_text("utf-8")
    run("export --archive lab.splice --out h5")
    assert len(list(tmp_path.glob("h5/*.h5"))) == 9

    kept = run("reconstruct new.tiff --ratio 64 --out kept.png")
    assert kept["ratio"] >= 64
    assert kept["psnr"] > 20
    run("compress new.tiff --ratio 64 --out new.vaez")
    with (
        ns.open_slide(tmp_path / "new.tiff") as slide,
        ns.open_slide(tmp_path / "new.vaez") as copy,
    ):
        original, decoded = (np.asarray(each.levels[0], float) for each in (slide, copy))
    assert 0 < np.abs(original - decoded).mean() < 12
