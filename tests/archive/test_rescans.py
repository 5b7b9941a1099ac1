"""A slide that was saved, converted or scanned again, and corrections on another computer."""

import csv

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from typer.testing import CliRunner

from napari_splice.archive.look import Look
from napari_splice.cli import app
from napari_splice.demo.drawing import draw_section
from napari_splice.embedding import make_recipe
from napari_splice.files import HOME_VARIABLE
from napari_splice.patching import clear_corrections, save_region
from napari_splice.slide import open_slide
from tests.archive.slides import assert_sound, sql, write_image, write_table, write_two_stains
from tests.embedding.tiny import tiny_encoder

LEFT_FIELD = [[(0, 0), (1000, 0), (1000, 256), (0, 256)]]
RIGHT_FIELD = [[(2100, 0), (3000, 0), (3000, 256), (2100, 256)]]


@pytest.fixture(scope="module")
def section():
    return Image.fromarray(draw_section("glands", 3, (1024, 768)))


def stretched(image):
    """As the next section of the block lies on its slide."""
    noise = np.random.default_rng(0).normal(size=(2, 4, 5))
    shift = ndimage.zoom(noise, (1, image.height / 4, image.width / 5)) * 12
    places = np.indices(shift.shape[1:]) + shift
    bands = [
        ndimage.map_coordinates(band, places, order=1, mode="nearest") for band in image.split()
    ]
    return Image.fromarray(np.dstack(bands))


COPIES = {
    "rescaled": (lambda image: image.resize((700, 525)), True),
    "turned": (lambda image: image.rotate(37, 2, True, fillcolor=image.getpixel((0, 0))), True),
    "mirrored": (lambda image: image.transpose(Image.Transpose.TRANSPOSE), True),
    "recoloured": (
        lambda image: Image.merge("RGB", image.point(lambda v: v**2 / 255).split()[::-1]),
        True,
    ),
    "next section": (stretched, False),
    "other slide": (lambda image: Image.fromarray(draw_section("glands", 4, image.size)), False),
    "bare glass": (lambda image: Image.new("RGB", image.size, "white"), False),
}


def look_of(image, path):
    image.save(path, quality=80)
    with open_slide(path) as slide:
        return Look.of(slide)


@pytest.mark.parametrize("kind", COPIES)
def test_the_same_glass_is_told_from_other_slides(section, tmp_path, kind):
    change, same = COPIES[kind]
    original, copy = (
        look_of(section, tmp_path / "a.png"),
        look_of(change(section), tmp_path / "b.jpg"),
    )
    assert copy.matches([original.picture]) == [same]
    assert not same or copy.candidates(original.outline) == [0]


def resave(path):
    with Image.open(path) as image:
        pixels = np.array(image)
    pixels[0, 0] = 0
    Image.fromarray(pixels).save(path)


@pytest.mark.parametrize("has_look", [True, False])
def test_a_file_that_was_saved_again_succeeds_its_case(empty, tmp_path, has_look):
    path = write_two_stains(tmp_path / "a.png", seed=41)
    with open_slide(path) as slide:
        save_region(slide, LEFT_FIELD)
    empty.add([path, write_image(tmp_path / "b.png", "pink", 1)], mpp=0.5)
    empty.set_value(1, "diagnosis", "naevus")
    if not has_look:  # As in an archive from format 1.
        sql(empty.path, "DELETE FROM outlines")
        sql(empty.path, "DELETE FROM overviews")
    before = empty.cases()
    resave(path)
    assert [match.case.name for match in empty.search(open_slide(path, 0.5)).matches] == ["b.png"]
    report = empty.add(path, mpp=0.25)
    assert (report.added, empty.cases()) == ([path], before)
    assert report.problems == [
        "a.png is a new file of the slide of case 1, which keeps its labels and history."
    ]
    assert [patch.box.x for patch in empty.patches(before[0])] == [0]
    assert empty.add(path).added == []
    empty.label(write_table(tmp_path / "t.csv", "slide,patient", "a,7"))
    assert empty.cases()[0].patient == "7"
    assert_sound(empty.path)


def test_a_rescan_under_the_old_name_succeeds_it_too(empty, section, tmp_path):
    section.save(path := tmp_path / "a.png")
    empty.add(path, mpp=0.5)
    section.rotate(90, expand=True).resize((384, 512)).save(path)
    empty.add(path, mpp=1)
    assert [(case.id, case.mpp) for case in empty.cases()] == [(1, 1)]


def test_a_file_that_only_moved_keeps_its_case(empty, section, tmp_path):
    (tmp_path / "in").mkdir()
    section.save(path := tmp_path / "in" / "a.png")
    empty.add(path, mpp=0.5)
    path.rename(path.with_stem("old"))
    section.rotate(180).save(path)
    empty.add(path.parent, mpp=0.5)
    assert [case.name for case in empty.cases()] == ["old.png", "a.png"]


def test_a_rescan_is_no_match_for_its_slide_and_is_never_merged(archive, section, tmp_path):
    section.save(tmp_path / "a.png")
    section.rotate(90, expand=True).save(rescan := tmp_path / "b.jpg")
    table = write_table(tmp_path / "t.csv", "slide,diagnosis,patient", "a,x,1", "b,x,2")
    archive.add(tmp_path / "a.png", labels=table, mpp=0.5)

    def matches(query):
        return {match.case.name for match in archive.search(query, top=30).matches}

    with open_slide(rescan, 0.5) as slide:
        assert len(others := matches(slide)) == 24
    assert archive.add(rescan, labels=table, mpp=0.5).problems[-1] == (
        "b.jpg (case 26) looks like the same glass slide as a.png (case 25). Both are kept, and "
        "neither is a match for the other. They differ in patient (“2” and “1”): check both."
    )
    assert [matches(case) for case in archive.cases()[-2:]] == [others, others]


@pytest.fixture
def work_as(monkeypatch, tmp_path):
    return lambda user: monkeypatch.setenv(HOME_VARIABLE, str(tmp_path / user))


def state(archive):
    (case,) = archive.cases()
    return case.mpp, [patch.box.x for patch in archive.patches(case)]


def test_a_colleague_reembeds_with_the_same_mask_and_calibration(empty, work_as, tmp_path):
    with open_slide(path := write_two_stains(tmp_path / "a.png", seed=42)) as slide:
        slide.calibrate(0.5)
        save_region(slide, RIGHT_FIELD)
    empty.add(path)
    work_as("colleague")
    report = empty.reembed(tiny_encoder(tmp_path, seed=1))
    assert (report.added, report.problems, state(empty)) == ([path], [], (0.5, [2048]))


def test_only_a_new_correction_takes_the_place_of_a_colleagues(empty, work_as, tmp_path, encoder):
    path = write_two_stains(tmp_path / "a.png", seed=43)
    for user, region, mpp in (("anna", LEFT_FIELD, 0.51), ("ben", RIGHT_FIELD, 0.5)):
        work_as(user)
        make_recipe(encoder)  # Tells this user's data folder where the weights are.
        with open_slide(path) as slide:
            slide.calibrate(mpp)
            save_region(slide, region)
        assert empty.add(path).added == [path]
    work_as("anna")
    assert (empty.add(path).added, state(empty)) == ([], (0.5, [2048]))
    with open_slide(path) as slide:
        clear_corrections(slide)
        assert empty.add(path).added == []
        save_region(slide, LEFT_FIELD)
    assert (empty.add(path).added, state(empty)) == ([path], (0.5, [0]))


def test_a_colleague_exports_the_collage_that_the_archive_has(empty, work_as, tmp_path, encoder):
    with open_slide(path := write_two_stains(tmp_path / "a.png", seed=44), mpp=0.5) as slide:
        save_region(slide, RIGHT_FIELD)
    empty.add(path, mpp=0.5)
    work_as("colleague")
    make_recipe(encoder)
    out = tmp_path / "patches.csv"
    CliRunner().invoke(app, ["export", str(path), "--archive", str(empty.path), "--out", str(out)])
    with out.open(encoding="utf-8-sig") as table:
        assert [row["x"] for row in csv.DictReader(table)] == ["2048"]
