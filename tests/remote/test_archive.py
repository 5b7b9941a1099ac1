"""Remote slides through the commands."""

import json
import os

import pytest
from typer.testing import CliRunner

from napari_splice.archive import Archive, index_slides
from napari_splice.cli import app
from napari_splice.errors import SlideError, TableError
from napari_splice.slide import open_slide
from napari_splice.slide.readers import main_file
from tests.archive.slides import tissue, write_table
from tests.remote.checks import assert_same
from tests.remote.slides import write_deep_zoom, write_svs

SEAL = "?Signature=SECRETSEAL"


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == status, result.output
    assert "SECRETSEAL" not in result.output and "opensesame" not in result.output
    return result


@pytest.fixture
def lab(nginx, tmp_path):
    for seed, stain in enumerate(("pink", "purple", "pink")):
        write_svs(nginx.root / f"{stain} {seed}.svs", tissue(stain, seed, (512, 512)))
    write_deep_zoom(nginx.root / "brown.dzi", tissue("brown", 0, (512, 512)), 254, mpp=0.5)
    return tmp_path / "lab.splice"


def test_table_of_urls_is_indexed_searched_and_opened(nginx, lab, tmp_path, encoder):
    logged_in = nginx.url.replace("//", "//reader:opensesame@")
    table = write_table(
        tmp_path / "cases.csv",
        "link,diagnosis,report",
        f"{nginx.url}/signed/pink 0.svs{SEAL},Pink,https://lis/report?case=17",
        f"{logged_in}/private/purple%201.svs,Purple,https://lis/1.pdf{SEAL}",
        f"{nginx.url}/brown.dzi,Brown,",
        f"{nginx.url}/none.svs{SEAL},Lost,",
    )
    options = "--archive", lab, "--encoder", encoder, "--colour", "as-scanned"
    assert "none.svs does not exist" in run("index", "--labels", table, *options, status=1).output
    report = tmp_path / "report.html"
    query = f"{nginx.url}/signed/pink 2.svs{SEAL}"
    found = json.loads(run("search", query, "--archive", lab, "--json", "--report", report).stdout)
    assert found["matches"][0]["diagnosis"] == "Pink"
    for path in (lab, report):
        assert b"SECRETSEAL" not in path.read_bytes() and b"opensesame" not in path.read_bytes()
    with Archive.open(lab) as archive:
        pink, purple, brown = archive.cases()
        assert pink.location == f"{nginx.url}/signed/pink%200.svs"
        assert (pink.extra["report"], purple.diagnosis) == ("https://lis/report?case=17", "Purple")
        assert archive.cases_named(["purple 1", f"{nginx.url}/brown.dzi"]) == [purple, brown]
        for case in (pink, purple, brown):
            with archive.open_case(case) as slide:
                assert slide.path == case.path
        main_file._SIGNED.clear()  # As after a restart.
        with pytest.raises(SlideError, match="open a fresh one"):
            archive.open_case(pink)


def test_local_and_remote_copies_are_one_case(nginx, lab, encoder):
    path, url = nginx.root / "pink 0.svs", f"{nginx.url}/moved%20here.svs"
    index_slides(path, lab, encoder=encoder, colour="as scanned")
    path.rename(nginx.root / "moved here.svs")
    with Archive.open(lab) as archive:
        relinked = archive.relink(url)
        assert ([case.location for case in relinked.relinked], relinked.missing) == ([url], [])
        report = archive.add([url, nginx.root / "moved here.svs"])
        assert (report.added, len(archive)) == ([], 1)


def test_slides_that_only_a_secret_tells_apart_get_no_others_diagnosis(
    nginx, lab, tmp_path, encoder
):
    for number, name in enumerate(("pink 0.svs", "purple 1.svs")):
        (nginx.root / name).rename(nginx.root / f"{number}.tif")
    rows = f"{nginx.url}/get?n=0,Pink", f"{nginx.url}/get?n=1,Purple"
    table = write_table(tmp_path / "cases.csv", "slide,diagnosis", *rows)
    report = index_slides([], lab, encoder=encoder, colour="as scanned", labels=table)
    assert "differ only after" in report.failed[0].reason
    assert [case.diagnosis for case in Archive.open(lab).cases()] == [None]
    with pytest.raises(TableError, match="holds no URLs"):
        index_slides([], lab, labels=write_table(table, "slide,diagnosis", "a.svs,Pink"))


def test_slide_is_compressed_from_a_server_and_its_copy_streamed(nginx, lab):
    url = f"{nginx.url}/signed/pink 0.svs{SEAL}"
    folder = f"{nginx.url}/signed/brown.dzi{SEAL}"
    said = run("compress", url, folder, "--out", nginx.root / "copies").output
    assert "pink 0.vaez saves" in said and "brown.vaez takes" in said  # Of unknown size.
    assert "brown.vaez is no smaller" not in said and "Together" not in said
    assert {path.name for path in (nginx.root / "copies").iterdir()} == {
        "pink 0.vaez",
        "brown.vaez",
    }
    assert_same(f"{nginx.url}/copies/brown.vaez", nginx.root / "copies/brown.vaez")
    with open_slide(nginx.root / "brown.dzi") as slide:
        assert slide.identity in run("info", f"{nginx.url}/copies/brown.vaez{SEAL}").stdout
    copy = nginx.root / "copies/brown.vaez"
    data = bytearray(copy.read_bytes())
    data[data.index(b"0/tiles/c/0") + 100] ^= 1
    copy.write_bytes(data)
    os.utime(copy, (1e9, 1e9))
    url, out = f"{nginx.url}/signed/copies/brown.vaez{SEAL}", nginx.root / "a.ome.tif"
    assert "of brown.vaez could not" in run("decompress", url, "--out", out, status=1).output
