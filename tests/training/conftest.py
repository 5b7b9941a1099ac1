import pytest
from PIL import Image

from tests.vae.images import tissue


@pytest.fixture(scope="session")
def slides(tmp_path_factory):
    """Three small images of real tissue."""
    folder = tmp_path_factory.mktemp("slides")
    for number in range(3):
        Image.fromarray(tissue(700, 700)[90 * number :][:512, :512]).save(folder / f"{number}.png")
    return folder
