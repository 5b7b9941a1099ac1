import csv
import json

import pytest
from typer.testing import CliRunner

from napari_splice.archive import Archive
from napari_splice.cli import app
from napari_splice.patching import PAPER_SETTINGS
from tests.archive.slides import sql, write_image, write_table
from tests.embedding.tiny import tiny_encoder


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(*arguments, status=0):
    return json.loads(run(*arguments, "--json", status=status).stdout)


def test_an_archives_life_on_the_command_line(tmp_path, encoder):
    at = "--archive", tmp_path / "lab.splice"
    for n in range(3):
        write_image(tmp_path / "in" / f"[b]{n}.png", "pink", n)
    (tmp_path / "in" / "bad.svs").write_text("no slide")
    report = as_json("index", tmp_path / "in", *at, "--encoder", encoder, "--mpp", 0.5, status=1)
    assert (len(report["added"]), report["unchanged"]) == (3, [])
    assert report["failed"][0]["slide"] == "bad.svs"
    assert (
        run("index", tmp_path / "in" / "[b]0.png", *at).stdout
        == "0 added, 1 unchanged, 0 failed.\n"
    )

    table = write_table(tmp_path / "t.csv", "slide,diagnosis,patient", "[b]1,Naevus,007", "x,y,")
    labelled = run("label", table, *at)
    assert (labelled.stdout, "row 3" in labelled.stderr) == ("Labelled 1 of 3 slides.\n", True)
    (listed,) = as_json("list", *at, "--where", "diagnosis=naevus")["slides"]
    assert (listed["slide"], listed["diagnosis"], listed["patient"]) == (
        "[b]1.png",
        "Naevus",
        "007",
    )
    assert run("list", *at).stdout.splitlines()[2].split() == ["2", "[b]1.png", "Naevus", "007"]

    (tmp_path / "in").rename(tmp_path / "moved")
    assert len(as_json("relink", tmp_path / "moved", *at)["relinked"]) == 3
    run("remove", "[b]0", "typo", *at, status=1)
    assert len(as_json("remove", "[b]0", "--case", 3, *at)["slides"]) == 1
    run("reembed", *at, "--encoder", tiny_encoder(tmp_path, seed=1))
    assert as_json("list", *at)["slides"][0]["diagnosis"] == "Naevus"


def test_a_long_list_is_tab_separated(archive, monkeypatch):
    monkeypatch.setattr("napari_splice.cli.archive._ALIGNED_ROWS", 10)
    lines = run("list", "--archive", archive.path).stdout.splitlines()
    assert (len(lines), lines[1].split("\t")[:3]) == (25, ["1", "pink0.png", "pink tumour"])


def test_search_prints_matches_and_writes_its_files(archive, collection, tmp_path):
    query = "search", collection / "purple0.png", "--archive", archive.path
    result = as_json(*query, "--top", 3, "--ranking", "barcode", "--where", "lab=lab 1")
    assert [match["diagnosis"] for match in result["matches"]] == ["purple tumour"] * 3
    assert (result["differential"][0]["value"], {match["lab"] for match in result["matches"]}) == (
        "purple tumour",
        {"lab 1"},
    )
    ring = [[0, 0], [200, 0], [200, 200], [0, 200], [0, 0]]
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    drawn = as_json(*query, "--within", tmp_path / "a.geojson")
    assert drawn == as_json(*query, "--region", "0,0,200,200")

    files = "--report", tmp_path / "s.html", "--out", tmp_path / "s.csv"
    printed = run(*query, *files)
    assert printed.stdout.splitlines()[-1].startswith("No vote: too few cases like this")
    assert "patient node-0" in printed.stderr
    assert "purple tumour" in (tmp_path / "s.html").read_text(encoding="utf-8")
    with (tmp_path / "s.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["diagnosis"] == "purple tumour"
    assert "exists already" in run(*query, *files, status=1).stderr


def test_evaluate_and_compare_print_their_scores(archive, tmp_path):
    at = "--archive", archive.path
    scores = as_json("evaluate", *at, "--label", "site")
    for rule in ("top1", "mv3", "mv5"):
        assert [scores[rule][name] for name in ("accuracy", "precision", "recall", "f1")] == [1] * 4
    assert "1.00 (0.74–1.00)" in run("evaluate", *at, "--ranking", "barcode").stdout
    methods = as_json("compare", *at, "--report", tmp_path / "r.html")["methods"]
    assert [method["top1"]["accuracy"] for method in methods] == [1] * 10
    assert "Whole lattice" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "command",
    [["list"], ["label", "t.csv"], ["remove", "a"], ["relink", "."], ["search", "a"], ["evaluate"]],
)
def test_a_missing_archive_gets_one_sentence_and_is_not_made(tmp_path, command):
    result = run(*command, "--archive", tmp_path / "typo.splice", status=1)
    assert result.stderr == f"Error: The archive {tmp_path / 'typo.splice'} does not exist.\n"
    assert (result.stdout, list(tmp_path.iterdir())) == ("", [])


def test_labels_are_edited_merged_traced_and_undone(archive, collection, tmp_path):
    at = "--archive", archive.path
    assert run("edit", "pink0", "pink tumor", *at).stdout == "Change 2: 1 value.\n"
    again = run("index", collection, "--labels", collection / "cases.csv", *at)
    assert again.stdout == "0 added, 24 unchanged, 0 failed. 1 conflict.\n"
    assert "keeps the diagnosis “pink tumor”; the table says “pink tumour”" in again.stderr
    assert run("merge", *at).stdout == "“pink tumour”, “pink tumor”\n"
    assert len(as_json("merge", "pink tumor", "--into", "pink tumour", *at)["edits"]) == 1

    table = write_table(tmp_path / "t.csv", "Nr,Fall,Befund", "pink1,X9,lymphoma")
    assert "--column" in run("label", table, *at, status=1).stderr
    other = run("label", table, "--column", "slide=Nr", "--column", "diagnosis=Befund", *at)
    assert other.stdout == "Labelled 1 of 24 slides. 1 value replaced.\n"
    assert "“pink tumour” → “lymphoma”" in other.stderr
    assert "undo 4" in other.stderr
    run("undo", 4, *at)
    assert archive.cases()[1].diagnosis == "pink tumour"
    assert "table t.csv (undone)" in run("history", *at).stdout
    assert [change["id"] for change in as_json("history", "pink0", *at)["changes"]] == [3, 2, 1]


def test_index_says_what_is_lacking_and_groups_its_errors(archive, tmp_path):
    for n in range(8):
        write_image(tmp_path / "in" / f"{n}.png", "brown", n)
    (tmp_path / "in" / "z.kfb").write_text("x")
    command = "index", tmp_path / "in", "--archive", archive.path
    assert len(as_json(*command, "--dry-run", status=1)["no_calibration"]) == 8
    lines = run(*command, status=1).stderr.splitlines()
    assert lines[0].endswith("8 without a calibration.")
    assert "z.kfb" in lines[1]
    assert "and 3 more like that" in "".join(lines)


def test_check_names_and_repairs(archive):
    sql(archive.path, "UPDATE vectors SET shares = zeroblob(8) WHERE collage_id = 2")
    at = "--archive", archive.path
    assert "Damaged: pink1.png (case 2)" in run("check", *at, "--dry-run", status=1).stdout
    assert [case["slide"] for case in as_json("check", *at)["repaired"]] == ["pink1.png"]


def test_the_papers_pipeline_is_an_archives_own_until_it_is_changed(tmp_path, encoder):
    slide, path = write_image(tmp_path / "a.png", "pink", 1), tmp_path / "lab.splice"
    options = "--archive", path, "--encoder", encoder

    def settings():
        recipe = Archive.open(path).recipe
        return recipe.collage, recipe.colour

    run("index", slide, *options, "--paper", "--mpp", 0.5)
    assert settings() == (PAPER_SETTINGS, "as scanned")
    refusal = run("index", slide, *options, "--colour", "normalised", status=1)
    assert "Re-embed it" in refusal.stderr
    run("reembed", *options, "--colour", "normalised")
    assert settings() == (PAPER_SETTINGS, "normalised")
