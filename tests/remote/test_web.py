import logging
import os
import shutil
import subprocess
import traceback
from collections import Counter

import numpy as np
import pytest
import tifffile

from napari_splice.errors import SlideError
from napari_splice.progress import silent
from napari_splice.remote import downloads, requesting, web
from napari_splice.slide import Box, open_slide
from napari_splice.slide.traversing import cell_by_cell
from tests.remote.checks import assert_same, settle
from tests.remote.servers import Nginx, free_port, program
from tests.remote.slides import write_deep_zoom, write_large, write_svs, write_zarr
from tests.slide.samples import picture
from tests.slide.scanners import write_mirax, write_philips

WRITERS = {
    "a b.svs": write_svs,
    "strips.tif": lambda path: tifffile.imwrite(path, picture(), rowsperstrip=16),
    "a.ome.tif": lambda path: tifffile.imwrite(path, picture(), tile=(64, 64), compression="lzw"),
    "a.dzi": lambda path: write_deep_zoom(path, picture(), suffix="jpeg", mpp=0.25),
    "old.ome.zarr": lambda path: write_zarr(path, picture(), "0.4"),
    "sharded": lambda path: write_zarr(path, picture(), shards=(3, 512, 512)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_slide_on_a_server_is_the_same_as_on_disk(nginx, name):
    WRITERS[name](nginx.root / name)
    assert_same(f"{nginx.url}/{name}", nginx.root / name)
    downloads._MEMORY.clear()
    assert_same(f"{nginx.url}/whole/{name}", nginx.root / name)


@pytest.mark.parametrize(
    "name",
    [
        "slides/cmu-1-small-region.svs",
        "odd-files/two-regions.ome.tif",
        "odd-files/bfconvert-jpeg2000.ome.tif",
        "odd-files/bioformats2raw.ome.zarr",
    ],
)
def test_real_slides_are_the_same(nginx, data, name):
    (nginx.root / "data").symlink_to(data)
    assert_same(f"{nginx.url}/data/{name}", data / name)


def test_only_what_is_needed_is_fetched_and_only_once(nginx):
    image, url = write_large(nginx.root / "a.tif"), f"{nginx.url}/a.tif"
    with open_slide(url) as slide, open_slide(nginx.root / "a.tif") as local:
        assert slide.identity == local.identity
        assert sum(request.sent for request in nginx.log()) < 3_400_000
        assert np.array_equal(slide.read(640, 640, 512, 512), image[640:1152, 640:1152])
    view = nginx.log()
    assert sum(request.sent for request in view) < 1.1 * 512 * 512 * 3
    assert len(view) < 16  # Neighbouring tiles share a request.
    settle()
    downloads._MEMORY.clear()
    with open_slide(url) as slide:
        assert np.array_equal(slide.read(640, 640, 512, 512), image[640:1152, 640:1152])
    assert len(nginx.log()) == 1


def test_prefetching_fetches_what_the_reads_will_need(nginx):
    write_deep_zoom(nginx.root / "a.dzi", picture(), side=64)
    boxes = [Box(70, 70, 100, 100), Box(500, 300, 130, 60)]
    with open_slide(f"{nginx.url}/a.dzi") as slide:
        nginx.log()
        slide.prefetch(boxes)
        settle()
        assert 8 <= len(nginx.log()) <= 12
        for box in boxes:
            slide.read(*box)
    assert not nginx.log()


def test_file_that_is_replaced_is_never_mixed_with_the_old(nginx):
    path, url = nginx.root / "a.tif", f"{nginx.url}/a.tif"
    write_large(path)
    with open_slide(url) as slide:
        slide.read(0, 0, 256, 256)
        other = write_large(path, seed=1)
        os.utime(path, (1e9, 1e9))
        with pytest.raises(SlideError, match="has changed since it was opened"):
            slide.read(1024, 1024, 512, 512)
    with open_slide(url) as slide:
        assert np.array_equal(slide.read(0, 0, 256, 256), other[:256, :256])


def test_large_file_without_ranges_is_refused_with_the_cause(nginx):
    write_large(nginx.root / "a.tif")
    with pytest.raises(SlideError, match=r"sends only whole files.*range requests"):
        open_slide(f"{nginx.url}/whole/a.tif")


def test_missing_empty_and_unstreamable_files_are_told_apart(nginx):
    (nginx.root / "empty.svs").touch()
    (nginx.root / "page.svs").write_text("<!doctype html><p>Log in")
    write_mirax(nginx.root / "a.mrxs", picture(), [(0, 0)])
    write_philips(nginx.root / "philips.tiff", picture())
    causes = {"none.svs": "does not exist", "none.zarr": "does not exist", "empty.svs": "is empty"}
    causes |= {"page.svs": "web page", "a.mrxs": "Download it", "philips.tiff": "Download it"}
    for name, cause in causes.items():
        with pytest.raises(SlideError, match=f"{name}.*{cause}"):
            open_slide(f"{nginx.url}/{name}")


@pytest.fixture(params=["a.tif", "a.dzi", "a.zarr"])
def unread(request, tmp_path):
    """A slide's name under `tmp_path`, and the pixels of a box that opening it does not fetch."""
    if request.param == "a.tif":
        image = write_large(tmp_path / "a.tif")
    else:
        image = picture(1100, 600)
        (write_zarr if request.param == "a.zarr" else write_deep_zoom)(
            tmp_path / request.param, image
        )
    return request.param, image[BOX.within(Box(0, 0, 0, 0))]


BOX = Box(520, 10, 200, 100)


def test_flaky_server_only_costs_retries(troubled, unread):
    attempts = Counter()

    def fail_thrice(request):
        attempts[request] += 1
        return {1: 503, 2: "cut", 3: 429}.get(attempts[request])

    with open_slide(f"{troubled.url}/{unread[0]}") as slide:
        troubled.trouble = fail_thrice
        assert np.array_equal(slide.read(*BOX), unread[1])
    assert max(attempts.values()) == 4


def test_no_trouble_becomes_damage_or_glass(troubled, unread, monkeypatch):
    monkeypatch.setattr(requesting, "_PAUSES", ())
    causes = {500: "HTTP 500", 403: "refuses", 404: "does not exist", "cut": "breaks off"}
    causes |= {"page": "web page", "stall": "does not answer in time", "trickle": "too slow"}
    with open_slide(f"{troubled.url}/{unread[0]}") as slide:
        for trouble, cause in causes.items():
            troubled.trouble = lambda _, trouble=trouble: trouble
            with monkeypatch.context() as patch, pytest.raises(SlideError, match=cause):
                if trouble in ("stall", "trickle"):
                    patch.setattr(requesting, "SILENT_SECONDS", 0.3)
                slide.read(*BOX)
            settle()
        troubled.trouble = lambda _: None
        assert np.array_equal(slide.read(*BOX), unread[1])
        assert not slide.damaged


def test_other_bytes_than_were_asked_for_are_refused(troubled, tmp_path):
    write_svs(tmp_path / "a.svs")
    troubled.trouble = lambda _: "shifted"
    with pytest.raises(SlideError, match="other bytes"):
        open_slide(f"{troubled.url}/a.svs")


def test_vanished_server_is_an_error_until_it_is_back(nginx):
    image = write_large(nginx.root / "a.tif")
    with open_slide(f"{nginx.url}/a.tif") as slide:
        nginx.stop()
        with pytest.raises(SlideError, match=r"Cannot read http.*a\.tif: its server cannot be"):
            slide.read(1024, 1024, 256, 128)
        settle()
        nginx.start()
        assert np.array_equal(slide.read(1024, 1024, 256, 128), image[1024:1152, 1024:1280])
        assert not slide.damaged


def test_logins_come_from_the_url_or_netrc_and_stay_with_their_host(nginx, tmp_path):
    write_svs(nginx.root / "a.svs")
    private = f"{nginx.url}/private/a.svs"
    (tmp_path / "netrc").write_text("default login reader password opensesame")
    with pytest.raises(SlideError, match=r"refuses.*401.*netrc"):
        open_slide(private)
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login reader password opensesame")
    assert_same(private, nginx.root / "a.svs")
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login bearer password TOKEN")
    nginx.log()
    assert_same(f"{nginx.url}/moved/a.svs?Signature=SECRETSEAL", nginx.root / "a.svs")
    with open_slide(private.replace("//", "//reader:opensesame@")) as slide:
        assert str(slide.path) == private
    open_slide(f"{nginx.url}/moved/a.svs").close()
    requests = nginx.log()
    assert {r.authorization[:6] for r in requests if r.port == nginx.port} == {"Bearer", "Basic "}
    elsewhere = {r[1:2] + r[4:6] for r in requests if r.port == nginx.other_port}
    assert elsewhere == {("/a.svs", "-", "-")}


def test_unreadable_netrc_is_named_but_not_quoted(nginx, tmp_path):
    (tmp_path / "netrc").write_text("machine h pasword opensesame")
    with pytest.raises(SlideError, match="netrc cannot be read") as raised:
        open_slide(f"{nginx.url}/a.svs")
    assert "opensesame" not in str(raised.value)


def test_signature_reaches_every_tile_but_no_log_error_or_cache(nginx, fresh_home, caplog):
    caplog.set_level(logging.DEBUG)
    write_deep_zoom(nginx.root / "a.dzi", picture())
    bare, seal = f"{nginx.url}/signed/a.dzi", "?Signature=" + "SECRETSEAL"
    with pytest.raises(SlideError, match="signed link"):
        open_slide(bare)
    assert_same(bare + seal, nginx.root / "a.dzi")
    assert_same(bare, nginx.root / "a.dzi")  # This process remembers it.
    nginx.stop()
    with pytest.raises(SlideError) as raised:
        open_slide(bare + seal)
    assert "a_files" in caplog.text
    assert "SECRETSEAL" not in caplog.text + "".join(traceback.format_exception(raised.value))
    kept = [path.read_bytes() for path in fresh_home.rglob("*") if path.is_file()]
    assert kept and not any(b"SECRETSEAL" in data for data in kept)


@pytest.mark.skipif(not (shutil.which("openssl") and program("nginx")), reason="needs both")
def test_https_needs_a_trusted_certificate_and_is_never_left(tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab "
    make += "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out lab.pem"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    write_svs(tmp_path / "a.svs")
    port = free_port()
    settings = f"""listen 127.0.0.1:{port} ssl;
        ssl_certificate lab.pem; ssl_certificate_key key.pem;
        location /plain/ {{ return 302 http://127.0.0.1:OTHER_PORT/a.svs; }}"""
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with Nginx(tmp_path, tmp_path, settings):
        with pytest.raises(SlideError, match="certificate is not trusted"):
            open_slide(f"https://127.0.0.1:{port}/a.svs")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "lab.pem"))
        web._certificates.cache_clear()
        assert_same(f"https://127.0.0.1:{port}/a.svs", tmp_path / "a.svs")
        with pytest.raises(SlideError, match="away from https"):
            open_slide(f"https://127.0.0.1:{port}/plain/a.svs")
    web._certificates.cache_clear()


def test_folders_that_only_their_query_tells_apart_share_no_cached_tile(nginx):
    images = [picture(200, 200, seed=seed) for seed in range(2)]
    for number, image in enumerate(images):
        (nginx.root / str(number)).mkdir()
        os.utime(write_deep_zoom(nginx.root / f"{number}/a.dzi", image), (1e9, 1e9))
        with open_slide(f"{nginx.url}/chosen/a.dzi?n={number}") as slide:
            assert np.array_equal(slide.read(0, 0, 200, 200), image)


def test_going_through_a_level_fetches_cells_before_their_turn(nginx):
    write_deep_zoom(nginx.root / "a.dzi", picture(), side=64)
    cells = [Box(x, 0, 64, 64) for x in range(0, 640, 64)]
    with open_slide(f"{nginx.url}/a.dzi") as slide:
        list(cell_by_cell(slide, lambda _: b"", cells, 1, "", silent))
        settle()
        nginx.log()
        slide.read(0, 0, 640, 64)
    assert not nginx.log()
