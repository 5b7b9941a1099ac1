import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import cdist
from typer.testing import CliRunner

import napari_splice as ns
from napari_splice.archive import index_slides
from napari_splice.cli import app
from napari_splice.demo import write_slide
from napari_splice.errors import EvaluationError, SettingError
from napari_splice.evaluation.latent_map import latent_map, mapping
from napari_splice.evaluation.latent_map.layout import lay_out, nearest
from napari_splice.evaluation.latent_map.points import Describer, slide_tiles
from napari_splice.export.maps import write_map
from napari_splice.progress import Cancelled, silent
from tests.archive.slides import tissue, write_image


@pytest.fixture
def quick_layout(monkeypatch):
    """For the tests that are not about UMAP."""
    monkeypatch.setattr(mapping, "lay_out", lambda units, *_: units[:, :2].copy())


@given(st.integers(0, 99), st.integers(1, 5), st.booleans())
def test_neighbours_are_exact(seed, count, grouped):
    points = np.random.default_rng(seed).normal(size=(30, 4)).astype(np.float32)
    groups, squares = np.arange(30) // 3, cdist(points, points, "sqeuclidean")
    if grouped:
        squares[groups[:, None] == groups] = np.inf
    indices, distances = nearest(points, count, groups if grouped else None)
    assert np.array_equal(indices, squares.argsort(1)[:, :count])
    np.testing.assert_allclose(distances, np.sort(squares)[:, :count], atol=1e-4)


def test_the_command_separates_stains_and_is_seeded(archive, tmp_path):
    picture, table = tmp_path / "map.png", tmp_path / "map.csv"
    archive.set_value(1, "diagnosis", "=$_{odd")
    command = [
        "map",
        "--archive",
        archive.path,
        "--out",
        picture,
        "--out",
        table,
        "--color",
        "Organ",
    ]
    result = json.loads(CliRunner().invoke(app, [*map(str, command), "--json"]).stdout)
    assert (result["points"], result["colour"]) == (24, "site")
    assert (result["separation"]["vectors"], result["separation"]["places"]) == (1, 1)
    with Image.open(picture) as image:
        assert (np.asarray(image) == (0x00, 0x72, 0xB2)).all(2).sum() > 100
    with table.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    again = latent_map(archive=archive)
    assert [[float(row["map_x"]), float(row["map_y"])] for row in rows] == again.places.tolist()
    assert rows[0]["diagnosis"] == "'=$_{odd"
    write_map(picture, again, "diagnosis", overwrite=True)


def test_laying_out_can_be_cancelled_and_explains_a_failure():
    calls = iter(range(3))

    def stop(*_):
        if next(calls, None) is None:
            raise Cancelled

    with pytest.raises(Cancelled):
        lay_out(np.eye(20, dtype=np.float32), 0, stop)
    with pytest.raises(EvaluationError, match="UMAP failed"):
        lay_out(np.eye(20, dtype=np.float32), -1, silent)


@pytest.mark.parametrize("features", ["vae", "encoder"])
def test_a_slide_joins_the_archive_among_its_like(archive, tmp_path, quick_layout, features):
    Image.fromarray(tissue("purple", 77, (1024, 512))).save(tmp_path / "new.png")
    with ns.open_slide(tmp_path / "new.png", 0.5) as slide:
        found = latent_map(slide, archive, features=features, points=30)
    own = found.owners == 0
    assert (own.sum(), len(own)) == (8, 30)
    assert sorted(found.boxes[:8]) == [
        (x, y, 256, 256) for x in range(0, 1024, 256) for y in (0, 256)
    ]
    likest = found.owners[~own][(found.vectors[own] @ found.vectors[~own].T).argmax(1)]
    assert {found.sources[owner].case.diagnosis for owner in likest} == {"purple tumour"}
    groups = found.groups("slide")
    assert (groups[0].name, groups[-1].name) == ("new.png", "11 others")
    assert sorted(np.concatenate([group.points for group in groups])) == list(range(30))


def test_a_patients_own_slides_do_not_count_as_neighbours(archive, quick_layout):
    found = latent_map(archive=archive, features="encoder")
    patients = np.unique(found.values("patient"), return_inverse=True)[1]
    twins = np.eye(12, dtype=np.float32)[patients]
    sources = [replace(s, case=replace(s.case, lab=s.case.patient)) for s in found.sources]
    assert replace(found, vectors=twins, sources=sources).separation("lab").vectors == 0


def test_offline_slides_and_too_little_tissue(collection, encoder, tmp_path, quick_layout):
    folder = shutil.copytree(collection, tmp_path / "slides")
    index_slides(folder, tmp_path / "a.splice", encoder=encoder, mpp=0.5)
    archive = ns.Archive.open(tmp_path / "a.splice")
    (folder / "pink3.png").unlink()
    assert [failure.path.name for failure in latent_map(archive=archive).failed] == ["pink3.png"]
    assert len(latent_map(archive=archive, features="encoder").boxes) == 24
    with ns.open_slide(write_image(tmp_path / "one.png", "pink", 1), 0.5) as slide:
        with pytest.raises(EvaluationError, match=r"one\.png has too little tissue"):
            latent_map(slide)
        with pytest.raises(SettingError):
            latent_map(slide, points=10**6)


def test_a_slide_is_mapped_at_its_cases_calibration(archive, quick_layout):
    with ns.open_slide(archive.cases()[0].path) as slide:
        assert slide.mpp is None
        found = latent_map(slide, archive, features="encoder")
    assert found.sources[0].current and found.boxes[0].width == 256


def test_the_open_slides_tiles_are_embedded_as_an_archives_are(tmp_path):
    path = write_slide(tmp_path / "a.tiff", "stroma", 1, (1024, 1024))
    archive = ns.Archive.create(tmp_path / "lab.splice")
    archive.add(path)
    (patch,) = archive.patches(archive.cases()[0])
    with ns.open_slide(path) as slide:
        found = slide_tiles(
            slide, None, 99, Describer(archive.recipe, None, silent), 0, None, silent
        )
    assert found.boxes == patch.tile_boxes
    errors = np.linalg.norm(found.vectors - patch.tile_vectors, axis=1)
    assert errors.max() < 0.1 * np.linalg.norm(patch.vector.astype(float))
