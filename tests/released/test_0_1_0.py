"""What release 0.1.0 stored gives what it gave then, through the documented API and without torch.

Votes may change. Labels, matches, distances and pixels may not.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

import napari_splice as ns
from napari_splice.patching import survey
from napari_splice.vae import load_codec

RELEASED = Path(__file__).with_name("0.1.0")
EXPECTED = json.loads((RELEASED / "expected.json").read_text())


@pytest.fixture
def files(tmp_path):
    """A copy, because opening may migrate a file."""
    return shutil.copytree(RELEASED, tmp_path / "released")


@pytest.fixture
def archive(files):
    with ns.Archive.open(files / "lab.splice") as opened:
        yield opened


@pytest.fixture
def users_data(fresh_home):
    shutil.copytree(RELEASED / "data", fresh_home / "data")


def assert_pixels(pixels, name):
    """Floats round differently from one processor or library to the next."""
    with np.load(RELEASED / "pixels.npz") as stored:
        difference = np.abs(pixels.astype(int) - stored[name])
    assert difference.max() <= 1
    assert difference.mean() < 0.02


def distances(result):
    return {match.case.name: match.distance for match in result.matches}


def test_cases_keep_their_labels_calibration_and_patches(archive):
    assert [case.name for case in archive.cases()] == list(EXPECTED["cases"])
    for case in archive.cases():
        expected = EXPECTED["cases"][case.name]
        assert {column: case.value(column) for column in expected["labels"]} == expected["labels"]
        assert case.mpp == expected["mpp"]
        assert [list(patch.box) for patch in archive.patches(case)] == expected["boxes"]
    assert len(archive.cases({"site": "colon"})) == 4


@pytest.mark.parametrize("ranking", ["refined", "barcode"])
def test_every_case_finds_the_same_matches(archive, ranking):
    for case in archive.cases():
        expected = dict(EXPECTED["cases"][case.name][ranking])
        found = distances(archive.search(case, ranking=ranking))
        assert list(found) == list(expected)
        assert found == pytest.approx(expected, abs=1e-4)


def test_thumbnails_are_kept(archive):
    nearest = archive.search(archive.cases()[0]).matches[0]
    assert_pixels(nearest.pairs[0].match_thumbnail, "thumbnail")


@pytest.mark.parametrize(("name", "region"), [("query", None), ("region", (300, 200, 224, 224))])
def test_a_new_slide_is_embedded_as_the_archives_were(archive, files, name, region):
    result = archive.search(files / "query.tiff", region=region and ns.Box(*region))
    # Processors differ in their 8-bit arithmetic, which may swap close neighbours.
    assert distances(result) == pytest.approx(dict(EXPECTED[name]), abs=0.03)
    assert result.matches[0].case.diagnosis == "Adénome"


def test_the_recipe_is_the_archives(archive):
    recipe = ns.Recipe.from_json((RELEASED / "recipe.json").read_text())
    assert recipe == archive.recipe == ns.Recipe.from_json(recipe.to_json())
    assert (recipe.encoder, recipe.mpp, recipe.collage.descriptor) == ("dino-s16", 0.5, "histogram")


def test_calibration_mask_and_region_still_apply(files, users_data):
    with ns.open_slide(files / "corrected.tiff") as slide:
        assert slide.identity == EXPECTED["identity"]
        assert (slide.mpp, slide.calibration.origin) == (0.75, "remembered")
        found = survey(slide)
    assert np.asarray(found.lattice.boxes).tolist() == EXPECTED["corrected_fields"]
    assert found.tissue.digest == EXPECTED["corrections"]


def test_a_moved_slide_is_found_and_not_embedded_again(archive, files, users_data):
    assert len(archive.relink(files / "corrected.tiff").relinked) == 1
    report = archive.add(files / "corrected.tiff")
    assert (len(report.added), len(report.unchanged), len(archive)) == (0, 1, 10)


def test_a_compressed_slide_gives_the_same_pixels(files):
    with ns.open_slide(files / "corrected.vaez") as slide:
        assert (slide.size, slide.mpp) == ((1280, 768), 0.75)
        assert (slide.identity, slide.lossy.ratio) == (EXPECTED["identity"], 64)
        assert_pixels(slide.read(448, 448, 128, 128), "seam")
        assert_pixels(slide.read(0, 0, 640, 384, downsample=4), "low_power")


@pytest.mark.parametrize("kind", ["compact", "paper"])
def test_weights_decode_their_stream_to_the_same_pixels(files, kind):
    # The compressed slide holds the weights that the release shipped.
    with zarr.storage.ZipStore(files / "corrected.vaez") as store:
        weights = zarr.open_group(store, mode="r")["weights"][:]
    (files / "compact.safetensors").write_bytes(weights.tobytes())
    codec = load_codec(files / f"{kind}.safetensors")
    assert_pixels(codec.decode((files / f"{kind}.stream").read_bytes()), kind)
