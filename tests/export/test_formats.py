import csv
import shutil

import h5py
import numpy as np
import openslide
import pytest
from PIL import Image, ImageColor
from typer.testing import CliRunner

from napari_splice.archive import Archive
from napari_splice.cli import app
from napari_splice.embedding import Recipe, embed_collage, make_recipe
from napari_splice.errors import ArchiveError, OutputError
from napari_splice.export import write_archive, write_collage, write_for_trident, write_matches
from napari_splice.patching import pass_colour, select, survey
from napari_splice.slide import Box, open_slide
from tests.archive.slides import write_image, write_table
from tests.embedding.tiny import tiny_encoder
from tests.patching.slides import MPP, two_pieces


def rows(path):
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_clam_and_trident_read_the_patches_through_openslide(tmp_path, with_bounds):
    collage = select(survey(with_bounds).lattice)
    write_collage(tmp_path / "a.h5", with_bounds, collage)
    with h5py.File(tmp_path / "a.h5") as file:
        coords, attrs = file["coords"][:], dict(file["coords"].attrs)
        assert "features" not in file
    assert coords.dtype == np.int64
    trident_size = (
        attrs["patch_size"] * attrs["level0_magnification"] / attrs["target_magnification"]
    )
    assert trident_size == attrs["patch_size_level0"] == 128
    with openslide.OpenSlide(with_bounds.path) as reader:
        for corner, box in zip(coords, collage.boxes, strict=True):
            patch = reader.read_region(corner, attrs["patch_level"], (attrs["patch_size"],) * 2)
            difference = np.asarray(patch.convert("RGB"), int) - with_bounds.read(*box)
            assert np.abs(difference).mean() < 1


@pytest.mark.parametrize(("mpp", "side", "magnification"), [(0.2527, 256, 20), (4, 32, 2.5)])
def test_trident_finds_tiles_of_tissue_at_their_own_scale(
    tmp_path, slide, mpp, side, magnification
):
    with open_slide(shutil.copy(slide.path, tmp_path / "a.b.ome.tif"), mpp) as named:
        collage = select(survey(named).lattice)
        write_for_trident(tmp_path / "job", named, collage)
    with h5py.File(tmp_path / "job" / "patches" / "a.b_patches.h5") as file:
        attrs, numbers = dict(file["coords"].attrs), file["patch"][:]
        tiles = [Box(*row) for row in np.hstack([file["coords"], file["sizes"]]).tolist()]
        assert file["shares"][:].sum() == pytest.approx(collage.shares.sum())
    assert (attrs["patch_size"], attrs["target_magnification"]) == (side, magnification)
    assert attrs["level0_magnification"] / magnification * side * mpp == pytest.approx(128)
    assert len(tiles) > len(collage.boxes)
    assert all(
        t.intersection(collage.boxes[n - 1]) == t for t, n in zip(tiles, numbers, strict=True)
    )
    assert collage.lattice.tissue.coverage(tiles).min() >= 0.25


def test_an_archive_goes_to_trident_by_command(tmp_path, archive):
    line = ["export", "--archive", str(archive.path), "--trident", "--out", str(tmp_path / "v1.0")]
    assert CliRunner().invoke(app, line).exit_code == 0
    for case in archive.cases():
        with h5py.File(tmp_path / "v1.0" / "patches" / f"{case.path.stem}_patches.h5") as file:
            tiles = [tile for patch in archive.patches(case) for tile in patch.tile_boxes]
            assert file["coords"][:].tolist() == [[tile.x, tile.y] for tile in tiles]


def test_features_and_barcodes_stay_with_their_patches(tmp_path, slide, collage, encoder):
    recipe = make_recipe(encoder)
    # As if the patch with the largest share were damaged.
    _, *patches = embed_collage(slide, collage, recipe)
    by_corner = {patch.box[:2]: patch for patch in patches}
    for name in ("a.h5", "a.csv"):
        write_collage(tmp_path / name, slide, collage, patches, recipe)
    with h5py.File(tmp_path / "a.h5") as file:
        assert file["features"].dtype == np.float32
        assert Recipe.from_json(file["features"].attrs["recipe"]) == recipe
        assert len(file["coords"]) == len(patches)
        for corner, vector, row in zip(
            file["coords"], file["features"], rows(tmp_path / "a.csv"), strict=True
        ):
            patch = by_corner[tuple(corner)]
            assert (vector == patch.vector).all()
            assert bytes.fromhex(row["barcode"]) == patch.barcode.tobytes()
            assert collage.boxes[int(row["patch"]) - 1] == patch.box


def test_patch_images_are_the_slides_own_pixels(tmp_path, slide, collage):
    write_collage(tmp_path / "patches", slide, collage)
    paths = sorted((tmp_path / "patches").iterdir())
    assert paths[0].name == "slide_001_x128_y128.png"
    for path, box in zip(paths, collage.boxes, strict=True):
        with Image.open(path) as image:
            assert (np.asarray(image) == two_pieces()[box.y : box.bottom, box.x : box.right]).all()


def test_the_picture_marks_each_patch_on_the_slide(tmp_path, slide, collage):
    write_collage(tmp_path / "a.png", slide, collage)
    with Image.open(tmp_path / "a.png") as picture:
        left = (picture.width - slide.size[0]) // 2
        last = collage.boxes[-1]
        colour = ImageColor.getrgb(pass_colour(len(collage.boxes) - 1))
        assert picture.getpixel((left + last.x + 64, last.y + 1)) == colour
        assert picture.height > slide.size[1] + 200


@pytest.mark.parametrize("name", ["a.geojson", "a.h5", "a.csv", "a.png", "patches"])
def test_nothing_is_replaced_unasked(tmp_path, slide, collage, name):
    write_collage(tmp_path / name, slide, collage)
    with pytest.raises(OutputError, match="exists already"):
        write_collage(tmp_path / name, slide, collage)
    write_collage(tmp_path / name, slide, collage, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_no_slide_is_replaced_even_when_asked(tmp_path, slide, collage):
    for path in (slide.path, shutil.copy(slide.path, tmp_path / "other.png")):
        before = path.read_bytes()
        with pytest.raises(OutputError, match="never replaced"):
            write_collage(path, slide, collage, overwrite=True)
        assert path.read_bytes() == before


def test_an_unknown_suffix_is_refused(tmp_path, slide, collage):
    with pytest.raises(OutputError, match=r"End it in \.geojson"):
        write_collage(tmp_path / "a.xlsx", slide, collage)


def test_a_name_like_a_formula_stays_text(tmp_path, slide, collage):
    with open_slide(shutil.copy(slide.path, tmp_path / "=1+1, é.png"), MPP) as named:
        write_collage(tmp_path / "a.csv", named, collage)
    assert {row["slide"] for row in rows(tmp_path / "a.csv")} == {"'=1+1, é.png"}


def test_matches_list_the_labels_as_text_and_every_voter(tmp_path, archive):
    query = archive.cases()[0]
    nearest = archive.search(query, top=3).matches[0].case
    archive.set_value(nearest.id, "grade", "=SUM(A1)")
    result = archive.search(query, top=3)
    write_matches(tmp_path / "m.csv", result)
    table = rows(tmp_path / "m.csv")
    assert [row["rank"] for row in table[:4]] == ["1", "2", "3", ""]
    assert sum(row["votes"] == "yes" for row in table) == 5
    assert (table[0]["slide"], table[0]["grade"]) == (nearest.name, "'=SUM(A1)")
    assert float(table[0]["distance"]) == result.matches[0].distance
    assert int(table[0]["match_width"]) == result.matches[0].pairs[0].match_box.width


def test_an_archive_gives_its_stored_barcodes_and_a_file_for_each_slide(tmp_path, archive):
    (tmp_path / "other").mkdir()
    archive.add([write_image(tmp_path / "other" / "pink0.png", "pink", 99)], mpp=0.5)
    write_archive(tmp_path / "all.csv", archive)
    write_archive(tmp_path / "h5", archive)
    assert len(list((tmp_path / "h5").iterdir())) == len(rows(tmp_path / "all.csv")) == 25

    case, row = archive.cases()[1], rows(tmp_path / "all.csv")[1]
    (patch,) = archive.patches(case)
    assert (row["barcode"], row["diagnosis"]) == (patch.barcode.tobytes().hex(), case.diagnosis)
    with h5py.File(tmp_path / "h5" / case.path.with_suffix(".h5").name) as file:
        assert (file["features"][0] == patch.vector).all()
    with pytest.raises(OutputError, match="exists already"):
        write_archive(tmp_path / "h5", archive)


def test_an_empty_archive_has_nothing_to_export(tmp_path, empty):
    with pytest.raises(ArchiveError, match="no slides"):
        write_archive(tmp_path / "all.csv", empty)


def test_tables_keep_slides_and_columns_of_one_name_apart(tmp_path, archive):
    table = write_table(tmp_path / "t.csv", "slide,x,distance", "pink0,left,2 mm")
    archive.add([write_image(tmp_path / "other" / "pink0.png", "pink", 99)], labels=table, mpp=0.5)
    write_archive(tmp_path / "all.csv", archive)
    first, second = (row for row in rows(tmp_path / "all.csv") if row["slide"] == "pink0.png")
    assert (first["case_number"], second["case_number"]) == ("1", "25")
    assert (second["x"], second["x (case table)"]) == ("0", "left")
    write_matches(tmp_path / "m.csv", archive.search(archive.cases()[0], top=30))
    (match,) = (row for row in rows(tmp_path / "m.csv") if row["case_number"] == "25")
    assert float(match["distance"]) > 0
    assert match["distance (case table)"] == "2 mm"


def test_no_archive_is_replaced_even_when_asked(tmp_path, archive):
    named = Archive.open(shutil.copy(archive.path, tmp_path / "lab.csv"))
    with pytest.raises(OutputError, match="never replaced"):
        write_archive(named.path, named, overwrite=True)
    assert len(named) == 24


def test_two_encoders_barcodes_never_share_an_export(tmp_path, empty, collection):
    empty.add([collection / "pink0.png", collection / "pink1.png"], mpp=0.5)

    def reembed_midway(stage, done, total):
        if done == 1:
            empty.reembed(tiny_encoder(tmp_path, seed=1))

    with pytest.raises(ArchiveError, match="re-embedded meanwhile"):
        write_archive(tmp_path / "all.csv", empty, progress=reembed_midway)
    assert not (tmp_path / "all.csv").exists()


def test_hdf5_on_a_full_disk_fails_with_a_sentence(slide, collage, tmp_path):
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, usual[1]))
    try:
        with pytest.raises(OutputError, match=r"a\.h5: File too large\.$"):
            write_collage(tmp_path / "a.h5", slide, collage)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not list(tmp_path.iterdir())
