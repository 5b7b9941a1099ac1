"""Every tile: indexing it, finding it, refining a search, and mapping it."""

import shutil

import numpy as np
import pytest
from PIL import Image

from napari_splice.archive import Archive, Example, Query, index_slides
from napari_splice.errors import ArchiveError, NoTissueError, SettingError, SlideError
from napari_splice.progress import Cancelled
from napari_splice.slide import Box, open_slide
from tests.archive.slides import sql, tissue, write_image, write_table
from tests.archive.test_commands import as_json, run
from tests.archive.test_damage import flip

SPOT = Box(6400, 256, 256, 256)
CLICK = Box(128, 128, 1, 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, encoder):
    """Three long slides, of which `spot` has one brown tile."""
    folder = tmp_path_factory.mktemp("tiles")
    for name, stain in {"spot": "pink", "twin": "pink", "purple": "purple"}.items():
        pixels = tissue(stain, len(name) + ord(name[0]), (7168, 512))
        if name == "spot":
            pixels[SPOT.within(Box(0, 0, 7168, 512))] = tissue("brown", 1)
        Image.fromarray(pixels).save(folder / f"{name}.tif")
    rows = "slide,diagnosis,patient", "spot,a,P1", "twin,a,P1", "purple,b,P2"
    options = {"encoder": encoder, "colour": "as scanned", "mpp": 0.5}
    table = write_table(folder / "cases.csv", *rows)
    index_slides(folder, folder / "collages.splice", labels=table, **options)
    tiled = Archive.open(shutil.copy(folder / "collages.splice", folder / "lab.splice"))
    assert (tiled.indexes_tiles, tiled.lacking_tiles()) == (False, 0)
    assert len(tiled.reembed(tiles=True).tiled) == 3
    return folder


@pytest.fixture
def lab(folder, tmp_path):
    return Archive.open(shutil.copy(folder / "lab.splice", tmp_path))


@pytest.fixture
def brown(tmp_path):
    with open_slide(write_image(tmp_path / "brown.png", "brown", 2), mpp=0.5) as slide:
        yield slide


def names(result):
    return [match.case.name.removesuffix(".tif") for match in result.matches]


def refuse_work(stage, done, total):
    raise Cancelled(stage)


def test_one_odd_tile_is_found_and_pictured(lab, brown):
    result = lab.search(brown, region=CLICK)
    best = result.matches[0]
    assert (names(result)[0], best.pairs[0].match_box, result.scale_um) == ("spot", SPOT, 128)
    assert not any("collage" in note for note in result.notes)
    assert (best.overview.box, best.overview.picture.shape) == (Box(0, 0, 7168, 512), (37, 512, 3))
    for picture in (best.pairs[0].stored_picture, lab.picture(best.case, SPOT, 64)):
        assert picture.mean(axis=(0, 1)) == pytest.approx((150, 100, 50), abs=25)


def test_tissue_outside_the_collage_is_found(lab, folder, tmp_path):
    (case,) = lab.cases_named(["twin"])
    left = min({*range(0, 7168, 1024)} - {patch.box.x for patch in lab.patches(case)})
    place = Box(left + 256, 0, 256, 256)
    Image.fromarray(lab.picture(case, place)).save(tmp_path / "cut.png")
    with open_slide(tmp_path / "cut.png", mpp=0.5) as slide:
        best = lab.search(slide, region=CLICK).matches[0]
        before = Archive.open(folder / "collages.splice").search(slide, region=CLICK)
    assert (best.case, best.pairs[0].match_box) == (case, place)
    assert before.matches[0].pairs[0].match_box != place
    assert "Only the collage patches of each case" in before.notes[-1]


def test_a_photograph_is_searched_for_in_the_tiles_of_whole_slides(lab, folder, brown):
    assert lab.search(brown).matches[0].pairs[0].match_box == SPOT
    assert Archive.open(folder / "collages.splice").search(brown).scale_um is None


def test_filters_and_patients_hold(lab, folder, brown):
    assert names(lab.search(brown, region=CLICK, where={"diagnosis": "b"})) == ["purple"]
    assert names(lab.search(brown, region=CLICK, patient="p1")) == ["purple"]
    assert names(lab.search(folder / "spot.tif", region=SPOT)) == ["purple"]
    assert names(lab.search(brown, region=CLICK, one_a_patient=True)) == ["spot", "purple"]
    lab.remove([lab.cases_named(["spot"])[0].id])
    assert sorted(names(lab.search(brown, region=CLICK))) == ["purple", "twin"]
    assert sql(lab.path, "SELECT count(*) FROM tile_codes") == [(8,)]


@pytest.mark.parametrize(("side", "scale"), [(100, 128), (500, 256), (1100, 512), (3000, 1024)])
@pytest.mark.parametrize("name", ["lab", "collages"])
def test_a_region_is_compared_at_its_own_size(folder, tmp_path, name, side, scale):
    path = write_image(tmp_path / "new.tif", "purple", 9, (3072, 1024))
    with open_slide(path, mpp=0.5) as slide:
        result = Archive.open(folder / f"{name}.splice").search(slide, region=Box(0, 0, side, side))
    assert (result.scale_um, names(result)[0]) == (scale, "purple")
    widest = 2 * scale if name == "lab" else min(2 * scale, 1024)
    assert result.matches[0].pairs[0].match_box.width == widest


@pytest.mark.parametrize("whole", [False, True])
def test_examples_steer_the_matches_and_withhold_the_vote(folder, tmp_path, whole):
    pixels = np.hstack([tissue("pink", 5, (3072, 256)), tissue("purple", 5, (512, 256))])
    Image.fromarray(pixels).save(tmp_path / "new.tif")
    lab, purple = Archive.open(folder / "lab.splice"), Example(Box(3200, 0, 256, 256))
    query = Query(None if whole else CLICK)
    with open_slide(tmp_path / "new.tif", mpp=0.5) as slide:
        first, *_, last = lab.search(slide, query).matches
        assert last.case.name == "purple.tif"
        liked = lab.search(slide, query, like=[purple, last.example])
        unliked = lab.search(slide, query, unlike=[first.example], progress=refuse_work)
    assert (names(liked)[0], liked.vote, liked.voters) == ("purple", None, [])
    assert "your examples" in liked.verdict
    assert first.case not in [match.case for match in unliked.matches]
    assert unliked.matches[0].distance > first.distance


def test_bad_examples_are_refused_in_words(lab, brown):
    with pytest.raises(ArchiveError, match="Case 9 is not in the archive"):
        lab.search(brown, like=[Example(SPOT, 9)])
    with pytest.raises(NoTissueError, match="example's box"):
        lab.search(brown, like=[Example(Box(0, 9000, 256, 256), 1)])
    with pytest.raises(SettingError, match="takes no examples"):
        Query(ranking="barcode", like=[Example(SPOT)])


def test_an_offline_case_is_shown_mapped_and_used_as_an_example(lab, brown):
    sql(lab.path, "UPDATE cases SET location = '/gone/' || name")
    with lab._database.writing() as connection:
        connection.execute(
            "UPDATE cases SET checksum = checksum(id, identity, name, location, mpp)"
        )
    result = lab.search(brown, region=CLICK)
    best = result.matches[0]
    with pytest.raises(SlideError, match="offline"):
        lab.picture(best.case, SPOT)
    (heat,) = lab.like_tissue(best.case, result, refuse_work)
    assert (heat.measured.all(), heat.similarity.shape, heat.cell) == (True, (2, 28), 256)
    assert np.argwhere(heat.similarity > 0.6).tolist() == [[1, 25]]
    assert names(lab.search(brown, region=CLICK, like=[best.example]))[0] == "spot"


def test_stored_and_embedded_heat_maps_agree(lab, folder, brown):
    maps = []
    for archive in (lab, Archive.open(folder / "collages.splice")):
        (case,) = archive.cases_named(["spot"])
        *_, heat = archive.like_tissue(case, archive.search(brown, region=CLICK))
        maps.append(heat.similarity)
    np.testing.assert_allclose(*maps, atol=0.06)


def test_collages_come_first_and_a_stopped_run_is_taken_up(lab, brown, tmp_path):
    paths = [write_image(tmp_path / "in" / f"{n}.png", "pink", n) for n in range(2)]

    def stop(stage, done, total):
        if stage.startswith("Indexing all the tissue"):
            raise Cancelled

    with pytest.raises(Cancelled):
        lab.add(paths, mpp=0.5, progress=stop)
    result = lab.search(brown, region=CLICK)
    assert (len(result.matches), lab.lacking_tiles()) == (5, 2)
    assert "patches of 2 of the 5 cases" in result.notes[-1]
    assert (lab.add(paths[0]).tiled, lab.add_tiles().tiled) == (paths[:1], paths[1:])
    lab.add(brown.path, mpp=0.5, tiles=False)
    assert (lab.indexes_tiles, sql(lab.path, "SELECT count(*) FROM tile_codes")) == (False, [(20,)])


@pytest.mark.parametrize("column", ["sizes", "checks", "centres", "codes"])
def test_damaged_codes_are_noticed_and_made_again(lab, brown, column):
    (case,) = lab.cases_named(["spot"])
    flip(lab, "tile_codes", column, f"level = 0 AND collage_id = {case.id}")
    result = lab.search(brown, region=CLICK)
    assert "spot" not in names(result)
    assert "is damaged" in result.notes[-1]
    assert lab.check().repaired == [case]
    assert lab.search(brown, region=CLICK).matches[0].pairs[0].match_box == SPOT


def test_the_command_takes_the_examples_that_it_prints(lab, brown):
    query = "search", brown.path, "--archive", lab.path, "--mpp", 0.5, "--region", "0,0,256,256"
    best = as_json(*query)["matches"][0]
    assert best["example"] == f"{best['case']}:6400,256,256,256"
    refined = as_json(*query, "--unlike", best["example"], "--like", "0,0,200,200", "--like", 1)
    assert best["case"] not in [match["case"] for match in refined["matches"]]
    assert "CASE:X,Y,W,H" in run(*query, "--like", "1,2", status=2).stderr
