"""Whatever a `.vaez` file holds, it opens and reads, or is refused with a sentence."""

import zlib
from contextlib import closing, suppress
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imagecodecs import zstd_encode

import napari_splice as ns
from napari_splice.errors import SlideError
from napari_splice.slide.file import LocalFile
from napari_splice.slide.readers import vaez
from napari_splice.slide.source import DamagedTile
from napari_splice.slide.vaez.container import Reader, mend_one_bit
from napari_splice.slide.vaez.decoding import Decoder
from napari_splice.slide.vaez.glass import decode_first_glass, decode_glass, encode_glass
from napari_splice.slide.vaez.header import TILE_START
from napari_splice.vae import catalogue, load_codec
from tests.compression.slides import rezipped

ANY_JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=6,
)
STARTS = st.just(b"") | st.builds(
    TILE_START.pack, st.integers(-3000, 3000), *[st.integers(0, 40)] * 5
)
FIELDS = (
    "version",
    "size",
    "mpp",
    "objective",
    "bounds",
    "source",
    "ratio",
    "model",
    "tunings",
    "damaged",
    "fidelity",
    "downsamples",
)


def look_at(path):
    with ns.open_slide(path) as slide:
        assert str(slide.lossy) and slide.identity.isalnum()
        assert slide.read(400, 600, 8, 8).shape == (8, 8, 3)
        assert slide.read(0, 0, 1600, 640, downsample=16).shape == (40, 100, 3)


def test_newer_cut_short_and_foreign_files_are_refused(compressed, tmp_path):
    newer = rezipped(compressed.path, tmp_path / "newer.vaez", lambda h: h.update(version=3))
    (tmp_path / "short.vaez").write_bytes(compressed.path.read_bytes()[:-200])
    with ZipFile(tmp_path / "other.vaez", "w") as packed:
        packed.writestr("zarr.json", "{}")
    weights = tmp_path / "weights.vaez"
    rezipped(compressed.path, weights, lambda h: h.update(model="ab"), **{"weights/c/0": b"none"})
    for path, words in (
        (newer, "newer napari-splice"),
        (tmp_path / "short.vaez", "damaged or incomplete"),
        (tmp_path / "other.vaez", "no compressed slide"),
        (weights, "damaged"),
    ):
        with pytest.raises(SlideError, match=f"{path.name}.*{words}"):
            look_at(path)


def fine_pixels(path):
    with ns.open_slide(path) as slide:
        return slide.read(400, 600, 8, 8).tolist()


def test_lost_weights_are_replaced_by_the_same_installed_ones(compressed, tmp_path):
    lost = rezipped(compressed.path, tmp_path / "lost.vaez", **{"weights/c/0": b"none"})
    assert fine_pixels(lost) == fine_pixels(compressed.path)


def test_a_flipped_bit_in_weights_that_nobody_has_is_mended(compressed, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "SHIPPED_WEIGHTS", tmp_path / "absent")
    data = bytearray(compressed.path.read_bytes())
    for name, place in (("one.vaez", 300_000), ("two.vaez", 400_000)):
        data[place] ^= 16
        (tmp_path / name).write_bytes(data)
    assert fine_pixels(tmp_path / "one.vaez") == fine_pixels(compressed.path)
    with pytest.raises(SlideError, match=r"model inside two\.vaez is damaged"):
        fine_pixels(tmp_path / "two.vaez")


@given(st.binary(min_size=1, max_size=300), st.integers(0))
def test_any_one_bit_is_mended(data, bit):
    spoilt = (int.from_bytes(data) ^ 1 << bit % (8 * len(data))).to_bytes(len(data))
    assert mend_one_bit(spoilt, zlib.crc32(data)) == mend_one_bit(data, zlib.crc32(data)) == data


@given(st.sampled_from(FIELDS), ANY_JSON)
def test_any_header(compressed, tmp_path_factory, field, value):
    path = tmp_path_factory.getbasetemp() / "header.vaez"
    with suppress(SlideError):
        look_at(rezipped(compressed.path, path, lambda header: header.update({field: value})))


@given(st.lists(st.tuples(st.integers(-4500, 400), st.integers(0, 255)), min_size=1, max_size=4))
def test_any_bytes_at_either_end(compressed, tmp_path_factory, changes):
    data, path = bytearray(compressed.path.read_bytes()), tmp_path_factory.getbasetemp() / "x.vaez"
    for place, value in changes:
        data[place] = value
    path.write_bytes(data)
    with suppress(SlideError):
        look_at(path)


@given(st.integers(1, 70), st.integers(1, 70), st.integers(0, 2**32), st.integers(0, 6))
def test_glass_keeps_every_speck(height, width, seed, specks):
    random = np.random.default_rng(seed)
    tile = (240 + random.integers(-2, 3, (height, width, 3))).astype(np.uint8)
    assert len(encode_glass(tile)) == 3
    tile[random.integers(height, size=specks), random.integers(width, size=specks)] = (90, 40, 140)
    if coded := encode_glass(tile):
        errors = decode_glass(coded, width, height) - tile.astype(int)
        assert np.abs(errors).max() <= 28 and errors.std() < 5


@given(st.binary(max_size=40))
def test_any_glass_decodes_or_is_damaged(coded):
    for start in (b"", b"abc\x28\xb5\x2f\xfd"):
        with suppress(DamagedTile):
            assert decode_glass(start + coded, 5, 4).shape == (4, 5, 3)
        with suppress(DamagedTile):
            assert decode_first_glass(start + coded, 5, 4).shape == (4, 5, 3)
    with suppress(DamagedTile):
        assert decode_glass(b"abc" + zstd_encode(coded * 193), 5, 4).shape == (4, 5, 3)


@settings(max_examples=12)
@given(st.sampled_from([b"\0", b"\1"]), STARTS, st.binary(max_size=60))
def test_any_tile_with_a_true_checksum_decodes_or_is_marked(compressed, kind, start, coded):
    with ns.open_slide(compressed.path) as slide, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Reader, "tile", lambda *_: (kind, start + coded))
        patch.setattr(Decoder, "load", lambda _: load_codec().pieces)
        assert slide.read(2090, 690, 8, 8).shape == (8, 8, 3)
        assert slide.damaged in ([], [(2048, 512, 52, 188)])


@pytest.mark.parametrize(
    "change", [{"ratio": float("nan")}, {"source": "00" * 200}, {"source": ""}]
)
def test_impossible_facts_are_refused(compressed, tmp_path, change):
    with pytest.raises(SlideError, match="damaged"):
        ns.open_slide(rezipped(compressed.path, tmp_path / "x.vaez", lambda h: h.update(change)))


def test_opening_reads_the_end_and_a_tile_needs_no_neighbour(compressed, monkeypatch):
    """On a server, each further place would cost a request."""
    spans, read = [], LocalFile._read
    monkeypatch.setattr(LocalFile, "_read", lambda *a: spans.append(a[1:]) or read(*a))
    with closing(LocalFile(compressed.path)) as file:
        source = vaez.read(file)
        assert [start for start, _ in spans if start < file.size - 10_000] == [0]
        source.warm_up()
        source.levels[0].tile(0, 0, 1)
        spans.clear()
        source.levels[0].tile(1, 0, 1)
    assert len(spans) == 1
