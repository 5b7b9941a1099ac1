import numpy as np
import pytest

from napari_splice.demo import write_slide
from napari_splice.embedding import make_recipe
from napari_splice.embedding.encoders import loading
from napari_splice.slide import open_slide
from tests.embedding.tiny import tiny_encoder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return make_recipe(tiny_encoder(tmp_path_factory.mktemp("encoder")), colour="as scanned")


@pytest.fixture(scope="session")
def textures(tmp_path_factory):
    """512 px of two unlike tissues, without glass."""
    found = {}
    for pattern in ("lymphoid", "stroma"):
        path = write_slide(tmp_path_factory.mktemp("slide") / "a.tiff", pattern, 1, (1024, 1024))
        with open_slide(path) as slide:
            found[pattern] = slide.read(256, 256, 512, 512)
    return found


@pytest.fixture(scope="session")
def tiles():
    from skimage.data import immunohistochemistry

    image = immunohistochemistry()
    return [image[:224, :224], image[200:424, 250:474], np.full((224, 224, 3), 240, np.uint8)]


@pytest.fixture
def unloaded(monkeypatch):
    """As in a new process: no encoder is in memory."""
    monkeypatch.setattr(loading, "_loaded", {})
    return loading._loaded
