"""A stand-in for the Pathology Atlas, on loopback."""

from napari_splice.demo import atlas
from tests.archive.slides import STAINS, tissue
from tests.remote.slides import write_deep_zoom


def stand_in(server, monkeypatch):
    """Its first three cases, of which the query is like the first."""
    monkeypatch.setenv(atlas.MIRROR_VARIABLE, server.url)
    cases = atlas.atlas_cases()[:3]
    monkeypatch.setattr(atlas, "atlas_cases", lambda: cases)
    urls = [*(case.url for case in cases), atlas.atlas_query()]
    for seed, (url, stain) in enumerate(zip(urls, [*STAINS, "pink"], strict=True)):
        (path := server.root / url.key).parent.mkdir()
        write_deep_zoom(path, tissue(stain, seed, (1024, 1024)), 254, suffix="jpeg", mpp=0.5)
    return cases
