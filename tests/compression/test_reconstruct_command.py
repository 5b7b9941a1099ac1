import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from napari_splice.cli import app
from napari_splice.vae import psnr
from tests.vae.images import tissue


@pytest.fixture
def slide(tmp_path):
    Image.fromarray(tissue(200, 260)).save(tmp_path / "slide.png")
    return tmp_path / "slide.png"


def run(*arguments):
    return CliRunner().invoke(app, ["reconstruct", *map(str, arguments)])


def test_the_command_needs_none_of_the_libraries_that_are_slow_to_load(slide, tmp_path):
    script = (
        "import sys; sys.modules |= dict.fromkeys(['torch', 'numba', 'onnx', 'scipy', 'dask']);"
        "from napari_splice.cli import app; app()"
    )
    arguments = ["reconstruct", slide, "--out", tmp_path / "out.png", "--json"]
    said = subprocess.check_output([sys.executable, "-c", script, *arguments])
    assert json.loads(said)["psnr"] > 25


def test_the_figures_are_those_of_the_saved_picture(slide, tmp_path):
    out = tmp_path / "out.png"
    options = ("--region", "10,20,160,400", "--ratio", 40, "--compare", "jpeg2000", "--json")
    result = run(slide, "--out", out, *options)
    figures = json.loads(result.stdout)
    with Image.open(out) as saved:
        assert figures["psnr"] == pytest.approx(
            psnr(tissue()[20:200, 10:170].copy(), np.array(saved))
        )
    assert figures["ratio"] == 160 * 180 * 3 / figures["bytes"] >= 40
    assert figures["compared"]["jpeg2000"]["bytes"] <= figures["bytes"]
    assert "10,20,160,180" in result.stderr


def test_only_an_earlier_reconstruction_is_replaced_and_only_when_asked(slide, tmp_path):
    out, other = tmp_path / "out.png", tmp_path / "other.png"
    other.write_bytes(before := slide.read_bytes())
    assert "PSNR" in run(slide, "--out", out).stdout
    assert "exists already" in run(slide, "--out", out).stderr
    assert run(slide, "--out", out, "--overwrite").exit_code == 0
    for source, target in ((slide, slide), (slide, other), (out, out)):
        assert "slides are never replaced" in run(source, "--out", target, "--overwrite").stderr
    assert slide.read_bytes() == other.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.png", ("--region", "900,0,64,64"), "lies off slide.png"),
        ("out.png", ("--model", "absent"), "no model absent"),
        ("out.jpg", (), "must end in .png"),
    ],
)
def test_a_failure_is_one_sentence_and_writes_nothing(slide, tmp_path, name, options, message):
    result = run(slide, "--out", tmp_path / name, *options)
    assert result.exit_code == 1
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == [slide]
