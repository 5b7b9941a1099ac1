"""An archive with patients enough for a vote."""

import shutil

import pytest

from napari_splice.archive import Archive, index_slides
from tests.archive.slides import write_image, write_table


@pytest.fixture(scope="session")
def voting_collection(tmp_path_factory, encoder):
    """Thirty pink and thirty purple slides, each of a patient of its own."""
    folder = tmp_path_factory.getbasetemp() / "voting"
    if not folder.exists():
        rows = ["slide,diagnosis,patient,site,grade"]
        for stain, site in (("pink", "skin"), ("purple", "node")):
            for n in range(30):
                write_image(folder / f"{stain}{n:02}.png", stain, 100 + n)
                rows.append(f"{stain}{n:02},{stain} tumour,{site}-{n},{site},G{n % 3}")
        table = write_table(folder / "cases.csv", *rows)
        index_slides(
            folder,
            folder / "voting.splice",
            encoder=encoder,
            colour="as scanned",
            labels=table,
            mpp=0.5,
        )
    return folder


@pytest.fixture
def voting_archive(voting_collection, tmp_path):
    with Archive.open(shutil.copy(voting_collection / "voting.splice", tmp_path)) as opened:
        yield opened
