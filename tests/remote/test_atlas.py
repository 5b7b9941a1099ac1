import csv
import json
import threading
import time

import pytest
from typer.testing import CliRunner

from napari_splice.cli import app, window
from napari_splice.demo import atlas
from napari_splice.errors import SlideError
from napari_splice.remote import Downloads, fetch
from tests.remote.atlas import stand_in


def test_listed_cases_are_the_atlas_s(data, monkeypatch):
    monkeypatch.delenv(atlas.MIRROR_VARIABLE, raising=False)
    with (data / "atlas.csv").open(encoding="utf-8") as file:
        stated = {(row["repository"], row["slide"]): row for row in csv.DictReader(file)}
    cases = atlas.atlas_cases()
    assert len({case.repository for case in cases} - {atlas.atlas_query().parent.name}) == 30
    for case in cases:
        assert (case.mpp, case.organ) == (stated[case[:2]]["mpp"], stated[case[:2]]["organ"])
    assert str(cases[3].url) == "https://images.patolojiatlasi.com/BS21/HE.dzi"


def test_demo_states_its_size_first_and_resumes(troubled, monkeypatch):
    cases = stand_in(troubled, monkeypatch)
    monkeypatch.setattr(window, "_has_display", lambda: False)
    monkeypatch.setattr(window.shutil, "which", lambda _: None)
    troubled.trouble = lambda request: 503 if cases[1].repository in request[0] else None
    first = CliRunner().invoke(app, ["demo", "--atlas", "--json"])
    assert f"about {atlas.MEGABYTES} MB" in " ".join(first.stderr.split("Left out")[0].split())
    assert "503" in first.stderr and len(json.loads(first.stdout)["matches"]) == 2
    asked = []
    troubled.trouble = lambda request: asked.append(request[0].split("/")[1])
    with atlas.open_atlas_archive() as archive:
        assert atlas.add_atlas_cases(archive).added == [cases[1].url]
        assert {
            (case.diagnosis, case.patient, case.extra["credit"]) for case in archive.cases()
        } == {(case.title, case.repository, atlas.CREDIT) for case in cases}
    assert set(asked) == {cases[1].repository, atlas.atlas_query().parent.name}


def test_atlas_gets_few_connections_and_nothing_is_made_offline(troubled, monkeypatch):
    stand_in(troubled, monkeypatch)
    troubled.trouble = lambda _: 503
    with pytest.raises(SlideError, match="HTTP 503"):
        atlas.open_atlas_archive()
    assert not atlas.atlas_archive_path().exists()
    serving, counts = set(), []

    def count(_):
        serving.add(threading.get_ident())
        counts.append(len(serving))
        time.sleep(0.02)
        serving.remove(threading.get_ident())

    troubled.trouble = count
    Downloads(None, lambda _: [fetch(atlas.atlas_query()).data]).get(range(40))
    assert 1 < max(counts) <= 6
