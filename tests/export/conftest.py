import pytest

from napari_splice.patching import PAPER_SETTINGS, select, survey
from napari_splice.slide import open_slide
from tests.archive.fixtures import archive, collection, empty, encoder  # noqa: F401
from tests.patching.slides import MPP, opened, two_pieces
from tests.slide.scanners import write_leica


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    with opened(tmp_path_factory.mktemp("plain"), two_pieces()) as slide:
        yield slide


@pytest.fixture(scope="module")
def collage(slide):
    return select(survey(slide).lattice, PAPER_SETTINGS)


@pytest.fixture(scope="module")
def with_bounds(tmp_path_factory):
    """The same image as `slide`, scanned at (384, 256) of a larger glass."""
    path = tmp_path_factory.mktemp("bounds") / "leica.scn"
    with open_slide(write_leica(path, two_pieces(), (384, 256), (2048, 1280)), MPP) as slide:
        assert slide.bounds == (384, 256, 1152, 640)
        yield slide
