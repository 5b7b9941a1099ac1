"""A slide and its copies are one case, which never rests on lossy pixels unmarked."""

import shutil

import numpy as np
import pytest

import napari_splice as ns
from napari_splice.archive import index_slides
from napari_splice.errors import TrainingError
from napari_splice.export import write_collage
from napari_splice.patching import select, survey
from napari_splice.training.sampling import Sampling, sample_slides
from tests.compression.slides import write_slide
from tests.embedding.tiny import tiny_encoder
from tests.vae.images import tissue

MARK = {"indexed from": "Lossy copy, compressed 64:1"}


@pytest.fixture
def index(tmp_path):
    def run(*paths, **options):
        index_slides(paths, tmp_path / "lab.splice", encoder=encoder, **options)
        return ns.Archive.open(tmp_path / "lab.splice")

    encoder = tiny_encoder(tmp_path)
    return run


def state(archive):
    case = archive.cases()[0]
    return case.name, case.extra


def vector(archive):
    return archive.patches(archive.cases()[0])[0].vector


def test_a_copy_is_marked_until_its_original_is_indexed(compressed, source, index, tmp_path):
    other = write_slide(tmp_path / "other.tiff", tissue(200, 256))
    archive = index(compressed.path)
    lossy = vector(archive)
    assert state(archive) == ("slide.vaez", MARK)
    assert any("lossy copies" in note for note in archive.search(other).notes)
    archive.relink(source)
    assert state(archive) == ("slide.tiff", MARK)
    assert archive.add(source).added == [source]
    assert state(archive) == ("slide.tiff", {}) and not np.array_equal(vector(archive), lossy)
    assert archive.add([compressed.path, source]).added == []


def test_a_correction_is_embedded_from_the_original(compressed, source, index, tmp_path):
    (table := tmp_path / "cases.csv").write_text("slide,diagnosis,mpp\nslide,adenoma,0.4")
    archive = index(source)
    assert archive.add(compressed.path, labels=table).added == [source]
    assert state(archive) == ("slide.tiff", {}) and archive.cases()[0].mpp == 0.4


def test_relinking_prefers_the_original(compressed, source, index, tmp_path):
    archive = index(first := shutil.copy(source, tmp_path / "first.tiff"))
    first.unlink()
    archive.relink([compressed.path, source])
    assert archive.cases()[0].path == source


def test_reembedding_from_a_copy_marks_the_case(compressed, source, index, tmp_path):
    archive = index(first := shutil.copy(source, tmp_path / "first.tiff"))
    first.unlink()
    archive.relink(compressed.path)
    assert state(archive) == ("slide.vaez", {})
    archive.reembed("vae")
    assert state(archive) == ("slide.vaez", MARK)


def test_a_decompressed_file_is_still_a_lossy_copy(compressed, source, index, tmp_path):
    out = ns.decompress(compressed.path, tmp_path / "out.ome.tif").path
    with ns.open_slide(out) as slide, ns.open_slide(compressed.path) as copy:
        assert slide.lossy == copy.lossy
        assert slide.lossy.described(slide.lossy.describe(slide.size), (500, 500)) is None
    assert state(index(out)) == ("out.ome.tif", MARK)
    assert state(archive := index(source)) == ("slide.tiff", {}) and len(archive) == 1


def test_patches_of_a_copy_say_so(compressed, tmp_path):
    with ns.open_slide(compressed.path) as slide:
        write_collage(tmp_path / "patches", slide, select(survey(slide).lattice))
    assert {path.name[:12] for path in (tmp_path / "patches").iterdir()} == {"slide_lossy_"}


def test_no_model_is_trained_on_copies(compressed):
    with pytest.raises(TrainingError, match="all compressed copies"):
        sample_slides([compressed.path], Sampling(64, 0.9, 4, 0, 5), 0)
