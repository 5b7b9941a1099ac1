import pytest

import napari_splice as ns
from tests.compression.slides import write_slide


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return write_slide(tmp_path_factory.mktemp("whole") / "slide.tiff")


@pytest.fixture(scope="session")
def compressed(source):
    return ns.compress(source, source.with_suffix(".vaez"), ratio=64)
