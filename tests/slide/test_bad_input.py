import errno
import os
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from napari_splice.errors import SlideError
from napari_splice.slide import Box, open_slide
from tests.slide.samples import (
    JPEG,
    damage_tile,
    error,
    overwrite_tags,
    picture,
    shrink,
    whole,
    write_pyramid,
)
from tests.slide.scanners import write_ventana

IMAGE = picture(640, 512)


@pytest.fixture
def path(tmp_path):
    return write_pyramid(tmp_path / "a.tif", IMAGE, **JPEG)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (b"slide,diagnosis\n", "not a slide or an image"),
        (b"II*\0\x08\0\0\0", "damaged or incomplete"),
        (b"\xff\xd8\xff\xe0", "damaged or incomplete"),
        (b"\x89PNG\r\n\x1a\n", "damaged or incomplete"),
    ],
)
def test_bad_file_gets_its_name_and_the_cause(tmp_path, capfd, content, cause):
    if content is not None:
        (tmp_path / "a.svs").write_bytes(content)
    with pytest.raises(SlideError, match=rf"a\.svs .*{cause}"):
        open_slide(tmp_path / "a.svs")
    assert capfd.readouterr() == ("", "")


def test_folder_that_is_no_slide(tmp_path):
    with pytest.raises(SlideError, match="is a folder"):
        open_slide(tmp_path)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_truncated_image(tmp_path, name):
    path = tmp_path / name
    Image.fromarray(IMAGE).save(path)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(SlideError, match="cut short"):
        open_slide(path)


@pytest.mark.parametrize("options", [{"tile": (128, 128)}, {}, {"compression": "zlib"}], ids=str)
@pytest.mark.parametrize("side", [0, 90_000, 2**31])
def test_tiff_header_with_an_absurd_size(tmp_path, side, options):
    tifffile.imwrite(tmp_path / "a.tif", IMAGE, metadata=None, **options)
    overwrite_tags(tmp_path / "a.tif", ImageWidth=side, ImageLength=side)
    with pytest.raises(SlideError, match=r"a\.tif .*claims"):
        open_slide(tmp_path / "a.tif")


@pytest.mark.parametrize("side", [90_000, 2**30])
def test_png_header_with_an_absurd_size(tmp_path, side):
    Image.fromarray(IMAGE).save(tmp_path / "a.png")
    content = bytearray((tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">2I", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(SlideError, match="claims"):
        open_slide(tmp_path / "a.png")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, image = tmp_path_factory.mktemp("originals"), picture(200, 150)
    write_pyramid(folder / "tiled", image, **JPEG)
    tifffile.imwrite(folder / "raw", image, rowsperstrip=50)
    tifffile.imwrite(folder / "deep", image * np.uint16(257), compression="lzw", ome=True)
    for kind in ("PNG", "JPEG"):
        Image.fromarray(image).save(folder / kind, kind)
    with tifffile.TiffWriter(folder / "regions", ome=True) as tiff:
        for region in (image, picture(100, 75, 1)):
            tiff.write(region, tile=(64, 64), metadata={"PhysicalSizeX": 1, "PhysicalSizeY": 2})
    with tifffile.TiffWriter(folder / "pages") as tiff:
        for page in (image, image[::-1], image[::2, ::2]):
            tiff.write(page, extratags=[(274, "H", 1, 6, False)], metadata=None)
    return sorted(folder.iterdir())


@settings(max_examples=200)
@given(
    st.integers(0, 6),
    # An OME description is at the file's end.
    st.dictionaries(st.integers(4, 300) | st.integers(-900, -1), st.integers(0, 255), max_size=3),
)
def test_damaged_header_opens_or_is_refused_but_never_crashes(originals, kind, changes):
    content = bytearray(originals[kind].read_bytes())
    for position, value in changes.items():
        content[position] = value
    path = originals[kind].with_name("changed")
    path.write_bytes(content)
    try:
        with open_slide(path) as slide:
            assert slide.read(0, 0, 200, 150, downsample=2).shape == (75, 100, 3)
    except SlideError as refusal:
        assert "changed" in str(refusal)


@pytest.mark.parametrize("options", [JPEG, {}], ids=["JPEG", "zlib"])
def test_damaged_tile_is_marked_and_counted_once(tmp_path, options):
    path = write_pyramid(tmp_path / "a.tif", IMAGE, **options)
    damage_tile(path, 6)
    with open_slide(path) as slide:
        pixels = whole(slide)
        whole(slide, downsample=2)
        assert slide.damaged == [Box(128, 128, 128, 128)]
        assert slide.is_damaged(Box(250, 250, 50, 50))
        assert not slide.is_damaged(Box(256, 0, 300, 300))
    assert set(np.unique(pixels[128:256, 128:256])) == {200, 255}
    assert error(pixels[256:], IMAGE[256:]) < 2


def test_damaged_tile_of_a_reduction_is_redrawn_from_finer_ones(path):
    damage_tile(path, 0, page=1)
    with open_slide(path) as slide:
        assert error(whole(slide, downsample=4), shrink(IMAGE, 4)) < 4
        assert slide.damaged == []


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let an open file be moved")
@pytest.mark.parametrize("name", ["a.tif", "a.bif", "a.png"])
def test_slide_that_disappears_and_comes_back(path, name):
    write_ventana(path.with_name("a.bif"), IMAGE)
    Image.fromarray(IMAGE).save(path.with_name("a.png"))
    path = path.with_name(name)
    with open_slide(path) as slide:
        away = path.rename(path.with_name("away"))
        for read in (lambda: whole(slide), lambda: np.asarray(slide.levels[0])):
            with pytest.raises(SlideError, match=f"{name} can no longer be read"):
                read()
        away.rename(path)
        assert error(whole(slide), IMAGE) < 2
        assert slide.damaged == []


class StaleHandle:
    def seek(self, offset):
        raise OSError(errno.ESTALE, "Stale file handle")

    close = staticmethod(lambda: None)


def test_share_that_drops_is_no_damaged_tile_and_is_reconnected(path):
    with open_slide(path) as slide:
        slide._source.file._handle.close()
        slide._source.file._handle = StaleHandle()
        with pytest.raises(SlideError, match="Stale file handle"):
            whole(slide)
        assert error(whole(slide), IMAGE) < 2
        assert slide.damaged == []


def test_slide_overwritten_while_open_is_not_mixed_with_the_new_one(path):
    with open_slide(path) as slide:
        write_pyramid(path, picture(640, 512, seed=1), **JPEG)
        with pytest.raises(SlideError, match="has changed"):
            whole(slide)


@pytest.mark.parametrize("write", [write_pyramid, write_ventana])
def test_closing_while_others_read(tmp_path, write):
    slide = open_slide(write(tmp_path / "a.tif", picture(1303, 1101)))

    def browse():
        with pytest.raises(SlideError, match="closed"):
            while True:
                whole(slide)

    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(browse) for _ in range(4)]
        slide.read(0, 0, 10, 10)
        slide.close()
    assert [reader.exception() for reader in readers] == [None] * 4
    assert slide.damaged == []
