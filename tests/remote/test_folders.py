"""Deep Zoom and OME-Zarr, on disk."""

import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from napari_splice.errors import SlideError
from napari_splice.slide import Box, find_slides, neighbour, open_slide
from tests.remote.slides import write_deep_zoom, write_series, write_svs, write_zarr
from tests.slide.samples import error, picture, shrink, whole

IMAGE = picture(601, 403)


def identity(path):
    with open_slide(path) as slide:
        return slide.identity


@pytest.mark.parametrize(("side", "overlap"), [(254, 1), (128, 0), (100, 8)])
def test_deep_zoom_has_its_pixels_and_scale(tmp_path, side, overlap):
    with open_slide(write_deep_zoom(tmp_path / "a.dzi", IMAGE, side, overlap, mpp=0.25)) as slide:
        assert (slide.format, slide.mpp) == ("Deep Zoom", 0.25)
        assert np.array_equal(whole(slide), IMAGE)
        assert error(slide.read(0, 0, 600, 400, downsample=4), shrink(IMAGE, 4)) < 1
        assert slide.file_bytes > 100_000


def test_real_deep_zoom_folder_is_one_slide(data):
    for given_path in ("deep-zoom", "deep-zoom/HE_files", "deep-zoom/HE.dzi"):
        assert find_slides([data / given_path]) == [data / "deep-zoom/HE.dzi"]
    with open_slide(data / "deep-zoom") as slide:
        assert (slide.size, round(slide.mpp, 3)) == ((9332, 12613), 0.263)
        overview, _ = slide.overview(500)
        assert overview.std() > 10 and not slide.damaged


def test_missing_tile_is_glass_only_where_the_next_level_shows_glass(tmp_path):
    image = IMAGE.copy()
    image[:140, :140] = 244
    path = write_deep_zoom(tmp_path / "a.dzi", image, 128)
    for tile in ("0_0", "2_1"):
        (tmp_path / f"a_files/10/{tile}.png").unlink()
    (tmp_path / "a_files/10/3_2.png").write_bytes(b"\x89PNG")
    with open_slide(path) as slide:
        assert whole(slide)[:128, :128].min() == 255
        assert sorted(slide.damaged) == [Box(256, 128, 128, 128), Box(384, 256, 128, 128)]
    shutil.rmtree(tmp_path / "a_files")
    with pytest.raises(SlideError, match="a_files, must lie beside it"):
        open_slide(path)


@pytest.mark.parametrize(("write", "name"), [(write_deep_zoom, "a.dzi"), (write_zarr, "a.zarr")])
def test_identity_follows_the_pixels_and_a_folder_that_goes_is_no_damage(tmp_path, write, name):
    for folder, image in {"one": IMAGE, "other": IMAGE[::-1]}.items():
        (tmp_path / folder).mkdir()
        write(tmp_path / folder / name, image)
    shutil.copytree(tmp_path / "one", tmp_path / "copy")
    one, copy, other = (identity(tmp_path / folder / name) for folder in ("one", "copy", "other"))
    assert one == copy != other
    with open_slide(tmp_path / "one" / name) as slide:
        (tmp_path / "one").rename(tmp_path / "gone")
        with pytest.raises(SlideError, match="can no longer be read"):
            whole(slide)


@pytest.mark.parametrize(
    ("version", "axes", "options"),
    [("0.4", "tczyx", {}), ("0.5", "yxc", {}), ("0.5", "cyx", {"shards": (3, 256, 256)})],
)
def test_zarr_has_its_pixels_and_scale(tmp_path, version, axes, options):
    with open_slide(write_zarr(tmp_path / "a.ome.zarr", IMAGE, version, axes, **options)) as slide:
        assert (slide.name, slide.format, slide.mpp) == ("a.ome.zarr", "OME-Zarr", 0.5)
        assert np.array_equal(whole(slide), IMAGE)
        assert np.array_equal(slide.read(0, 0, 600, 400, downsample=4), shrink(IMAGE, 4))


def test_zarr_of_twelve_bits_and_of_dyes(tmp_path):
    with open_slide(write_zarr(tmp_path / "a.zarr", IMAGE * np.uint16(16), unit="parsec")) as slide:
        assert slide.brightfield and slide.mpp is None and error(whole(slide), IMAGE) < 1
    with open_slide(write_zarr(tmp_path / "b.zarr", IMAGE[..., :2].copy())) as slide:
        assert not slide.brightfield


def test_real_bioformats2raw(data):
    with (
        open_slide(data / "odd-files/bioformats2raw.ome.zarr") as slide,
        open_slide(data / "slides/cmu-1-small-region.svs") as original,
    ):
        assert slide.mpp == 0.5
        assert np.array_equal(whole(slide), original.read(900, 900, 512, 512))


def test_every_scanned_series_is_shown_and_no_label(tmp_path):
    second, label = picture(300, 300, seed=1), np.full((700, 700, 3), 7, np.uint8)
    images = {"label image": label, "scan 1": IMAGE, "scan 2": second}
    with open_slide(write_series(tmp_path / "a.zarr", images)) as slide:
        pixels = whole(slide)
    assert np.array_equal(pixels[:403, :601], IMAGE)
    assert (pixels != 255).any(axis=2).sum() == 601 * 403 + 300 * 300
    shutil.rmtree(tmp_path / "a.zarr/2")
    with pytest.raises(SlideError, match="series 2 is missing"):
        open_slide(tmp_path / "a.zarr")


def test_damaged_chunk_is_marked(tmp_path):
    write_zarr(tmp_path / "a.zarr", IMAGE)
    (tmp_path / "a.zarr/0/c/1/0/0").write_bytes(b"nonsense")
    with open_slide(tmp_path / "a.zarr") as slide:
        assert np.array_equal(whole(slide)[256:], IMAGE[256:])
        assert slide.damaged == [Box(0, 0, 256, 256)]


def test_zarr_loads_no_pickle_and_nothing_outside_its_folder(tmp_path):
    path = write_zarr(tmp_path / "a.zarr", IMAGE, "0.4")
    array = json.loads((path / "0/.zarray").read_text())
    (path / "0/.zarray").write_text(json.dumps(array | {"filters": [{"id": "pickle"}]}))
    with pytest.raises(SlideError, match="pickled"):
        open_slide(path)
    described = (path / ".zattrs").read_text()
    (path / ".zattrs").write_text(described.replace('"path": "0"', '"path": "../b.zarr/0"'))
    with pytest.raises(SlideError, match="outside its own folder"):
        open_slide(path)


def test_folders_that_are_slides_are_found_and_stepped_through(tmp_path):
    small = picture(200, 200)
    (tmp_path / "d_files/1").mkdir(parents=True)  # Cases in numbered folders, and no tiles.
    slides = [
        write_deep_zoom(tmp_path / "a.dzi", small, suffix="jpeg"),
        write_zarr(tmp_path / "b.ome.zarr", small),
        write_zarr(tmp_path / "c", small, "0.4"),
        write_svs(tmp_path / "d_files/1/e.svs", small),
    ]
    assert find_slides([tmp_path]) == slides
    assert neighbour(slides[0], 1) == slides[1]


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    folder, small = tmp_path_factory.mktemp("fuzz"), picture(150, 140)
    deep_zoom = write_deep_zoom(folder / "a.dzi", small)
    zarr = write_zarr(folder / "a.zarr", small, "0.4")
    return [(deep_zoom, deep_zoom), (zarr, zarr / ".zattrs"), (zarr, zarr / "0/.zarray")]


@settings(max_examples=90, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 2), st.integers(0, 99), st.sampled_from(["0", "-1", "7", "9" * 12, "x", ""]))
def test_any_changed_word_gives_pixels_or_a_sentence(described, which, place, word):
    slide_path, path = described[which]
    text = path.read_text()
    start, end = (words := [found.span() for found in re.finditer(r"\w+", text)])[
        place % len(words)
    ]
    path.write_text(text[:start] + word + text[end:])
    try:
        with open_slide(slide_path) as slide:
            assert slide.read(0, 0, 100, 100).shape == (100, 100, 3)
    except SlideError as refusal:
        assert slide_path.name in str(refusal)
    finally:
        path.write_text(text)
