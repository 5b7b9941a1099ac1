"""Without a ratio, a slide is held to a fidelity, tile by tile, and its glass is cheap."""

import shutil
from contextlib import suppress

import cv2
import numpy as np
import zarr
from hypothesis import given
from hypothesis import strategies as st

import napari_splice as ns
from napari_splice.compression import compress_slides, tuning
from napari_splice.slide.source import DamagedTile
from napari_splice.slide.vaez.container import read_header
from napari_splice.slide.vaez.wavelets import decode_wavelets, encode_wavelets
from napari_splice.vae import load_codec, psnr
from napari_splice.vae.budget import least_quality, reach_fidelity
from napari_splice.vae.codec.pieces import PieceCodec
from tests.compression.slides import GLASS, write_slide
from tests.compression.test_whole_slide import whole
from tests.released.test_0_1_0 import RELEASED, assert_pixels
from tests.vae.images import tissue


def grainy(rgb, grain):
    """Detail that the network can draw, at a price."""
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(0, grain, rgb.shape[:2]), None, 0.9)
    return (rgb + noise[..., None]).clip(0, 255).astype(np.uint8)


def test_each_slide_gets_the_rate_that_its_tissue_needs(tmp_path):
    soft, sharp = cv2.resize(tissue(100, 100), (256, 256)), grainy(tissue(256, 256), 40)
    results = {}
    for name, image in (("soft", soft), ("sharp", sharp)):
        source, out = write_slide(tmp_path / f"{name}.tif", image), tmp_path / f"{name}.vaez"
        results[name] = ns.compress(source, out, fidelity=33)
        assert psnr(image, whole(out)) >= 33
        assert ns.reconstruct(image, fidelity=33).psnr >= 33
        with ns.open_slide(out) as copy:
            assert copy.lossy.ratio == round(results[name].tissue_ratio)
    assert results["soft"].tissue_ratio > 2 * results["sharp"].tissue_ratio


def test_pale_tissue_is_quantised_more_finely():
    dark = tissue(200, 200)
    pale, glass = 150 + dark // 4, np.full_like(dark, 240)
    assert least_quality(30, [dark, glass]) + 40 < least_quality(30, [pale, glass])
    assert least_quality(30, []) == least_quality(30, [glass])


def test_a_difficult_tile_is_not_left_behind(tmp_path, monkeypatch):
    image = np.hstack([tissue(200, 512), grainy(tissue(200, 512), 40)])
    monkeypatch.setattr(tuning, "_for_fidelity", lambda *_: (tuning._corrected([], 600), True))
    out = ns.compress(write_slide(tmp_path / "a.tif", image), tmp_path / "a.vaez", fidelity=33).path
    assert psnr(image[:, 512:].copy(), whole(out)[:, 512:].copy()) >= 31


def test_detail_that_the_network_cannot_hold_is_kept_all_the_same(tmp_path):
    noise = np.random.default_rng(0).integers(60, 200, (70, 90, 3), np.uint8)
    assert ns.reconstruct(noise, fidelity=30).psnr < 25
    written = ns.compress(write_slide(tmp_path / "a.tif", noise), tmp_path / "a.vaez")
    assert 30 <= written.psnr == psnr(noise, whole(written.path)) < 33


@given(st.integers(0, 400), st.integers(0, 255))
def test_any_change_to_wavelets_decodes_or_is_damaged(place, value):
    coded = bytearray(encode_wavelets(tissue(40, 50), 35))
    coded[place % len(coded)] = value
    with suppress(DamagedTile):
        assert decode_wavelets(bytes(coded), 50, 40).shape == (40, 50, 3)


@given(st.floats(20, 40), st.floats(0, 0.04), st.floats(24, 36))
def test_the_search_ends_on_the_quality_that_it_measured_last(first, slope, fidelity):
    tried = []
    found = reach_fidelity(lambda q: tried.append(q) or first + slope * (q - 740), fidelity, 740)
    assert found == tried[-1] <= 1040 and len(tried) <= 4
    assert first + slope * (found - 740) >= fidelity or found == 1040 or slope < 0.0061


def test_dust_and_stray_cells_are_kept_without_the_network(tmp_path, monkeypatch):
    random, cell = np.random.default_rng(0), tissue(400, 400)[200:220, 200:220]
    image = np.full((512, 1536, 3), GLASS, np.uint8)
    image[random.integers(512, size=150), random.integers(1536, size=150)] = 150
    places = [np.s_[y : y + 20, x : x + 20] for y, x in ((30, 40), (300, 502), (480, 900))]
    for place in places:
        image[place] = cell
    image[100:300, 1100:1300] = tissue(200, 200)
    sizes, analyse = [], PieceCodec.analyse
    monkeypatch.setattr(PieceCodec, "analyse", lambda *a: sizes.append(a[1].shape) or analyse(*a))
    copy = whole(ns.compress(write_slide(tmp_path / "a.tif", image), tmp_path / "a.vaez").path)
    assert max(sizes[0]) <= 256 and len(sizes) == 2  # The tissue, and its low-power view.
    for place in places:
        assert psnr(cell.copy(), copy[place].copy()) > 33
    assert psnr(image[100:300, 1100:1300].copy(), copy[100:300, 1100:1300].copy()) > 30
    assert np.abs(copy[:, :1024] - image[:, :1024].astype(int)).max() < 25


def test_levels_for_browsing_are_stored_within_a_third_of_the_source(tmp_path):
    image = np.full((600, 2200, 3), GLASS, np.uint8)
    image[100:400, 100:400] = tissue(300, 300)
    source = write_slide(tmp_path / "a.tif", image)

    def levels(**options):
        out = ns.compress(source, tmp_path / "a.vaez", overwrite=True, **options).path
        for downsample in (2, 4, 8):
            assert psnr(*(whole(path, downsample=downsample) for path in (source, out))) > 35
        return read_header(out).downsamples

    assert levels() == [1, 4, 16]
    with source.open("ab") as file:
        file.write(bytes(3_000_000))
    (tmp_path / "a.vaez").unlink()
    assert (levels(smallest=True), levels()) == ([1, 4, 16], [1, 2, 4, 8])
    with zarr.storage.ZipStore(tmp_path / "a.vaez") as store:
        assert zarr.open_group(store, mode="r")["1/index"].shape == (1, 3, 2)


def test_what_the_first_release_made_still_counts(tmp_path):
    assert_pixels(load_codec().decode((RELEASED / "compact.stream").read_bytes()), "compact")
    shutil.copy(RELEASED / "corrected.vaez", tmp_path)
    report = compress_slides(RELEASED / "corrected.tiff", tmp_path, ratio=64, mpp=0.75)
    assert (len(report.unchanged), report.failed) == (1, [])
    (failure,) = compress_slides(RELEASED / "corrected.tiff", tmp_path, mpp=0.75).failed
    assert "exists already" in failure.reason


def test_every_scanned_region_is_compressed(data, tmp_path):
    source = data / "odd-files" / "two-regions.ome.tif"
    written = ns.compress(source, tmp_path / "a.vaez")
    assert psnr(whole(source), whole(written.path)) > 30
