from pathlib import Path

import pytest
from hypothesis import settings

from napari_splice.files import HOME_VARIABLE

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of real slides, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("real slides are absent: expected them at ../shared/data")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def _home(tmp_path_factory):
    """Keep tests out of the user's folders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(HOME_VARIABLE, str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture
def fresh_home(tmp_path, monkeypatch):
    """Empty user folders, for a test that stores corrections or needs a cold cache."""
    monkeypatch.setenv(HOME_VARIABLE, str(tmp_path / "home"))
    return tmp_path / "home"
