import shutil
from dataclasses import replace

import pytest

from napari_splice.archive import Archive, index_slides
from napari_splice.embedding import make_recipe, uses_encoder
from napari_splice.embedding.encoders import loading, weights
from napari_splice.errors import ArchiveError
from napari_splice.patching import PAPER_SETTINGS
from napari_splice.progress import Cancelled
from napari_splice.slide import open_slide
from tests.archive.slides import assert_sound, sql, write_image, write_two_stains
from tests.embedding.tiny import tiny_encoder


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.getbasetemp(), seed=1)


@pytest.fixture
def small(archive):
    archive.remove(range(5, 25))
    return archive


def distances(archive):
    return [match.distance for match in archive.search(archive.cases()[0]).matches]


def test_reembedding_keeps_the_labels_and_equals_a_fresh_archive(small, other, tmp_path):
    cases, before = small.cases(), distances(small)
    assert len(small.reembed(other).added) == 4
    assert uses_encoder(small.recipe, other)
    assert small.cases() == cases
    fresh = tmp_path / "fresh.splice"
    index_slides(
        [case.path for case in cases], fresh, encoder=other, colour=small.recipe.colour, mpp=0.5
    )
    query = (
        "SELECT barcodes, vectors FROM collages JOIN vectors ON id = collage_id ORDER BY case_id"
    )
    assert sql(small.path, query) == sql(fresh, query)
    assert distances(small) != before
    assert len(small.reembed(other).unchanged) == 4
    assert_sound(small.path)


def test_a_stopped_run_leaves_the_old_vectors_in_use_and_is_taken_up(small, other):
    recipe, before = small.recipe, distances(small)

    def stop(stage, done, total):
        if stage.startswith("Re-embedding") and done == 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        small.reembed(other, stop)
    small.close()
    assert (small.recipe, distances(small)) == (recipe, before)
    assert len(small.reembed(other).added) == 1
    assert_sound(small.path)


def test_an_offline_slide_holds_the_switch_back(small, other, tmp_path):
    path = write_image(tmp_path / "a.png", "brown", 1)
    small.add(path, mpp=0.5)
    moved = path.rename(tmp_path / "b.png")
    report = small.reembed(other)
    assert [failure.path for failure in report.failed] == [path]
    assert not uses_encoder(small.recipe, other)
    small.relink(moved)
    assert small.reembed(other).added == [moved]
    assert uses_encoder(small.recipe, other)


def test_a_slide_indexed_meanwhile_is_reembedded_too(small, other, tmp_path):
    late = [write_image(tmp_path / "late.png", "brown", 2)]

    def add_one(stage, done, total):
        if stage.startswith("Re-embedding") and late:
            small.add(late.pop(), mpp=0.5)

    assert len(small.reembed(other, add_one).added) == 5
    assert_sound(small.path)


def test_work_begun_under_the_old_encoder_is_refused(small, encoder, other, tmp_path):
    with open_slide(write_two_stains(tmp_path / "two.png"), mpp=0.5) as slide:
        results = small.search_progressively(slide)
        next(results)
        small.reembed(other)
        with pytest.raises(ArchiveError, match="another encoder meanwhile"):
            next(results)

    def switch_back(stage, done, total):
        if stage.startswith("Indexing") and uses_encoder(small.recipe, other):
            small.reembed(encoder)

    with pytest.raises(ArchiveError, match="another encoder meanwhile"):
        small.add(tmp_path / "two.png", mpp=0.5, progress=switch_back)
    assert len(small) == 4


def test_the_vae_encoder_travels_in_the_archive(small, fresh_home, tmp_path, monkeypatch):
    small.reembed("vae")
    shutil.rmtree(fresh_home)  # Another computer, on which nothing says where the weights are.
    monkeypatch.setattr(loading, "_loaded", {})
    monkeypatch.setattr(weights, "ENCODERS", {})  # And a release that ships others.
    with open_slide(write_image(tmp_path / "new.png", "pink", 70), mpp=0.5) as slide:
        assert len(small.search(slide).matches) == 4
    (installed,) = fresh_home.rglob("*.safetensors")
    assert sql(small.path, "SELECT weights FROM recipes") == [(installed.read_bytes(),)]


def test_an_outdated_archive_keeps_an_encoder_that_its_lab_chose(encoder, collection, tmp_path):
    old = replace(make_recipe(encoder, PAPER_SETTINGS, colour="as scanned"), format=1)
    archive = Archive.create(tmp_path / "old.splice", old)
    archive.add(collection / "pink0.png", mpp=0.5)
    assert len(archive.reembed().added) == 1
    assert archive.recipe == make_recipe(encoder) and not archive.recipe.outdated
