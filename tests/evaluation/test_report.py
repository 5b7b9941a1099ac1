import shutil
from dataclasses import replace

import numpy as np
import pytest
from bs4 import BeautifulSoup

from napari_splice.errors import OutputError
from napari_splice.evaluation import compare, evaluate, report, write_report, write_search_report
from napari_splice.evaluation.figures import chords
from tests.evaluation.moving import move

HOSTILE = '=1+1"><script>alert(1)</script>{{7*7}}'


def page(path):
    soup = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
    assert not soup.select("script, link, a, iframe")
    assert all(image["src"].startswith("data:image/jpeg") for image in soup.select("img"))
    return soup


def test_the_report_holds_every_part_and_names_stay_text(archive, tmp_path):
    for case_id in (1, *range(13, 25)):
        archive.set_value(case_id, "diagnosis", HOSTILE)
    move(archive, [1], "<img src=x>.png")
    evaluation, comparison = evaluate(archive, ranking="barcode"), compare(archive, lattice=False)
    write_report(tmp_path / "r.html", archive, evaluation, comparison, identify=True)
    soup = page(tmp_path / "r.html")
    rows = [[cell.text for cell in row.select("th, td")] for row in soup.select(".matrix tr")]
    assert rows[1:] == [[HOSTILE, "12", "1", ""], ["pink tumour", "", "11", ""]]
    assert [title.text for title in soup.select(".miss title")] == [f"{HOSTILE} → pink tumour: 1"]
    assert len(soup.select("svg circle title")) == 3 * 9
    (miss,) = soup.select(".card")
    assert "<img src=x>.png" in miss.text
    assert len(miss.select("img")) == 2


def test_many_labels_are_drawn_as_the_commonest_and_the_rest(archive, monkeypatch):
    monkeypatch.setattr(report, "_LABELS_DRAWN", 1)
    evaluation = evaluate(archive, "grade", "barcode")
    names, matrix = report._drawn_confusion(evaluation)
    assert names == ["G0", "2 others, as one", "no vote"]
    assert matrix.sum(axis=1).tolist() == [8, 16]
    assert matrix[:, -1].sum() == evaluation.confusion()[:, -1].sum()


def test_captions_of_thin_arcs_do_not_overlap():
    confusion = np.hstack([np.diag([1000] + [1] * 20), np.zeros((21, 1), int)])
    captions = chords([str(n) for n in range(22)], confusion).captions
    left = sorted(caption.y for caption in captions if caption.x < 0)
    assert len(left) >= 20
    assert np.diff(left).min() >= 14.9


def test_a_search_report_shows_every_voter(archive, collection, tmp_path):
    result = archive.search(collection / "pink0.png", top=2)
    write_search_report(tmp_path / "s.html", archive, HOSTILE, replace(result, notes=["<b>"]))
    soup = page(tmp_path / "s.html")
    assert (soup.h1.text, soup.li.text) == (f"Cases like {HOSTILE}", "<b>")
    assert len(soup.select(".votes")) == soup.text.count("·\xa0votes") == 5
    assert soup.select_one(".verdict").text.startswith("No vote: too few cases")
    assert [cell.text for cell in soup.select(".differential td")] == [
        "pink tumour",
        "",
        "100%",
        "5",
        "5",
    ]


@pytest.mark.parametrize("identify", [False, True])
def test_reports_name_other_patients_and_their_files_only_when_asked(archive, tmp_path, identify):
    archive.set_value(1, "diagnosis", "purple tumour")
    result = archive.search(archive.cases()[0])
    write_search_report(tmp_path / "s.html", archive, "query", result, identify=identify)
    move(archive, [9])
    comparison = compare(archive, lattice=False)
    write_report(tmp_path / "r.html", archive, evaluate(archive), comparison, identify=identify)
    searched, evaluated = (page(tmp_path / name).text for name in ("s.html", "r.html"))
    assert [".png" in searched, "skin-1" in searched, ".png" in evaluated] == [identify] * 3
    assert ("Case 1" in evaluated) != identify


def test_a_report_replaces_only_html_and_only_when_asked(archive, collection, tmp_path):
    (tmp_path / "old.html").write_text("<p>")
    shutil.copy(collection / "pink0.png", tmp_path / "slide.html")
    for name, overwrite in (("old.html", False), ("slide.html", True), ("lab.splice", True)):
        with pytest.raises(OutputError):
            report.check_report_path(tmp_path / name, overwrite)
    write_report(tmp_path / "old.html", archive, evaluate(archive), overwrite=True)
    assert "compare --report" in page(tmp_path / "old.html").text
