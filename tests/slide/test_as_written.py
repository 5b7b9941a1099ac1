"""Files whose tags lie, or leave things open, give the tissue that they hold."""

import hashlib
import json
import shutil

import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from napari_splice.annotation import read_annotations, write_annotations
from napari_splice.errors import SlideError
from napari_splice.slide import open_slide
from napari_splice.slide.pixels import white_level
from tests.slide import scanners
from tests.slide.samples import JPEG, error, picture, shrink, whole, write_pyramid

RGB = picture(640, 512)
PLANES = np.moveaxis(RGB, -1, 0)
YCBCR = np.asarray(Image.fromarray(RGB).convert("YCbCr"))


def read(path, **options):
    with open_slide(path) as slide:
        pixels = whole(slide, **options)
        assert (slide.brightfield, slide.damaged, len(slide.regions)) == (True, [], 1)
        return pixels


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("bfconvert-jpeg2000.ome.tif", 0),
        ("bfconvert-planar-jpeg.ome.tif", 5),
        ("says-rgb-holds-ycbcr.dcm", 8),
    ],
)
def test_converted_files_show_their_original(data, name, most):
    with open_slide(data / "slides" / "cmu-1-small-region.svs") as original:
        expected = original.read(900, 900, 512, 512)
    assert error(read(data / "odd-files" / name), expected) <= most


def test_levels_flagged_as_reduced_are_no_label(data):
    with open_slide(data / "odd-files" / "levels-flagged-reduced.svs") as slide:
        assert [width for width, _ in slide.stored_sizes] == [1024, 512, 256, 128]
        assert not slide.has_label


@pytest.mark.parametrize("maker", ["Aperio Image Library v12\n640x512", "KFBIO", "Motic V1.0"])
@pytest.mark.parametrize("thumbnail", [False, True])
def test_svs_of_any_maker(tmp_path, maker, thumbnail):
    label = picture(90, 120, 1)
    with tifffile.TiffWriter(tmp_path / "a.svs") as tiff:
        description = f"{maker}|AppMag = 40|MPP = 0.2425"
        for factor in (1, 4, 16):
            level = shrink(RGB, factor)
            tiff.write(level, tile=(128, 128), description=description, metadata=None, **JPEG)
            if thumbnail and factor == 1:
                tiff.write(shrink(RGB, 8) * 0, metadata=None)
        tiff.write(label, subfiletype=1, metadata=None)
        tiff.write(picture(200, 70, 2), subfiletype=9, metadata=None)
    with open_slide(tmp_path / "a.svs") as slide:
        assert (slide.mpp, slide.stored_sizes) == (0.2425, [(640, 512), (160, 128), (40, 32)])
        assert np.array_equal(slide.label(), label)


def _write_tile(path, tile, compression, photometric="rgb", **options):
    options |= {"compression": compression, "photometric": photometric, "metadata": None}
    shape = {"shape": RGB.shape, "dtype": np.uint8, "tile": RGB.shape[:2]}
    tifffile.imwrite(path, iter([bytes(tile)]), **shape, **options)
    return path


def _without_markers(jpeg):
    jpeg = bytes(jpeg)
    return jpeg[:2] + jpeg[4 + int.from_bytes(jpeg[4:6]) :]


FRAMES = {
    "JFIF": imagecodecs.jpeg8_encode(RGB, level=95, subsampling="444"),
    "subsampled": _without_markers(imagecodecs.jpeg8_encode(RGB, level=95, subsampling="420")),
    "RGB": imagecodecs.jpeg8_encode(RGB, level=95, outcolorspace="RGB", subsampling="444"),
}
FRAMES["unmarked RGB"] = _without_markers(FRAMES["RGB"])


@pytest.mark.parametrize("kind", FRAMES)
def test_jpeg_that_is_said_to_be_rgb(tmp_path, kind):
    tiff = _write_tile(tmp_path / "a.tif", FRAMES[kind], "jpeg")
    with tifffile.TiffFile(tiff, mode="r+") as written:
        written.pages.first.tags["PhotometricInterpretation"].overwrite(2)
    assert error(read(tiff), RGB) < 4
    assert (
        error(read(scanners.write_dicom(tmp_path / "a.dcm", RGB, 1, frame=FRAMES[kind])), RGB) < 4
    )


def test_dicom_that_hides_rgb_is_refused_not_shown_wrongly(tmp_path):
    scanners.write_dicom(tmp_path / "a.dcm", RGB, 1, frame=FRAMES["RGB"], says="YBR_FULL_422")
    with pytest.raises(SlideError, match="holds RGB"):
        open_slide(tmp_path / "a.dcm")


def test_aperio_jpeg_2000_keeps_the_pixels_and_identity_that_openslide_gave(tmp_path):
    tile = imagecodecs.jpeg2k_encode(YCBCR, codecformat="j2k", mct=False)
    facts = {"description": "Aperio Image Library v12\r\n|MPP = 0.25 ", "datetime": True}
    path = _write_tile(tmp_path / "a.svs", tile, 33003, **facts)
    with open_slide(path) as slide, openslide.OpenSlide(path) as reference:
        assert slide._source.signature.decode() == reference.properties["openslide.quickhash-1"]
        expected = np.asarray(reference.read_region((0, 0), 0, slide.size).convert("RGB"))
        assert np.abs(whole(slide).astype(int) - expected).max() <= 2


def test_jpeg_2000_with_its_own_colour_transform_is_not_converted_twice(tmp_path):
    tile = imagecodecs.jpeg2k_encode(RGB, codecformat="j2k", mct=True)
    assert error(read(_write_tile(tmp_path / "a.svs", tile, 33003)), RGB) == 0


@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_ycbcr_without_jpeg(tmp_path, planar):
    grey = np.dstack([RGB[..., 0]] * 3) // 2 + RGB // 4 + 50
    samples = np.asarray(Image.fromarray(grey).convert("YCbCr"))
    samples = np.moveaxis(samples, -1, 0) if planar == "separate" else samples
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric="ycbcr", planarconfig=planar)
    assert error(read(tmp_path / "a.tif"), grey) < 2


@pytest.mark.parametrize("metadata", [None, {}])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_colours_as_three_pages(tmp_path, metadata, scale):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for factor in (1, 2):
            for plane in PLANES:
                level = shrink(plane, factor) * scale
                tiff.write(level, tile=(128, 128), subfiletype=factor - 1, metadata=metadata)
    assert error(read(tmp_path / "a.tif"), RGB) == 0
    assert error(read(tmp_path / "a.tif", downsample=2), shrink(RGB, 2)) < 0.6


def test_three_pages_keep_the_identity_of_release_0_1_0(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        for plane in PLANES:
            tiff.write(plane, tile=(128, 128), compression="zlib", metadata=None)
    with tifffile.TiffFile(path) as tiff:
        lengths = np.array(tiff.pages.first.databytecounts, "<i8").tobytes()
    with open_slide(path) as slide:
        signed = slide._source.file.digest + hashlib.sha256(lengths).digest()
        assert slide.identity == slide.fingerprint == hashlib.sha256(signed).hexdigest()[:32]


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (PLANES, {"metadata": {"axes": "CYX"}, "ome": True}),
        (
            PLANES[::-1],
            {"metadata": {"axes": "CYX", "Channel": {"Name": list("BGR")}}, "ome": True},
        ),
        (PLANES, {"imagej": True}),
        (PLANES, {}),
    ],
)
def test_colours_as_16_bit_channels(tmp_path, samples, options):
    deep = samples * np.uint16(16) + 8
    tifffile.imwrite(tmp_path / "a.tif", deep, photometric="minisblack", **options)
    assert error(read(tmp_path / "a.tif"), RGB) < 0.6


def test_three_unnamed_dyes_stay_fluorescence(tmp_path):
    dyes = np.where(PLANES > 180, PLANES * np.uint16(12), 100).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.ome.tif", dyes, metadata={"axes": "CYX"})
    with open_slide(tmp_path / "a.ome.tif") as slide:
        assert not slide.brightfield


@pytest.mark.parametrize("suffix", [".tif", ".png"])
@pytest.mark.parametrize("bits", [12, 15, 16])
def test_deep_colour_with_a_hot_pixel(tmp_path, suffix, bits):
    deep = np.rint(RGB * ((2**bits - 1) / 255)).astype(np.uint16)
    deep[0, 0] = deep[300, 300] = 65_535
    imagecodecs.imwrite(tmp_path / f"a{suffix}", deep)
    assert error(read(tmp_path / f"a{suffix}"), RGB) < 0.01


@given(st.integers(8, 16), st.floats(0.51, 1), st.integers(0, 3))
@settings(derandomize=True, deadline=None)
def test_white_is_the_sensors_whatever_its_hot_pixels(bits, glass, hot):
    samples = np.linspace(0, glass * (2**bits - 1), 999).astype(np.uint16)
    samples[:hot] = 65_535
    assert white_level(samples) == 2**bits - 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(tmp_path, orientation):
    image = picture(1100, 620)
    tags = [(274, "H", 1, orientation, False)]
    path = write_pyramid(tmp_path / "a.tif", image, extratags=tags)
    expected = Image.fromarray(image)
    expected.getexif()[274] = orientation
    expected = np.asarray(ImageOps.exif_transpose(expected))
    with open_slide(path) as slide:
        assert np.array_equal(whole(slide), expected)
        assert error(whole(slide, downsample=4), shrink(expected, 4)) < 0.6
        x, y = (slide.to_stored @ (100.5, 200.5, 1)).astype(int)
        assert np.array_equal(image[y, x], expected[200, 100])
        assert (slide.former_identity is None) == (orientation == 1)


@pytest.mark.parametrize("orientation", [1, 6])
def test_pixels_are_made_square(tmp_path, orientation):
    squat = np.asarray(Image.fromarray(RGB).resize((640, 256), Image.Resampling.BOX))
    options = {"resolution": (40_000, 20_000), "resolutionunit": "centimeter"}
    tags = [(274, "H", 1, orientation, False)]
    path = write_pyramid(tmp_path / "a.tif", squat, (1, 2), extratags=tags, **options)
    expected = np.ascontiguousarray(np.rot90(RGB, -(orientation == 6)))
    with open_slide(path) as slide:
        assert (slide.mpp, slide.calibration.origin) == (0.25, "file")
        assert error(whole(slide), expected) < 1.5
        assert error(whole(slide, downsample=4), shrink(expected, 4)) < 2
        far_corner = (0, slide.size[1]) if orientation == 6 else slide.size
        assert (slide.to_stored @ (*far_corner, 1)).tolist() == [640, 256]


def write_set(folder, planes, axis, companion=False):
    """A file for each plane along `axis`, or for each image if that is None."""
    folder.mkdir()
    data = [
        f'<TiffData IFD="0" {f"""First{axis}="{n}" """ if axis else ""}PlaneCount="1">'
        f'<UUID FileName="{n}.ome.tif">urn:uuid:{folder.name}-{n}</UUID></TiffData>'
        for n in range(len(planes))
    ]
    sizes = {"X": 640, "Y": 512, "C": planes[0].size // (640 * 512), "Z": 1, "T": 1}
    sizes |= {axis: len(planes)} if axis else {}
    stated = 'DimensionOrder="XYCZT" PhysicalSizeX="0.5" ' + " ".join(
        f'Size{name}="{size}"' for name, size in sizes.items()
    )
    images = "".join(
        f"<Image><Pixels {stated}>{part}</Pixels></Image>"
        for part in (["".join(data)] if axis else data)
    )
    root = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
    if companion:
        (folder / "set.companion.ome").write_text(f"{root}>{images}</OME>")
        images = '<BinaryOnly MetadataFile="set.companion.ome"/>'
    for n, plane in enumerate(planes):
        xml = f'<?xml version="1.0"?>{root} UUID="urn:uuid:{folder.name}-{n}">{images}</OME>'
        with tifffile.TiffWriter(folder / f"{n}.ome.tif") as tiff:
            options = {"tile": (128, 128), "compression": "zlib", "metadata": None}
            tiff.write(plane, description=xml, subifds=1, **options)
            tiff.write(shrink(plane, 2), subfiletype=1, **options)
    return sorted(folder.glob("*.tif"))


@pytest.mark.parametrize("companion", [False, True])
@pytest.mark.parametrize(("planes", "axis"), [(PLANES, "C"), ([RGB * 0, RGB, RGB // 2], "Z")])
def test_every_file_of_an_ome_set_opens_the_same_slide(tmp_path, planes, axis, companion):
    identities = set()
    for path in write_set(tmp_path / "set", planes, axis, companion):
        with open_slide(path) as slide:
            assert (slide.path, slide.mpp, len(slide.stored_sizes)) == (path, 0.5, 2)
            assert np.array_equal(whole(slide), RGB)
            identities.add(slide.identity)
    assert len(identities) == 1


def test_images_in_files_of_their_own_are_slides_of_their_own(tmp_path):
    first, second = write_set(tmp_path / "set", [RGB, 255 - RGB], None)
    assert np.array_equal(read(first), RGB)
    first.unlink()
    assert np.array_equal(read(second), 255 - RGB)


def test_missing_or_foreign_file_of_a_set_is_named(tmp_path):
    first, second, _ = write_set(tmp_path / "set", PLANES, "C")
    shutil.copyfile(write_set(tmp_path / "other", PLANES, "C")[1], second)
    for _ in ("foreign", "missing"):
        with pytest.raises(SlideError, match=r"1\.ome\.tif is missing"):
            open_slide(first)
        second.unlink(missing_ok=True)


def test_newer_ventana_is_refused_by_name(tmp_path):
    with pytest.raises(SlideError, match="DP 200"):
        open_slide(scanners.write_ventana(tmp_path / "a.bif", RGB, "LEFT"))


def test_other_programs_annotations_count_the_stored_pixels(tmp_path):
    options = {"resolution": (40_000, 20_000), "resolutionunit": "centimeter"}
    path = write_pyramid(tmp_path / "a.tif", RGB, extratags=[(274, "H", 1, 6, False)], **options)
    (tmp_path / "in.geojson").write_text('{"type": "Point", "coordinates": [600, 12]}')
    with open_slide(path) as slide:
        (point,) = read_annotations(tmp_path / "in.geojson", slide)
        assert point.geometry.coords[0] == (2 * (512 - 12), 600)
        write_annotations(tmp_path / "out.geojson", slide, [point])
    (feature,) = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert feature["geometry"]["coordinates"] == [600, 12]
