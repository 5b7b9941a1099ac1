import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_splice.errors import SlideError
from napari_splice.location import Url, as_location, without_secrets


@pytest.mark.parametrize(
    ("typed", "stored", "name"),
    [
        (' "HTTPS://Lab.example/a b.svs"\n', "https://lab.example/a%20b.svs", "a b.svs"),
        ("https://me:p@ss@lab.example/a.svs#top", "https://lab.example/a.svs", "a.svs"),
        ("https://h/a.svs?X-Amz-Signature=1&versionId=7", "https://h/a.svs?versionId=7", "a.svs"),
        ("https://h/a.svs?never_seen_before=1", "https://h/a.svs", "a.svs"),
        ("https://h/..%2F..%2Fa.svs", "https://h/..%2F..%2Fa.svs", "a.svs"),
        ("s3://bucket/ç #1?.ome.zarr/", "s3://bucket/ç #1?.ome.zarr", "ç #1?.ome.zarr"),
        (Path("gs://bucket/a.svs"), "gs://bucket/a.svs", "a.svs"),
    ],
)
def test_url_is_stored_in_one_spelling_and_without_secrets(typed, stored, name):
    url = as_location(typed)
    assert (str(url), url.name) == (stored, name)
    assert pickle.loads(pickle.dumps(url)) == url


@given(
    st.sampled_from(["https://", "s3://", "http://h/"]), st.text("ab/?#%@:&=[] .é\\", max_size=12)
)
def test_any_text_is_refused_or_reads_back(start, rest):
    try:
        url = as_location(start + rest)
    except SlideError:
        return
    assert isinstance(url, Url)
    assert as_location(str(url)).name.strip() == url.name.strip()


@given(st.text("abcdefXYZ-_", min_size=5))
def test_no_unknown_parameter_is_shown(name):
    url = as_location(f"https://me:HIDDEN@h/a.dzi?{name}=HIDDEN")
    assert "HIDDEN" not in f"{url} {url!r} {url.parent / 'tile'} {url.name}"
    assert (url.parent / "tile").signed == f"https://h/tile?{name}=HIDDEN"


def test_other_schemes_are_named_and_paths_are_left_alone():
    with pytest.raises(SlideError, match="start with ftp://"):
        as_location("ftp://me:word@host/a.svs")
    assert as_location("C:/slides/s3.svs") == Path("C:/slides/s3.svs")


def test_link_that_is_no_slide_keeps_its_query_unless_signed():
    assert without_secrets("https://lis/report?case=17") == "https://lis/report?case=17"
    assert without_secrets("https://lis/a.pdf?sv=1&sig=x") == "https://lis/a.pdf"
