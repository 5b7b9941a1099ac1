import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from napari_splice.demo import write_large_slide
from napari_splice.errors import SlideError, UncalibratedError
from napari_splice.slide import open_slide
from napari_splice.slide.arrays import PyramidStore
from napari_splice.slide.file import SlideFile
from napari_splice.slide.pyramid import CACHE
from tests.slide.samples import JPEG, error, picture, shrink, whole, write_pyramid

IMAGE = picture(1303, 1101)


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    with open_slide(write_pyramid(tmp_path_factory.mktemp("a") / "a.tif", IMAGE), 0.25) as slide:
        yield slide


@pytest.fixture(scope="module")
def large_path(tmp_path_factory):
    return write_large_slide(tmp_path_factory.mktemp("large") / "a.tif", textures=[picture()])


@pytest.fixture
def bytes_read(monkeypatch):
    counts, read = [], SlideFile.read

    def counting(self, offset, count):
        counts.append(count)
        return read(self, offset, count)

    monkeypatch.setattr(SlideFile, "read", counting)
    return counts


positions, sides = st.integers(-300, 1500), st.integers(1, 500)


@given(positions, positions, sides, sides)
def test_any_box_is_the_image_with_glass_around_it(slide, x, y, width, height):
    framed = np.pad(IMAGE, [(300, 900), (300, 900), (0, 0)], constant_values=255)
    expected = framed[y + 300 :, x + 300 :][:height, :width]
    assert np.array_equal(slide.read(x, y, width, height), expected)


@given(positions, positions, sides, sides, st.floats(0.5, 40) | st.sampled_from([2, 8, 1e4, 1e9]))
def test_any_box_at_any_scale_has_its_shape(slide, x, y, width, height, downsample):
    pixels = slide.read(x, y, width, height, downsample=downsample)
    assert pixels.shape == (
        max(1, round(height / downsample)),
        max(1, round(width / downsample)),
        3,
    )
    assert pixels.flags.writeable


@given(st.integers(0, 500), st.integers(0, 400), st.floats(0.8, 9))
def test_resampled_pixels_lie_where_they_should(slide, x, y, downsample):
    window = x, y, x + 60 * downsample, y + 50 * downsample
    expected = np.asarray(Image.fromarray(IMAGE).resize((60, 50), Image.Resampling.BICUBIC, window))
    pixels = slide.read(x, y, 70 * downsample, 60 * downsample, mpp=0.25 * downsample)
    assert error(pixels[:50, :60], expected) < 1 + downsample / 2


def test_pieces_of_a_large_resampled_read_leave_no_seam(slide):
    expected = Image.fromarray(IMAGE).resize(
        (1200, 1050), Image.Resampling.BICUBIC, (0, 0, 1230, 1076.25)
    )
    pixels = slide.read(0, 0, 1230, 1076, downsample=1.025)
    assert np.abs(pixels.astype(int) - expected).max() <= 2


@pytest.mark.parametrize("downsample", [1.7, 2, 7, 16, 33])
def test_glass_does_not_bleed_into_tissue_that_reaches_the_edge(tmp_path, downsample):
    Image.new("RGB", (701, 459), (120, 60, 130)).save(tmp_path / "a.png")
    with open_slide(tmp_path / "a.png") as slide:
        assert (whole(slide, downsample=downsample) == (120, 60, 130)).all()


@pytest.mark.parametrize("size", [(1, 1), (3000, 1), (2, 900)])
def test_tiny_and_thin_images(tmp_path, size):
    Image.new("RGB", size, (9, 8, 7)).save(tmp_path / "a.png")
    with open_slide(tmp_path / "a.png") as slide:
        assert (slide.overview(64)[0] == (9, 8, 7)).all()
        assert (np.asarray(slide.levels[-1]) == (9, 8, 7)).all()


@pytest.mark.parametrize("options", [{}, JPEG], ids=["lossless", "JPEG"])
@pytest.mark.parametrize("factors", [(1,), (1, 2, 4), (1, 4), (1, 3), (1, 16)], ids=str)
def test_every_2x_level_whatever_the_file_stores(tmp_path, factors, options):
    image = picture(1251, 531)
    with open_slide(write_pyramid(tmp_path / "a.tif", image, factors, **options)) as slide:
        assert len(slide.stored_sizes) == len(factors)
        assert len(slide.levels) == 3
        for index, level in enumerate(slide.levels):
            assert error(np.asarray(level), shrink(image, 2**index)) < 2.5


def test_level_that_is_4_002_down_is_read_as_stored(slide):
    assert np.array_equal(np.asarray(slide.levels[2]), tifffile.imread(slide.path, key=1))


def test_padded_levels_are_exact_multiples(slide):
    shapes = [level.shape for level in slide.padded_levels]
    assert shapes == [(1104, 1304, 3), (552, 652, 3), (276, 326, 3)]
    padded = np.asarray(slide.padded_levels[0])
    assert np.array_equal(padded[:1101, :1303], IMAGE)
    assert (padded[1101:] == 255).all()


bounds = st.none() | st.integers(-1400, 1400)
slices = st.builds(slice, bounds, bounds, st.sampled_from([None, None, 1, 3]))


@given(slices, slices, slices, st.sampled_from([slice(None), 1]))
def test_levels_index_like_arrays(slide, rows, columns, again, colour):
    index = rows, columns, colour
    assert np.array_equal(np.asarray(slide.levels[0][index][again]), IMAGE[index][again])


def test_levels_are_dask_arrays_in_full(slide):
    part = slide.levels[0][100:700, 500:1200]
    assert isinstance(part, da.Array)
    assert part.sum().compute() == IMAGE[100:700, 500:1200].sum()
    assert np.array_equal(part.compute(scheduler="synchronous"), IMAGE[100:700, 500:1200])
    part[:10] = 0
    assert np.asarray(part[:20]).any(axis=(1, 2)).tolist() == [False] * 10 + [True] * 10
    assert np.array_equal(np.asarray(slide.levels[0][100:110]), IMAGE[100:110])


def test_store_is_a_read_only_zarr_group(slide):
    group = zarr.open_group(PyramidStore(slide._pyramid, [slide.size]), mode="r")
    assert list(group.array_keys()) == ["0"]
    assert np.array_equal(group["0"][:], IMAGE)
    with pytest.raises(ValueError, match="read-only"):
        group["0"][:] = 0


def test_changing_a_result_does_not_change_the_cache(slide):
    slide.read(0, 0, 128, 128)[:] = 0
    np.asarray(slide.levels[0][:512, :512])[:] = 0
    assert np.array_equal(slide.read(0, 0, 128, 128), IMAGE[:128, :128])


def test_threads_get_their_own_pixels(tmp_path):
    corners = np.random.default_rng(0).integers(0, 700, (40, 2)).tolist()
    with (
        open_slide(write_pyramid(tmp_path / "a.tif", IMAGE)) as slide,
        ThreadPoolExecutor(8) as pool,
    ):
        reads = pool.map(lambda corner: slide.read(*corner, 400, 400), corners)
        for (x, y), pixels in zip(corners, reads, strict=True):
            assert np.array_equal(pixels, IMAGE[y : y + 400, x : x + 400])


def test_a_handle_does_not_go_to_another_process(slide):
    with pytest.raises(TypeError, match="pass its path"):
        pickle.dumps(slide)
    assert copy.deepcopy({"slide": slide})["slide"] is slide


def test_reading_by_mpp_needs_a_calibration(tmp_path):
    with open_slide(write_pyramid(tmp_path / "a.tif", picture())) as slide:
        with pytest.raises(UncalibratedError):
            slide.read(0, 0, 10, 10, mpp=1)
        with pytest.raises(SlideError, match="positive size"):
            slide.read(0, 0, 0, 10)


def test_opening_and_overview_of_a_large_slide_read_next_to_nothing(large_path, bytes_read):
    with open_slide(large_path) as slide:
        bytes_read.clear()
        assert slide.prepared
        assert len(slide.padded_levels) == 9
        assert bytes_read == []
        assert np.asarray(slide.padded_levels[-1]).shape == (313, 391, 3)
        assert len(bytes_read) == 35  # The tiles of the coarsest stored level.


def test_a_view_is_decoded_once(large_path, bytes_read):
    with open_slide(large_path) as slide:
        bytes_read.clear()
        for _ in range(2):
            np.asarray(slide.levels[0][40_960:41_984, 20_480:21_504])
        assert len(bytes_read) == 16


def test_an_untiled_image_is_decoded_once_for_all_its_levels(tmp_path, bytes_read):
    Image.fromarray(picture(2500, 2100)).save(tmp_path / "a.jpg")
    with open_slide(tmp_path / "a.jpg") as slide:
        bytes_read.clear()
        for level in slide.levels[::-1]:
            np.asarray(level)
        assert len(bytes_read) == 1


def test_absurd_reads_are_refused(large_path):
    with open_slide(large_path) as slide:
        level = slide.padded_levels[0]
        for read in (lambda: whole(slide), level.compute, lambda: np.asarray(level[:, 5:, :])):
            with pytest.raises(SlideError, match=r"a\.tif are too many"):
                read()


def test_memory_stays_bounded_and_closing_frees_it(large_path, monkeypatch):
    monkeypatch.setattr(CACHE, "capacity", 10_000_000)
    with open_slide(large_path) as first, open_slide(large_path) as second:
        for step in range(8):
            for slide in (first, second):
                np.asarray(slide.levels[0][:1024, step * 1024 : (step + 1) * 1024])
        assert 9_000_000 < CACHE.used <= 10_000_000
    assert CACHE.used == 0
    with pytest.raises(SlideError, match="closed"):
        first.read(0, 0, 1, 1)
    with pytest.raises(SlideError, match="closed"):
        np.asarray(first.levels[0][:1, :1])
