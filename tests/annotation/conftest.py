import pytest

from napari_splice.slide import open_slide
from tests.export.conftest import with_bounds  # noqa: F401
from tests.slide.samples import picture
from tests.slide.scanners import write_aperio


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """900 × 700 px of 0.499 µm."""
    with open_slide(write_aperio(tmp_path_factory.mktemp("a") / "a.svs", picture())) as slide:
        yield slide
