import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely.geometry import mapping, shape

from napari_splice.annotation import exchange
from napari_splice.errors import AnnotationError
from napari_splice.export import read_annotation, write_geojson
from napari_splice.patching import PAPER_SETTINGS, bounding_box, select, survey
from napari_splice.patching.raster import rasterise

SQUARE = mapping(shapely.box(700, 200, 1100, 600))
SMALL = mapping(shapely.box(0, 0, 9, 9))


def feature(geometry, kind="annotation"):
    return {"type": "Feature", "geometry": geometry, "properties": {"objectType": kind}}


def exported(path, *arguments):
    write_geojson(path, *arguments, overwrite=True)
    classes = {}
    for item in json.loads(path.read_text())["features"]:
        assert item["geometry"]["type"] in ("Polygon", "MultiPolygon")
        assert item["properties"]["objectType"] == "annotation"
        assert shape(item["geometry"]).is_valid
        classes.setdefault(item["properties"]["classification"]["name"], []).append(item)
    return classes


def imported(folder, slide, content, encoding="utf-8"):
    path = folder / "drawn.geojson"
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
    return read_annotation(path, slide)


def test_passes_partition_the_fields_and_hold_their_patches(tmp_path, slide, collage):
    classes = exported(tmp_path / "a.geojson", slide, collage)
    passes = [shape(item["geometry"]) for item in classes["Pass"]]
    assert sum(area.area for area in passes) == shapely.union_all(passes).area == 16 * 128**2
    for area, patch, box in zip(passes, classes["Collage"], collage.boxes, strict=True):
        assert shape(patch["geometry"]).bounds == (box.x, box.y, box.right, box.bottom)
        assert area.contains(shape(patch["geometry"]))
    shares = [patch["properties"]["measurements"]["Share"] for patch in classes["Collage"]]
    assert shares == collage.shares.tolist()


def test_qupath_counts_from_the_corner_of_the_bounds(tmp_path, with_bounds):
    collage = select(survey(with_bounds).lattice, PAPER_SETTINGS)
    assert collage.boxes[0][:2] == (384 + 128, 256 + 128)
    classes = exported(tmp_path / "a.geojson", with_bounds, collage)
    assert shape(classes["Collage"][0]["geometry"]).bounds == (128, 128, 256, 256)
    tissue = shape(classes["Tissue"][0]["geometry"])
    assert tissue.bounds == pytest.approx((128, 128, 1024, 512), abs=16)

    region = imported(tmp_path, with_bounds, feature(SQUARE))
    assert bounding_box(region) == (384 + 700, 256 + 200, 400, 400)
    assert len(survey(with_bounds, within=region).lattice.boxes) == 4


@given(seed=st.integers(0, 2**32))
def test_any_mask_comes_back_exactly_with_its_holes(tmp_path_factory, slide, collage, seed):
    mask = np.random.default_rng(seed).random((10, 18)) < 0.65
    tissue = replace(collage.lattice.tissue, mask=mask, downsample=64)
    painted = replace(collage, lattice=replace(collage.lattice, tissue=tissue))
    path = tmp_path_factory.getbasetemp() / "mask.geojson"
    assert list(exported(path, slide, painted, ["tissue"])) == ["Tissue"]
    finer = rasterise(read_annotation(path, slide), (30, 54), 64 / 3)
    assert (finer == mask.repeat(3, 0).repeat(3, 1)).all()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        SQUARE,
        [feature(SQUARE)],
        {"type": "FeatureCollection", "features": [feature(SQUARE), feature(SMALL, "cell")]},
        [feature(None, "root"), feature(mapping(shapely.Point(1, 1))), feature(SQUARE, "tile")],
        {"type": "Feature", "properties": None, "geometry": SQUARE},
    ],
)
def test_every_way_that_qupath_saves_an_area_gives_that_area(tmp_path, slide, content, encoding):
    assert bounding_box(imported(tmp_path, slide, content, encoding)) == (700, 200, 400, 400)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not GeoJSON"),
        (json.dumps(SQUARE)[:40], "not GeoJSON"),
        ("[" * 100_000, "not GeoJSON"),
        ({"slides": 3}, "not GeoJSON"),
        ({"type": "Polygon", "coordinates": [[[0, 0], [5, float("nan")], [5, 0]]]}, "not GeoJSON"),
        (mapping(shapely.LineString([(0, 0), (5, 5)])), "no area"),
        (mapping(shapely.box(5000, 0, 6000, 100)), "another slide"),
    ],
    ids=range(7),
)
def test_a_file_that_marks_nothing_is_refused_with_the_cause(tmp_path, slide, content, cause):
    with pytest.raises(AnnotationError, match=rf"drawn\.geojson.*{cause}"):
        imported(tmp_path, slide, content)


def test_a_missing_or_huge_file_is_refused(tmp_path, slide, monkeypatch):
    with pytest.raises(AnnotationError, match="Cannot read"):
        read_annotation(tmp_path / "missing.geojson", slide)
    monkeypatch.setattr(exchange, "MAX_MEGABYTES", 1e-5)
    with pytest.raises(AnnotationError, match="only the annotations"):
        imported(tmp_path, slide, SQUARE)


@given(
    st.lists(
        st.lists(st.sampled_from([0, 300, 1e308, 10**400, None, "1", []]), min_size=1, max_size=3),
        min_size=1,
        max_size=4,
    )
)
def test_any_corners_are_read_or_refused(tmp_path_factory, slide, corners):
    path = tmp_path_factory.getbasetemp() / "any.geojson"
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [[[0, 0], [9, 9], *corners]]}))
    with suppress(AnnotationError):
        assert np.isfinite(read_annotation(path, slide)).all()
