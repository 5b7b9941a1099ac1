import json

import h5py
import pytest
from typer.testing import CliRunner

from napari_splice.cli import app
from napari_splice.patching import clear_corrections, save_region
from napari_splice.slide import open_slide
from tests.archive.fixtures import collection, encoder  # noqa: F401
from tests.patching.slides import MPP, drawn, rectangle, saved, two_pieces


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("slide") / "two.png", two_pieces())


def patches(path, *options):
    return json.loads(run("collage", path, "--mpp", MPP, "--json", *options).stdout)["patches"]


def test_json_lists_the_patches_that_the_options_ask_for(path):
    first = patches(path, "--order", "rows", "--descriptor", "histogram")[0]
    assert (first["x"], first["y"], first["size"]) == (128, 128, 128)
    assert len(patches(path, "--percentile", 80)) < len(patches(path)) < 16
    assert len(patches(path, "--method", "mosaic")) == 9
    assert len(patches(path, "--method", "mosaic", "--fraction", 1)) == 16


def test_within_keeps_to_an_annotation_and_out_saves_the_same_patches(path, tmp_path):
    drawn_area = {"type": "Polygon", "coordinates": [rectangle(700, 200, 400, 400)]}
    (tmp_path / "a.geojson").write_text(json.dumps(drawn_area))
    listed = patches(path, "--within", tmp_path / "a.geojson", "--out", tmp_path / "a.h5")
    assert min(patch["x"] for patch in listed) == 768
    with h5py.File(tmp_path / "a.h5") as file:
        assert file["coords"][:].tolist() == [[patch["x"], patch["y"]] for patch in listed]


def test_a_region_drawn_earlier_in_the_window_is_announced(path):
    with open_slide(path) as slide:
        save_region(slide, [rectangle(700, 200, 400, 400)])
        result = run("collage", path, "--mpp", MPP)
        clear_corrections(slide)
    assert "region that was drawn" in result.stderr


def test_failures_are_one_sentence(path, tmp_path):
    blank = saved(tmp_path / "blank.png", drawn((300, 300)))
    for arguments, cause in [
        ([path], "Give it with --mpp."),
        ([blank, "--mpp", MPP], "No tissue"),
        ([path, "--mpp", MPP, "--percentile", 150], "from 1 to 100"),
        ([path, "--mpp", MPP, "--out", blank, "--overwrite"], "never replaced"),
    ]:
        result = run("collage", *arguments)
        assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        assert cause in result.stderr


def test_a_slide_exported_by_an_archives_recipe_equals_its_stored_case(collection, tmp_path):  # noqa: F811
    archive = ("--archive", collection / "lab.splice")
    run("export", collection / "pink3.png", *archive, "--out", tmp_path / "a.h5")
    whole = run("export", *archive, "--out", tmp_path / "all", "--json")
    assert json.loads(whole.stdout)["slides"] == 24
    with h5py.File(tmp_path / "a.h5") as fresh, h5py.File(tmp_path / "all/pink3.h5") as stored:
        for name in ("coords", "features", "barcodes"):
            assert (fresh[name][:] == stored[name][:]).all()


def test_export_refuses_options_that_it_would_have_to_ignore(path, tmp_path):
    for arguments in ([], [path, "--archive", "a.splice", "--percentile", 20]):
        assert run("export", *arguments, "--out", tmp_path / "a.csv").exit_code == 2
