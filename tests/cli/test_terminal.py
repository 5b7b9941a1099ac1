from typer.testing import CliRunner

from napari_splice.cli import app
from tests.archive.slides import write_image


def test_a_letter_that_the_output_lacks_is_spelt_out(tmp_path):
    slide = write_image(tmp_path / "Płaski.png", "pink", 0)
    result = CliRunner(charset="cp1252").invoke(app, ["info", str(slide)])
    assert result.exit_code == 0
    assert "P\\u0142aski.png" in result.stdout


def test_an_output_that_the_system_refuses_gets_one_sentence(tmp_path):
    slide = write_image(tmp_path / "a.png", "pink", 0)
    out = tmp_path / f"{'a' * 300}.csv"
    result = CliRunner().invoke(app, ["collage", str(slide), "--mpp", "0.5", "--out", str(out)])
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.startswith("Error: Cannot")
