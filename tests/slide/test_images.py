"""Images as people save them give the pixels that they show elsewhere."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from napari_splice.errors import SlideError
from napari_splice.slide import open_slide
from tests.slide.samples import JPEG, error, picture, shrink, whole, write_pyramid
from tests.slide.scanners import write_ventana

RGB = picture(300, 200)
GREY = RGB[..., 0]
GREY_AS_RGB = np.dstack([GREY] * 3)
ALPHA = np.tile(np.repeat(np.uint8([255, 128, 0]), 100), (200, 1))
OPACITY = ALPHA[..., None] / 255
ON_GLASS = RGB * OPACITY + 255 * (1 - OPACITY)
PLANES = np.moveaxis(RGB, -1, 0)
PALETTE = np.random.default_rng(0).integers(0, 256, (3, 256)).astype(np.uint16)


def read(path):
    with open_slide(path) as slide:
        pixels = whole(slide)
        assert (pixels.dtype, slide.brightfield, slide.damaged) == (np.uint8, True, [])
        return pixels


TIFFS = {
    "one strip": (RGB, {}, RGB),
    "strips": (RGB, {"rowsperstrip": 7}, RGB),
    "LZW strips": (RGB, {"rowsperstrip": 7, "compression": "lzw", "predictor": True}, RGB),
    "PackBits": (RGB, {"rowsperstrip": 1, "compression": "packbits"}, RGB),
    "JPEG strips": (RGB, {"rowsperstrip": 16} | JPEG, RGB),
    "raw tiles": (RGB, {"tile": (64, 32)}, RGB),
    "JPEG 2000 tiles": (RGB, {"tile": (128, 128), "compression": "jpeg2000"}, RGB),
    "BigTIFF": (RGB, {"bigtiff": True}, RGB),
    "planes": (PLANES, {"photometric": "rgb", "planarconfig": "separate"}, RGB),
    "tiled planes": (PLANES, {"photometric": "rgb", "tile": (64, 64), "compression": "zstd"}, RGB),
    "OME channels": (PLANES, {"ome": True, "photometric": "minisblack"}, RGB),
    "focal planes": (
        np.stack([RGB * 0, RGB, RGB * 0]),
        {"ome": True, "metadata": {"axes": "ZYXS"}},
        RGB,
    ),
    "16 bits": (RGB * np.uint16(257), {}, RGB),
    "16 bits, big-endian": (RGB * np.uint16(256) + 99, {"byteorder": ">"}, RGB),
    "12 bits in 16": (RGB * np.uint16(16) + 8, {}, RGB),
    "float": (RGB / np.float32(255), {"photometric": "rgb"}, RGB),
    "grey": (GREY, {}, GREY_AS_RGB),
    "grey JPEG tiles": (GREY, {"tile": (64, 64), "compression": "jpeg"}, GREY_AS_RGB),
    "grey, white is 0": (255 - GREY, {"photometric": "miniswhite"}, GREY_AS_RGB),
    "1 bit": (GREY > 128, {"photometric": "minisblack"}, (GREY_AS_RGB > 128) * 255),
    "palette": (GREY, {"colormap": PALETTE * 257}, PALETTE.T[GREY]),
    "alpha": (np.dstack([RGB, ALPHA]), {}, ON_GLASS),
    "16-bit alpha": (np.dstack([RGB, ALPHA]) * np.uint16(257), {}, ON_GLASS),
    "premultiplied": (
        np.dstack([np.uint8(RGB * OPACITY + 0.5), ALPHA]),
        {"extrasamples": ["assocalpha"]},
        ON_GLASS,
    ),
    "CMYK": (np.dstack([255 - RGB, GREY * 0]), {"photometric": "separated"}, RGB),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_tiff(tmp_path, kind):
    samples, options, expected = TIFFS[kind]
    tifffile.imwrite(tmp_path / "a.tif", samples, **options)
    assert error(read(tmp_path / "a.tif"), expected) < (2 if "JPEG" in kind else 0.6)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "tiff_adobe_deflate", "jpeg"])
def test_tiff_from_libtiff(tmp_path, compression):
    Image.fromarray(RGB).save(tmp_path / "a.tif", compression=compression)
    assert error(read(tmp_path / "a.tif"), RGB) < (3 if compression == "jpeg" else 0.01)


def test_ome_pyramid_with_a_label_that_is_larger(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(picture(), metadata={"Name": "label image"})
        size = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}
        tiff.write(RGB, subifds=1, tile=(64, 64), metadata=size)
        tiff.write(shrink(RGB, 2), subfiletype=1, tile=(64, 64))
    with open_slide(tmp_path / "a.ome.tif") as slide:
        assert (slide.stored_sizes, slide.mpp) == ([(300, 200), (150, 100)], 0.25)
        assert np.array_equal(slide.label(), picture())


def test_imagej_calibration(tmp_path):
    options = {"imagej": True, "resolution": (4, 4), "metadata": {"unit": "micron"}}
    tifffile.imwrite(tmp_path / "a.tif", RGB, **options)
    with open_slide(tmp_path / "a.tif") as slide:
        assert slide.mpp == 0.25


def test_fluorescence_channels_take_their_stated_colours(tmp_path):
    channels = np.zeros((2, 64, 64), np.uint16)
    channels[0, :32], channels[1, :, :32] = 900, 3000
    colours = {"Name": ["DAPI", "CD8"], "Color": [0x0000FFFF, 0xFF0000FF - 2**32]}
    tifffile.imwrite(tmp_path / "a.ome.tif", channels, metadata={"axes": "CYX", "Channel": colours})
    with open_slide(tmp_path / "a.ome.tif", mpp=0.5) as slide:
        corners = whole(slide)[::63, ::63].tolist()
        assert corners == [[[255, 0, 255], [0, 0, 255]], [[255, 0, 0], [0, 0, 0]]]
        with pytest.raises(SlideError, match="fluorescence"):
            slide.require_analysable()


def test_unknown_colour_space_is_refused_not_shown_wrongly(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB, photometric="cielab")
    with pytest.raises(SlideError, match="CIELAB"):
        open_slide(tmp_path / "a.tif")


PALETTED = Image.fromarray(RGB).quantize(64)
IMAGES = {
    "a.png": (Image.fromarray(RGB), RGB),
    "grey.png": (Image.fromarray(GREY), GREY_AS_RGB),
    "16-bit.png": (Image.fromarray(GREY * np.uint16(257)), GREY_AS_RGB),
    "alpha.png": (Image.fromarray(np.dstack([RGB, ALPHA])), ON_GLASS),
    "palette.png": (PALETTED, np.asarray(PALETTED.convert("RGB"))),
    "a.JPG": (Image.fromarray(RGB), RGB),
    "grey.jpg": (Image.fromarray(GREY), GREY_AS_RGB),
    "cmyk.jpg": (Image.fromarray(RGB).convert("CMYK"), RGB),
}


@pytest.mark.parametrize("name", IMAGES)
def test_png_and_jpeg(tmp_path, name):
    image, expected = IMAGES[name]
    image.save(tmp_path / name, quality=95, subsampling=0)
    assert error(read(tmp_path / name), expected) < (0.6 if name.endswith("png") else 2)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"a{suffix}"
    Image.fromarray(RGB).save(path, exif=exif)
    with Image.open(path) as image:
        assert np.array_equal(read(path), ImageOps.exif_transpose(image))


def test_content_decides_not_the_suffix_and_a_trailer_is_harmless(tmp_path):
    path = tmp_path / "really a jpeg.png"
    Image.fromarray(RGB).save(path, "JPEG", quality=95, subsampling=0, progressive=True)
    path.write_bytes(path.read_bytes() + bytes(10_000))
    assert error(read(path), RGB) < 2


@pytest.mark.parametrize("suffix", [".tif", ".png", ".bif"])
def test_non_ascii_path(tmp_path, suffix):
    path = tmp_path / "Präparate 病理" / f"Müller №1 [a]{suffix}"
    path.parent.mkdir()
    image = picture(256, 256)
    write_ventana(path, image) if suffix == ".bif" else Image.fromarray(image).save(path)
    assert error(read(path), image) < 2


def _swapping_profile():
    """sRGB with its red and green primaries exchanged: applied twice, it would undo itself."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")


@pytest.mark.parametrize("factor", [1, 2, 4, 8])
def test_icc_profile_is_applied_once_at_every_level(tmp_path, factor):
    image = picture(640, 512)
    with open_slide(
        write_pyramid(tmp_path / "a.tif", image, iccprofile=_swapping_profile())
    ) as slide:
        for _ in ("cold", "cached"):
            assert error(whole(slide, downsample=factor), shrink(image, factor)[..., [1, 0, 2]]) < 1


def test_icc_profile_of_a_png(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png", icc_profile=_swapping_profile())
    assert error(read(tmp_path / "a.png"), RGB[..., [1, 0, 2]]) < 1


def test_broken_icc_profile_is_ignored(tmp_path):
    assert (
        error(read(write_pyramid(tmp_path / "a.tif", RGB, iccprofile=b"not a profile")), RGB) == 0
    )
