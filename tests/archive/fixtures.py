"""An archive of twelve pink and twelve purple slides, two to a patient."""

import shutil

import pytest

from napari_splice.archive import Archive, index_slides
from tests.archive.slides import write_image, write_table
from tests.embedding.tiny import tiny_encoder

_built = {}


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="session")
def collection(tmp_path_factory, encoder):
    """The folder of the slides, their cases.csv and lab.splice. Not to be changed."""
    # Each conftest that imports this fixture has a copy of it.
    if not _built:
        folder = tmp_path_factory.mktemp("collection")
        rows = ["slide,diagnosis,patient,site,lab,grade"]
        for stain, site in (("pink", "skin"), ("purple", "node")):
            for n in range(12):
                write_image(folder / f"{stain}{n}.png", stain, n)
                rows.append(
                    f"{stain}{n},{stain} tumour,{site}-{n // 2},{site},lab {n % 2},G{n % 3}"
                )
        table = write_table(folder / "cases.csv", *rows)
        report = index_slides(
            folder,
            folder / "lab.splice",
            encoder=encoder,
            colour="as scanned",
            labels=table,
            mpp=0.5,
        )
        assert (len(report.added), report.failed, report.problems) == (24, [], [])
        _built["folder"] = folder
    return _built["folder"]


@pytest.fixture
def archive(collection, tmp_path):
    """A copy of the archive, to change at will."""
    with Archive.open(shutil.copy(collection / "lab.splice", tmp_path)) as opened:
        yield opened


@pytest.fixture
def empty(collection, tmp_path):
    return Archive.create(tmp_path / "new.splice", Archive.open(collection / "lab.splice").recipe)
