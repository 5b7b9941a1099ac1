"""A starter archive of real, diagnosed cases, streamed from the Pathology Atlas."""

import csv
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from napari_splice.errors import SettingError
from napari_splice.files import cache_folder, data_folder, writing
from napari_splice.location import Url, as_location
from napari_splice.progress import Progress, silent

if TYPE_CHECKING:
    from napari_splice.archive import Archive, IndexReport

SITE = "https://images.patolojiatlasi.com"
MIRROR_VARIABLE = "NAPARI_SPLICE_ATLAS"
CREDIT = "Pathology Atlas (Serdar Balc\u0131, Memorial Pathology; patolojiatlasi.com; MIT licence)"
MEGABYTES = 150
"""What building it downloads, as `benchmarks/remote.py atlas` measures it, rounded up."""
_CONNECTIONS = 6  # As a browser would. The atlas is a gift, and not a data centre.
_QUERY = "PDAC-benign-vs-malignant", "HE"  # Another patient with the first case's diagnosis.


class AtlasCase(NamedTuple):
    repository: str
    slide: str
    title: str
    organ: str
    mpp: str

    @property
    def url(self) -> Url:
        return _url(self.repository, self.slide)


def _site() -> Url:
    site = as_location(os.environ.get(MIRROR_VARIABLE) or SITE)
    if not isinstance(site, Url):
        raise SettingError(f"{MIRROR_VARIABLE} must be a URL.")
    return site


def _url(repository: str, slide: str) -> Url:
    return _site() / repository / f"{slide}.dzi"


def atlas_cases() -> list[AtlasCase]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8", newline="") as listing:
        return [AtlasCase(**row) for row in csv.DictReader(listing)]


def atlas_query() -> Url:
    """A slide to search with, which is not in the archive."""
    return _url(*_QUERY)


def atlas_notice() -> str:
    """What a user is told before anything is downloaded."""
    return (
        f"This builds an archive of {len(atlas_cases())} diagnosed cases from the {CREDIT}. "
        f"It downloads about {MEGABYTES} MB from {_site().host}, once, and can be stopped and "
        "resumed. The slides stay on that server, so viewing them needs the internet."
    )


def atlas_archive_path() -> Path:
    """Among the user's data rather than in the cache, since they may add cases of their own."""
    return data_folder("atlas") / "pathology-atlas.splice"


def open_atlas_archive(progress: Progress = silent) -> "Archive":
    """The starter archive as far as it is built; at first it is empty."""
    from napari_splice.archive import Archive
    from napari_splice.remote import fetch, limit_connections

    limit_connections(_site(), _CONNECTIONS)
    progress("Reaching the Pathology Atlas", 0, 0)
    fetch(atlas_query())  # Without a network, this fails once and not for each case.
    path = atlas_archive_path()
    return Archive.open(path) if path.exists() else Archive.create(path, None, progress)


def add_atlas_cases(archive: "Archive", progress: Progress = silent) -> "IndexReport":
    """Index the cases that the archive still lacks."""
    from napari_splice.archive import IndexReport

    present = {case.location for case in archive.cases()}
    there = [case.url for case in atlas_cases() if str(case.url) in present]
    lacking = [case for case in atlas_cases() if case.url not in there]
    report = IndexReport()
    if lacking:
        table = cache_folder("atlas") / "Pathology Atlas.csv"
        with (
            writing(table, overwrite=True) as partial,
            partial.open("w", encoding="utf-8-sig", newline="") as stream,
        ):
            rows = csv.writer(stream)
            rows.writerow(("slide", "diagnosis", "patient", "site", "mpp", "credit"))
            rows.writerows((c.url, c.title, c.repository, c.organ, c.mpp, CREDIT) for c in lacking)
        report = archive.add([case.url for case in lacking], labels=table, progress=progress)
    report.unchanged += there
    return report
