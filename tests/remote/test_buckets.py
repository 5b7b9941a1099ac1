"""Against moto, at an endpoint on loopback. It also answers as Google's XML API does."""

import json
import sys

import pytest

from napari_splice.errors import SlideError
from napari_splice.location import as_location
from napari_splice.remote import buckets
from napari_splice.slide import find_slides, neighbour, open_slide
from tests.remote.checks import assert_same
from tests.remote.servers import Process
from tests.remote.slides import write_deep_zoom, write_svs, write_zarr
from tests.slide.samples import picture

SLIDES = ["a 2.svs", "a 10.svs", "deep/b.dzi", "deep/c.ome.zarr", "deep/unnamed"]


@pytest.fixture(scope="module")
def moto(tmp_path_factory):
    """Its bucket `lab` is public but for private/, and holds `server.folder / "2024"`."""
    import boto3

    server = Process(tmp_path_factory.mktemp("moto"))
    server.command = [sys.executable, "-m", "moto.server", "-H127.0.0.1", f"-p{server.port}"]
    year, small = server.folder / "2024", picture(300, 280)
    (year / "deep").mkdir(parents=True)
    for seed, name in enumerate(SLIDES[:2]):
        write_svs(year / name, picture(seed=seed))
    write_deep_zoom(year / SLIDES[2], small, side=254)
    write_zarr(year / SLIDES[3], small, shards=(3, 512, 512))
    write_zarr(year / SLIDES[4], small, "0.4", "yxc")
    (year / "empty.txt").touch()
    with server:
        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
        client = boto3.client("s3", "eu-west-1", endpoint_url=server.url, **keys)
        client.create_bucket(
            Bucket="lab", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"}
        )
        for path in filter(lambda path: path.is_file(), year.rglob("*")):
            key = path.relative_to(server.folder).as_posix()
            client.put_object(Bucket="lab", Key=key, Body=path.read_bytes(), ACL="public-read")
        client.put_object(Bucket="lab", Key="2024/")  # As a console makes a folder.
        client.put_object(
            Bucket="lab", Key=f"private/{SLIDES[0]}", Body=(year / SLIDES[0]).read_bytes()
        )
        client.close()
        yield server


@pytest.fixture(autouse=True)
def _endpoints(_no_past, moto, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto.url)
    monkeypatch.setenv("GOOGLE_BASE_URL", moto.url)
    monkeypatch.setattr(buckets, "_AMAZON", moto.url)


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_public_prefix_is_a_folder_of_the_same_slides(moto, scheme):
    found = find_slides([f"{scheme}://lab/2024/"])
    assert list(map(str, found)) == [f"{scheme}://lab/2024/{name}" for name in SLIDES]
    for url, name in zip(found, SLIDES, strict=True):
        assert_same(url, moto.folder / "2024" / name)
    assert (neighbour(found[0], 1), neighbour(found[0], -1)) == (found[1], None)


def test_what_is_not_there_is_said_so():
    for address in ("s3://lab/none.svs", "s3://none/a.svs", "s3://lab/2025"):
        with pytest.raises(SlideError, match=f"{address} does not exist"):
            open_slide(find_slides([address])[0])
    with pytest.raises(SlideError, match="is empty"):
        open_slide("s3://lab/2024/empty.txt")


def test_private_slide_opens_with_a_profile(moto, tmp_path, monkeypatch):
    with pytest.raises(SlideError, match=r"refuses s3://lab/private/a 2\.svs.*logged in with aws"):
        open_slide("s3://lab/private/a 2.svs")
    monkeypatch.setenv("AWS_PROFILE", "lab")
    with pytest.raises(SlideError, match="ProfileNotFound"):
        open_slide("s3://lab/private/a 2.svs")
    profile = "[lab]\naws_access_key_id = dummy\naws_secret_access_key = dummy"
    (tmp_path / "aws_shared_credentials_file").write_text(profile)
    assert_same("s3://lab/private/a 2.svs", moto.folder / "2024" / SLIDES[0])


def test_google_account_is_used_and_a_broken_one_is_not_quoted(moto, tmp_path, monkeypatch):
    monkeypatch.setenv("GOOGLE_BEARER_TOKEN", "dummy")
    assert_same("gs://lab/private/a 2.svs", moto.folder / "2024" / SLIDES[0])
    monkeypatch.delenv("GOOGLE_BEARER_TOKEN")
    monkeypatch.setenv("GOOGLE_SERVICE_ACCOUNT_KEY", json.dumps("opensesame"))
    with pytest.raises(SlideError, match="gcloud credentials cannot be used") as raised:
        open_slide("gs://lab/private/a 2.svs")
    assert "opensesame" not in str(raised.value)


def test_no_metadata_service_is_asked_unless_the_user_says_so(troubled, monkeypatch):
    asked = []
    monkeypatch.setattr(troubled, "verify_request", lambda *_: asked.append(True))
    for name in ("AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_ENDPOINT"):
        monkeypatch.setenv(name, troubled.url)
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    open_slide("s3://lab/2024/a 2.svs").close()
    assert not asked


def test_bucket_is_asked_in_its_own_region(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("AWS_REGION", "us-west-2")
    assert buckets._s3_options(as_location("s3://lab"))["region"] == "eu-west-1"


def test_flaky_and_vanished_endpoints(moto, troubled, tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    write_svs(tmp_path / "lab/a.svs")
    monkeypatch.setenv("AWS_ENDPOINT_URL", troubled.url)
    troubles = iter([503, "cut", 500])
    troubled.trouble = lambda _: next(troubles, None)
    assert_same("s3://lab/a.svs", tmp_path / "lab/a.svs")
    troubled.server_close()
    with pytest.raises(SlideError, match=r"s3://lab/a\.svs: its server cannot be reached"):
        open_slide("s3://lab/a.svs")
