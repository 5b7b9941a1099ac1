import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import napari_splice as ns
from napari_splice.compression import RATIOS, STANDARD_CODECS, at_same_bytes, middle_part, region
from napari_splice.errors import SettingError, SlideError
from napari_splice.progress import Cancelled
from napari_splice.slide import Box
from napari_splice.vae import load_codec
from tests.vae.images import tissue


@pytest.fixture(scope="module")
def skin(data):
    with ns.open_slide(data / "slides" / "cmu-1-small-region.svs") as slide:
        yield slide


@pytest.fixture(scope="module")
def ladder(skin):
    return {ratio: ns.reconstruct(skin, (704, 1920, 1024, 1024), ratio=ratio) for ratio in RATIOS}


def test_a_megapixel_fills_nine_tenths_of_its_bytes_and_no_more_than_all(ladder):
    for ratio, result in ladder.items():
        assert 0.9 <= result.size / (3 * 1024**2 / ratio) <= 1
    for figure in ("psnr", "ssim"):
        values = [getattr(result, figure) for result in ladder.values()]
        assert values == sorted(values, reverse=True)


def test_the_picture_is_what_the_bytes_decode_to(skin, ladder):
    result = ladder[128]
    assert np.array_equal(load_codec().decode(result.data), result.pixels)
    assert np.array_equal(result.original, skin.read(*result.box))


def test_there_is_no_colour_cast(ladder):
    for result in ladder.values():
        assert np.abs(result.pixels.mean((0, 1)) - result.original.mean((0, 1))).max() < 1


@pytest.mark.parametrize("ratio", [64, 512])
def test_glass_beside_tissue_stays_glass(skin, ratio):
    result = ns.reconstruct(skin, (500, 1100, 1024, 640), ratio=ratio)
    glass = np.s_[:400, :190]
    assert np.percentile(result.original[glass], 1) > 230
    assert np.abs(result.pixels[glass].mean((0, 1)) - result.original[glass].mean((0, 1))).max() < 3
    assert result.pixels[glass].std((0, 1)).max() < 3


@pytest.mark.parametrize("peer", STANDARD_CODECS)
def test_the_vae_beats_each_peer_at_the_same_bytes(data, peer):
    ours = ns.reconstruct(data / "slides" / "OS-1-detail.ome.tif", (0, 0, 512, 512))
    theirs = at_same_bytes(ours, peer)
    assert 0.88 * ours.size <= theirs.size <= ours.size
    assert 22 < theirs.psnr < ours.psnr
    assert theirs.ssim < ours.ssim


def test_a_peer_that_cannot_reach_the_bytes_shows_its_true_size():
    ours = ns.reconstruct(tissue(256, 256), ratio=512)
    assert at_same_bytes(ours, "jpeg").size > ours.size


def test_a_region_is_clipped_to_the_slide():
    result = ns.reconstruct(tissue(100, 120), (-10, 30, 90, 500), ratio=32)
    assert result.box == (0, 30, 80, 70)
    assert np.array_equal(result.original, tissue()[30:100, :80])


def test_of_a_large_slide_a_megapixel_of_tissue_is_taken(tmp_path, monkeypatch):
    monkeypatch.setattr(region, "_LARGEST_TAKEN_WHOLE", 1000**2)
    monkeypatch.setattr(region, "USUAL_SIDE", 128)
    rgb = np.full((1200, 1600, 3), 240, np.uint8)
    rgb[800:1100, 100:400] = (200, 120, 170)
    Image.fromarray(rgb).save(tmp_path / "slide.png")
    result = ns.reconstruct(tmp_path / "slide.png")
    assert result.original.shape == (128, 128, 3)
    assert (result.original == (200, 120, 170)).all()


@pytest.mark.parametrize(
    ("box", "ratio", "error", "message"),
    [
        ((600, 0, 64, 64), 64, SlideError, "lies off"),
        ((0, 0, -5, 64), 64, SlideError, "positive"),
        ((505, 0, 64, 64), 64, SlideError, "too few"),
        ((0, 0, 16, 16), 512, SettingError, "larger region"),
        (None, 0, SettingError, "ratio must be"),
        (None, float("nan"), SettingError, "ratio must be"),
    ],
)
def test_impossible_requests_are_refused(box, ratio, error, message):
    with pytest.raises(error, match=message):
        ns.reconstruct(tissue(), box, ratio=ratio)


def test_huge_and_mistyped_images_are_refused():
    with pytest.raises(SlideError, match="too many"):
        ns.reconstruct(np.broadcast_to(np.uint8(0), (9000, 9000, 3)))
    with pytest.raises(SlideError, match="uint8"):
        ns.reconstruct(tissue() / 255)


def test_it_can_be_cancelled():
    def cancel(stage, done, total):
        if stage == "Compressing":
            raise Cancelled

    with pytest.raises(Cancelled):
        ns.reconstruct(tissue(), progress=cancel)


@given(st.integers(1, 200_000), st.integers(1, 200_000))
def test_the_middle_part_is_about_a_megapixel_inside_the_box(width, height):
    box = Box(7, 9, width, height)
    part = middle_part(box)
    assert part.intersection(box) == part
    assert min(width * height, 0.5 * 1024**2) <= part.width * part.height <= 1024**2
