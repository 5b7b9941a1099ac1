import csv
import gzip
import json
import math
import re
import zipfile
from contextlib import suppress
from dataclasses import replace

import pytest
import shapely
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely.geometry import mapping
from typer.testing import CliRunner

import napari_splice as ns
from napari_splice.annotation import (
    Annotation,
    OtherSlideError,
    exchange,
    measure,
    read_annotations,
    read_region,
    write_annotations,
)
from napari_splice.cli import app
from napari_splice.errors import AnnotationError
from tests.slide.samples import picture


def feature(number, geometry, foreign=None, **properties):
    return {
        "type": "Feature",
        "id": f"00000000-0000-4000-8000-{number:012}",
        "geometry": {**mapping(geometry), **(foreign or {})},
        "properties": {"objectType": "annotation", **properties},
    }


RING = shapely.box(100.25, 100, 300, 300) - shapely.box(150, 150, 200, 200)
LINE = shapely.LineString([(10, 10), (10, 491)])
# With every member that QuPath's PathObjectTypeAdapter and ROITypeAdapter write.
QUPATH = json.dumps(
    [
        feature(
            1,
            shapely.MultiPolygon([RING, shapely.box(400, 0, 410, 10)]),
            name="Ödem",
            classification={"names": ["Tumor", "Positive"], "color": [200, 50, 50]},
            isLocked=True,
            measurements={"Ki-67 %": 12.5, "Mean": "NaN"},
            metadata={"ANNOTATION_DESCRIPTION": "Ask about this"},
        ),
        feature(2, shapely.Point(20, 20).buffer(9, 1), {"isEllipse": True}, color=[1, 2, 3]),
        feature(3, LINE, metadata={"arrowhead": "<>"}),
        feature(4, LINE, {"plane": {"c": -1, "z": 1, "t": 0}}),
        feature(
            5,
            shapely.MultiPoint([(1, 2), (3, 4)]),
            classification={"name": "Mitosis", "color": [9, 8, 7]},
        ),
        feature(6, shapely.box(5, 5, 9, 9), objectType="cell")
        | {"nucleusGeometry": mapping(shapely.box(6, 6, 8, 8))},
    ]
)


def vertices(tag, *points):
    return "".join(f'<{tag} Order="{n}" X="{x}" Y="{y}"/>' for n, (x, y) in enumerate(points))


def region(kind, *points, more=""):
    inside = vertices("Vertex", *points)
    return f'<Region Type="{kind}" {more}><Attributes/><Vertices>{inside}</Vertices></Region>'


def square(low, high):
    return (low, low), (high, low), (high, high), (low, high)


IMAGESCOPE = f"""<Annotations MicronsPerPixel="0.499000">
<Annotation Id="1" Name="Tümör" Type="4" LineColor="255"><Regions><RegionAttributeHeaders/>
{region(0, *square(0, 100), more='Text="Front &lt;b&gt;"')}
{region(1, *square(20, 60), more='NegativeROA="1"')}
{region(1, *square(30, 40))}
</Regions></Annotation>
<Annotation Id="2" Name="" Type="4" LineColor="16711680"><Regions>
{region(2, (0, 0), (40, 20))}{region(3, (5, 5), (50, 50))}{region(4, (10, 10), (10, 491))}
{region(5, (7, 8))}{region(0)}
</Regions></Annotation></Annotations>"""

ASAP = f"""<?xml version="1.0"?><ASAP_Annotations><Annotations>
<Annotation Name="_0" Type="Spline" PartOfGroup="metastases" Color="#F4FA58"><Coordinates>
<Coordinate Order="2" X="110,5" Y="20"/>{vertices("Coordinate", (10.5, 10), (110.5, 10))}
</Coordinates></Annotation>
<Annotation Name="d" Type="Dot" PartOfGroup="None" Color="#0000ff"><Coordinates>
{vertices("Coordinate", (400, 300))}</Coordinates></Annotation>
<Annotation Name="m" Type="Measurement" PartOfGroup="None" Color="#F4FA58"><Coordinates>
{vertices("Coordinate", (0, 0), (30, 40))}</Coordinates></Annotation>
</Annotations><AnnotationGroups><Group Name="metastases" PartOfGroup="None" Color="#ff0000"/>
</AnnotationGroups></ASAP_Annotations>"""


def read(path, text, slide, encoding="utf-8", **options):
    path.write_text(text, encoding)
    return read_annotations(path, slide, **options)


@pytest.mark.parametrize("which", ["slide", "with_bounds"])
def test_qupaths_objects_go_back_as_they_came(tmp_path, request, which):
    slide = request.getfixturevalue(which)
    found = read(tmp_path / "in.geojson", QUPATH, slide)
    assert [a.kind for a in found] == ["outline", "outline", "arrow", "ruler", "point", "outline"]
    assert (found[0].classification, found[0].shown_colour) == ("Tumor: Positive", "#c83232")
    assert found[0].geometry.bounds[:2] == (100.25 + slide.bounds.x, slide.bounds.y)
    write_annotations(tmp_path / "out.geojson", slide, found)
    written = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert written == json.loads(QUPATH, parse_float=lambda n: pytest.approx(float(n), abs=1e-6))


def test_a_reshaped_outline_does_not_carry_its_old_measurements(tmp_path, slide):
    tumour = read(tmp_path / "in.geojson", QUPATH, slide)[0].reshaped(RING)
    assert set(tumour.extra) == {"isLocked", "metadata"}


def test_old_nested_and_compressed_exports_are_read(tmp_path, slide):
    old = feature(0, RING, classification={"name": "Tumor", "colorRGB": -3670016})
    old["id"], old["properties"]["childObjects"] = "PathAnnotationObject", [feature(1, LINE)]
    text = json.dumps(old)
    plain = read(tmp_path / "a.json", text, slide)
    assert [(a.kind, a.class_colour) for a in plain] == [("outline", "#c80000"), ("ruler", "")]
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "a.geojson.zip", "w") as packed:
        packed.writestr("a.geojson", text)
    for name in ("a.geojson.gz", "a.geojson.zip"):
        assert read_annotations(tmp_path / name, slide) == plain


def test_twins_without_identifiers_stay_apart(tmp_path, slide):
    found = read(tmp_path / "a.geojson", json.dumps([mapping(RING)] * 3), slide)
    assert len({each.id for each in found}) == 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_imagescope(tmp_path, slide, encoding):
    front, island, oval, arrow, ruler, point = read(tmp_path / "a.xml", IMAGESCOPE, slide, encoding)
    assert (front.name, front.classification, front.shown_colour) == (
        "Front <b>",
        "Tümör",
        "#ff0000",
    )
    assert (front.geometry.area, island.geometry.area) == (100**2 - 40**2, 100)
    assert measure(oval, 1).area == pytest.approx(math.pi * 200) and oval.shown_colour == "#0000ff"
    assert arrow.region()[0].tolist() == [[5, 5]]
    assert str(measure(ruler, slide.mpp)) == "240 µm"
    assert point.geometry == shapely.Point(7, 8)
    assert len(read_region(tmp_path / "a.xml", slide)) == 3


def test_asap_counts_from_the_corner_of_the_whole_slide(tmp_path, with_bounds):
    area, dot, ruler = read(tmp_path / "a.xml", ASAP, with_bounds)
    assert area.geometry == shapely.Polygon([(10.5, 10), (110.5, 10), (110.5, 20)])
    assert (area.classification, area.shown_colour) == ("metastases", "#ff0000")
    assert (dot.geometry, dot.classification, dot.colour) == (
        shapely.Point(400, 300),
        "",
        "#0000ff",
    )
    assert ruler.geometry.length == 50


def test_a_file_of_another_slide_is_added_only_on_request(tmp_path, slide, with_bounds):
    write_annotations(tmp_path / "a.geojson", with_bounds, [Annotation.point((400, 300))])
    (tmp_path / "a.xml").write_text(IMAGESCOPE.replace("0.499", "0.25"), "utf-8")
    for name in ("a.geojson", "a.xml"):
        with pytest.raises(OtherSlideError, match="another slide"):
            read_annotations(tmp_path / name, slide)
        assert read_annotations(tmp_path / name, slide, any_slide=True)
    with pytest.raises(AnnotationError, match="cannot be placed"):
        read_annotations(tmp_path / "a.xml", with_bounds, any_slide=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY b "x"><!ENTITY c "&b;&b;">]><Annotations a="&c;"/>', "entities"),
        ('<!DOCTYPE a [<!ENTITY b SYSTEM "b.txt">]><Annotations>&b;</Annotations>', "entities"),
        ("<OME/>", "not XML from ImageScope"),
        (IMAGESCOPE[:300], "damaged"),
        ("<Annotations/>", "no annotations"),
    ],
    ids=range(5),
)
def test_other_xml_is_refused_with_the_cause(tmp_path, slide, text, cause):
    with pytest.raises(AnnotationError, match=rf"a\.xml.*{cause}"):
        read(tmp_path / "a.xml", text, slide)


def test_limits_hold_for_what_a_file_unpacks_to(tmp_path, slide, monkeypatch):
    monkeypatch.setattr(exchange, "MAX_ANNOTATIONS", 5)
    with pytest.raises(AnnotationError, match="over 5 objects"):
        read(tmp_path / "a.geojson", QUPATH, slide)
    monkeypatch.setattr(exchange, "MAX_MEGABYTES", 0.01)
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(b" " * 20_000))
    with pytest.raises(AnnotationError, match=r"over 0\.01 MB"):
        read_annotations(tmp_path / "a.json.gz", slide)


ODD = ["null", "true", "[]", "{}", '""', '"x"', "-1", "1e999", "NaN", "[[]]", '"nan"', '"1e999"']


@settings(max_examples=150)
@given(st.sampled_from([QUPATH, IMAGESCOPE, ASAP]), st.randoms(use_true_random=False))
def test_a_damaged_file_is_read_and_written_or_refused(tmp_path_factory, slide, text, random):
    path = tmp_path_factory.getbasetemp() / ("any.xml" if text[0] == "<" else "any.geojson")
    for _ in range(random.randint(1, 2)):
        values = re.finditer(r'(?<=[=: \[])("[^"]*"|[\d.]+|\[[^][]*\]|\{[^{}]*\})(?!:)', text)
        start, end = random.choice([value.span() for value in values])
        text = text[:start] + random.choice(ODD) + text[end:]
    with suppress(AnnotationError):
        found = read(path, text, slide)
        write_annotations(path.with_name("again.geojson"), slide, found, overwrite=True)
        again = read_annotations(path.with_name("again.geojson"), slide)
        assert [replace(a, extra={}) for a in again] == [replace(a, extra={}) for a in found]
        assert all(each.geometry.is_valid and measure(each, 1) for each in found)


def test_the_command_adds_once_lists_and_exports(tmp_path, slide, fresh_home):
    def run(*arguments):
        result = CliRunner().invoke(app, ["annotations", *map(str, (slide.path, *arguments))])
        assert result.exit_code == 0, result.output
        return result.stdout

    (tmp_path / "a.xml").write_text(IMAGESCOPE.replace("Front", "=Front"), "utf-8")
    assert "Length 240 µm" in run("--add", tmp_path / "a.xml")
    listed = json.loads(run("--add", tmp_path / "a.xml", "--json", "--mpp", 2))["annotations"]
    assert len(listed) == 6 and (listed[4]["length"], listed[4]["unit"]) == (962, "µm")
    run("--out", tmp_path / "a.csv")
    front = next(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert front["name"] == "'=Front <b>"
    assert float(front["area"]) == pytest.approx(8400 * 0.499**2)


def test_files_of_a_turned_slide_find_their_place_on_its_copies(tmp_path):
    source, ours, point = tmp_path / "a.tif", tmp_path / "a.geojson", shapely.Point(10, 20)
    tifffile.imwrite(source, picture(96, 64), extratags=[(274, "H", 1, 6)])
    with ns.open_slide(source) as slide:
        write_annotations(ours, slide, [Annotation(point)])
    features = json.loads(ours.read_text())["features"]
    assert features[0]["geometry"]["coordinates"] != [10, 20]
    ns.compress(source, tmp_path / "a.vaez", ratio=64)
    ns.decompress(tmp_path / "a.vaez", tmp_path / "a.ome.tif")
    with ns.open_slide(tmp_path / "a.vaez") as copy:
        assert read(tmp_path / "qupath.json", json.dumps(features), copy)[0].geometry == point
    with ns.open_slide(tmp_path / "a.ome.tif") as copy:
        assert read_annotations(ours, copy)[0].geometry == point
