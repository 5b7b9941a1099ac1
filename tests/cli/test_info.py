import json
import subprocess
import sys

from typer.testing import CliRunner

from napari_splice.cli import app
from tests.slide.samples import picture, write_pyramid
from tests.slide.scanners import write_aperio


def info(*arguments):
    return CliRunner().invoke(app, ["info", *map(str, arguments)])


def test_json_with_an_override_that_is_announced_apart(tmp_path):
    result = info(write_aperio(tmp_path / "a.svs", picture()), "--json", "--mpp", 0.25)
    facts = json.loads(result.stdout)
    assert (facts["width"], facts["height"], facts["mpp"]) == (900, 700, 0.25)
    assert facts["levels"][1] == {"width": 225, "height": 175}
    assert "in place of the 0.499" in result.stderr


def test_uncalibrated_slide_with_markup_in_its_name(tmp_path):
    path = write_pyramid(tmp_path / "[bold]a.tif", picture())
    text = info(path).stdout
    assert "[bold]a.tif" in text
    assert "unknown (the file states no pixel size)" in text
    assert json.loads(info(path, "--json").stdout)["mpp"] is None


def test_bad_file_gets_one_line_and_a_slide_no_heavy_import(tmp_path):
    path = write_pyramid(tmp_path / "a.tif", picture())
    (tmp_path / "cut.tif").write_bytes(path.read_bytes()[:5000])
    script = """import sys
from napari_splice.cli import app
for path in sys.argv[1:]:
    status = app(["info", path], standalone_mode=False)
heavy = {"torch", "dask", "zarr", "napari", "pandas", "scipy", "cv2"} & set(sys.modules)
print(status, heavy)"""
    command = [sys.executable, "-X", "utf8", "-c", script, path, tmp_path / "cut.tif"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert result.stdout.splitlines()[-1] == "1 set()"
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: cut.tif is damaged or incomplete")
