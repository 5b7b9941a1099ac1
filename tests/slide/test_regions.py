"""Every scanned region of a file is shown, indexed and compressed, and nothing else is."""

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_splice as ns
from napari_splice.archive import index_slides
from napari_splice.errors import SlideError
from napari_splice.patching import CollageSettings, save_region, survey
from napari_splice.slide import Box, open_slide
from napari_splice.slide.layout import _in_rows
from napari_splice.slide.readers import tiff as tiff_reader
from tests.slide import scanners
from tests.slide.samples import damage_tile, error, picture, shrink, whole

A, B, LABEL = picture(1024, 768), picture(512, 384, 1), picture(200, 260, 2)
TILED = {"tile": (128, 128), "compression": "zlib"}


def assert_regions(path, images, most=0):
    with open_slide(path) as slide:
        assert len(slide.regions) == len(images)
        assert slide.regions[0][:2] == (0, 0)
        rest = whole(slide)
        for box, image in zip(slide.regions, images, strict=True):
            assert error(slide.read(*box), image) <= most
            assert error(slide.read(*box, downsample=4), shrink(image, 4)) <= most + 1
            rest[box.within(slide.bounds)] = 255
        assert (rest == 255).all()
        return slide.stored_sizes


def write_ome(path, *images):
    """Each is (pixels, name, µm/px)."""
    with tifffile.TiffWriter(path, ome=True) as tiff:
        for pixels, name, mpp in images:
            size = {"PhysicalSizeX": mpp, "PhysicalSizeY": mpp} if mpp else {}
            tiff.write(pixels, metadata={"Name": name} | size, **TILED)
    return path


def test_regions_of_ome_with_pyramids(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        for image in (B, A):
            tiff.write(image, subifds=1, metadata={"PhysicalSizeX": 0.5}, **TILED)
            tiff.write(shrink(image, 4), subfiletype=1, **TILED)
    assert len(assert_regions(tmp_path / "a.ome.tif", [A, B])) == 2


@pytest.mark.parametrize("level_mpp", [None, 0.5, 1])
def test_flattened_levels_and_nameless_photographs_are_no_regions(tmp_path, level_mpp):
    images = [
        (A, "a.svs #1", 0.5),
        (shrink(A, 2), "a.svs #2", level_mpp),
        (B, "a.svs #3", 0.5),
        (shrink(B, 2), "a.svs #4", level_mpp),
        (LABEL, "a.svs #5", None),
        (picture(1200, 400, 3), "a.svs #6", 30),
        (picture(600, 600, 4), "a.vsi - macro image", 0.5),
    ]
    assert len(assert_regions(write_ome(tmp_path / "a.tif", *images), [A, B])) == 2


def test_regions_at_two_magnifications_share_one_scale(tmp_path):
    path = write_ome(tmp_path / "a.tif", (A, "40x", 0.25), (shrink(B, 2), "20x", 0.5))
    assert_regions(path, [A, B], most=3)
    with open_slide(path) as slide:
        assert slide.mpp == 0.25


@pytest.mark.parametrize("metadata", [None, {}])
@pytest.mark.parametrize("options", [{}, TILED])
@pytest.mark.parametrize("second", [B, picture(1024, 768, 5)], ids=["smaller", "as large"])
def test_pages_of_a_plain_tiff(tmp_path, metadata, options, second):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for image in (A, second, shrink(A, 16), LABEL):
            tiff.write(image, metadata=metadata, **options)
    assert_regions(tmp_path / "a.tif", [A, second])


def test_flagged_levels_go_to_their_own_region(tmp_path):
    images = [A, picture(1024, 768, 5)]
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for factor in (1, 4):
            for image in images[:: 1 if factor == 1 else -1]:
                tiff.write(shrink(image, factor), subfiletype=factor > 1, metadata=None, **TILED)
    assert len(assert_regions(tmp_path / "a.tif", images)) == 2


def test_focal_planes_and_padded_levels_are_no_regions(tmp_path):
    image = picture(1000, 700)
    defocused = shrink(image, 4).repeat(4, 0).repeat(4, 1)
    padded = np.pad(shrink(image, 2), [(0, 34), (0, 12), (0, 0)])
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for page in (image, defocused, padded):
            tiff.write(page, metadata=None, **TILED)
    assert_regions(tmp_path / "a.tif", [image])


def test_damage_in_a_region_is_reported_where_it_is_shown(tmp_path):
    path = write_ome(tmp_path / "a.tif", (A, "a", 0.5), (B, "b", 0.5))
    damage_tile(path, 11, page=1)
    with open_slide(path) as slide:
        assert np.array_equal(whole(slide)[:768, :1024], A)
        assert [box.intersection(slide.regions[1]) for box in slide.damaged] == [slide.regions[1]]


def test_brightfield_beside_fluorescence_is_refused(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(A)
        tiff.write(B[:, :400, 0], metadata={"Channel": {"Name": "DAPI"}})
    further = [(B, (1500, 0), "fluorescence")]
    scanners.write_leica(tmp_path / "a.scn", A, (8, 8), (2400, 1200), further=further)
    for name in ("a.ome.tif", "a.scn"):
        with pytest.raises(SlideError, match="both brightfield and fluorescence"):
            open_slide(tmp_path / name)


def test_regions_of_leica_lie_where_they_were_scanned(tmp_path):
    further = [(B, (1500, 600), "brightfield")]
    path = scanners.write_leica(tmp_path / "a.scn", A, (8, 8), (2400, 1200), further=further)
    with open_slide(path) as slide:
        assert slide.bounds == Box(8, 8, 2004, 976)
        assert error(slide.read(1500, 600, 512, 384), B) < 2


@pytest.mark.parametrize("origins", [(None, None), ((1, 1), (9, 5))])
@pytest.mark.parametrize("second", [picture(500, 400, 1), picture(640, 768, 5)], ids=["", "wide"])
def test_regions_of_one_dicom_series(tmp_path, origins, second):
    for number, (image, origin) in enumerate(zip((A, second), origins, strict=True)):
        for factor in (1, 4):
            path = tmp_path / f"{number}-{factor}.dcm"
            scanners.write_dicom(path, shrink(image, factor), 1, 0.5 * factor, origin)
    try:
        (tmp_path / ".link").symlink_to(path)
        (tmp_path / ".link").stat()
    except OSError:
        with pytest.raises(SlideError, match="several scanned regions"):
            open_slide(tmp_path)
    else:
        assert len(assert_regions(tmp_path, [A, second])) == 2


def test_dicom_levels_that_repeat_the_spacing_are_levels(tmp_path):
    for factor in (1, 2, 8):
        scanners.write_dicom(tmp_path / f"{factor}.dcm", shrink(A, factor), 1, 0.5)
    assert len(assert_regions(tmp_path, [A])) == 3


@given(st.lists(st.tuples(st.integers(1, 9000), st.integers(1, 9000)), min_size=1, max_size=12))
@settings(derandomize=True, deadline=None)
def test_regions_never_touch(sizes):
    boxes = _in_rows(sizes)
    anywhere = Box(0, 0, 10**6, 10**6)
    assert [box[2:] for box in boxes] == sizes
    for number, box in enumerate(boxes):
        assert not any(box.grown(255, anywhere).intersection(it) for it in boxes[:number])


def test_both_real_regions_give_patches_and_reach_the_copy(data, tmp_path):
    path = data / "odd-files" / "two-regions.ome.tif"
    with open_slide(path) as slide:
        assert ([box[2:] for box in slide.regions], slide.mpp) == ([(512, 512), (480, 480)], 0.5)
        boxes = survey(slide, CollageSettings(field_um=128)).lattice.boxes
        assert all(any(Box(*box).intersection(it) for box in boxes) for it in slide.regions)
        ns.compress(slide, tmp_path / "a.vaez", ratio=32)
        with open_slide(tmp_path / "a.vaez") as copy:
            assert all(error(copy.read(*box), slide.read(*box)) < 15 for box in slide.regions)


@pytest.mark.parametrize("stretched", [False, True])
def test_a_case_that_was_indexed_in_the_stored_frame(data, tmp_path, monkeypatch, stretched):
    with open_slide(data / "slides" / "cmu-1-small-region.svs") as real:
        tissue = real.read(700, 900, 1024, 768)
    path, table = tmp_path / "a.tif", tmp_path / "cases.csv"
    options = {"resolution": (20_000, 20_000 if not stretched else 16_000), "resolutionunit": 3}
    tifffile.imwrite(path, tissue, extratags=[(274, "H", 1, 6, True)], **TILED, **options)
    table.write_text("slide,diagnosis\na.tif,naevus\n")
    with monkeypatch.context() as as_released:
        as_released.setattr(tiff_reader, "upright", lambda source, _: source)
        as_released.setattr("napari_splice.slide.readers.with_square_pixels", lambda it: it)
        with open_slide(path) as slide:
            slide.calibrate(0.4)
            save_region(slide, [[(0, 0), (1000, 0), (1000, 700), (0, 700)]])
        index_slides([path], tmp_path / "lab.splice", labels=table)
    with open_slide(path) as slide:
        assert slide.mpp == (0.5 if stretched else 0.4)
        (region,) = survey(slide).tissue.region  # It is turned with the slide.
        assert np.ptp(region, axis=0).tolist() == [875 if stretched else 700, 1000]
    with ns.Archive.open(tmp_path / "lab.splice") as archive:
        (before,) = archive.cases()
        with pytest.raises(SlideError, match="Add it to the archive again"):
            archive.open_case(before)
    report = index_slides([path], tmp_path / "lab.splice")
    assert not any("Correct its tissue again" in problem for problem in report.problems)
    with ns.Archive.open(tmp_path / "lab.splice") as archive:
        (case,) = archive.cases()
        assert (case.id, case.diagnosis) == (before.id, "naevus")
        with archive.open_case(case) as slide:
            assert (slide.size[1], slide.mpp) == (1024, 0.5 if stretched else 0.4)
