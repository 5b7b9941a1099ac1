import pytest

from napari_splice.archive import Archive
from napari_splice.demo import build_demo, collection
from napari_splice.embedding import make_recipe
from napari_splice.progress import Cancelled
from tests.embedding.tiny import tiny_encoder


def test_demo_resumes_is_cached_and_can_be_searched(tmp_path, fresh_home, monkeypatch):
    recipe = make_recipe(tiny_encoder(tmp_path))
    create = Archive.create
    monkeypatch.setattr(Archive, "create", lambda path, *_: create(path, recipe))
    monkeypatch.setattr(collection, "_CASE_SIZE", (1024, 768))
    monkeypatch.setattr(collection, "_QUERY_SIZE", (2048, 1536))

    def cancel_halfway(stage, done, total):
        if done == 8:
            raise Cancelled

    with pytest.raises(Cancelled):
        build_demo(cancel_halfway)
    demo = build_demo()
    monkeypatch.setattr(collection, "write_slide", None)
    assert build_demo() == demo
    with Archive.open(demo.archive) as archive:
        cases = archive.cases()
        result = archive.search(demo.query)
    assert len({case.patient for case in cases}) == 32
    assert all("synthetic" in case.name and "Synthetic" in case.diagnosis for case in cases)
    assert demo.query not in [case.path for case in cases]
    assert len(result.patches) >= 2
    assert len(result.matches) == 10
