"""Fetching weights, from a stand-in for the hub on the loopback interface."""

import hashlib
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub import constants

from napari_splice.embedding import ENCODERS, Recipe, load_encoder, make_recipe
from napari_splice.embedding.encoders.hub import fetch
from napari_splice.embedding.encoders.naming import resolve
from napari_splice.errors import ModelError
from napari_splice.progress import Cancelled, silent
from tests.embedding.tiny import tiny_encoder

COMMIT = "c0" * 20


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        repository, _, rest = self.path[1:].partition("/resolve/")
        file = self.server.folder / rest.partition("/")[2]
        status, code, body = 200, "", b""
        if repository == "MahmoodLab/UNI2-h":
            status, code = 403, "GatedRepo"
        elif repository == "lab/forbidden":
            status = 403
        elif repository != "lab/tiny":
            status, code = 404, "RepoNotFound"
        elif not file.is_file():
            status, code = 404, "EntryNotFound"
        else:
            body = file.read_bytes()
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        if self.path.endswith(".safetensors"):
            self.server.released.wait(20)
        with suppress(OSError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch, fresh_home, unloaded):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.requests = Path(tiny_encoder(tmp_path)), []
        server.released = threading.Event()
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.released.set()
        server.shutdown()


def test_weights_are_fetched_once_with_progress(hub, unloaded):
    size = (hub.folder / "model.safetensors").stat().st_size

    def progress(stage, done, total):
        if "Fetching lab/tiny" in stage and total == size:
            hub.released.set()

    recipe = make_recipe("lab/tiny", progress=progress)
    assert hub.released.is_set()
    hub.requests.clear()
    unloaded.clear()
    assert make_recipe("hf-hub:lab/tiny") == recipe
    assert hub.requests == []


def test_a_stalled_download_can_be_cancelled_and_tried_again(hub):
    def cancel(stage, done, total):
        if total > 10_000:
            raise Cancelled

    with pytest.raises(Cancelled):
        make_recipe("lab/tiny", progress=cancel)
    hub.released.set()
    assert make_recipe("lab/tiny").weights == make_recipe(str(hub.folder)).weights


def test_another_computer_fetches_the_recipes_own_revision(hub, unloaded, tmp_path, monkeypatch):
    hub.released.set()
    text = make_recipe("lab/tiny").to_json()
    unloaded.clear()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "other hub"))
    monkeypatch.setenv("NAPARI_SPLICE_HOME", str(tmp_path / "other home"))
    load_encoder(Recipe.from_json(text))
    assert hub.requests[-1] == f"/lab/tiny/resolve/{COMMIT}/model.safetensors"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("uni2-h", "is gated.*hf auth login"),
        ("lab/typo", "no public model"),
        ("lab/forbidden", "answered with HTTP status 403"),
    ],
)
def test_a_refusal_says_what_to_do(hub, name, words):
    with pytest.raises(ModelError, match=words):
        make_recipe(name)


def test_without_network_and_weights_there_is_a_message(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match=r"not on this computer.*cannot be reached"):
        make_recipe("dino-s16")


def test_a_copy_of_the_published_weights_stands_in_for_the_hub(hub, monkeypatch):
    local = make_recipe(str(hub.folder))
    spec = replace(ENCODERS["dino-s16"], network=local.network, digest=local.weights)
    monkeypatch.setitem(ENCODERS, "dino-s16", spec)
    assert make_recipe("dino-s16").weights == local.weights
    assert hub.requests == []


@pytest.mark.parametrize("name", ["phikon", "midnight", "uni2-h", "kaiko-s16"])
def test_weights_on_this_computer_send_nothing_to_the_hub(hub, tmp_path, name):
    (file := tmp_path / "lone.safetensors").touch()
    assert resolve(f"{name}={file}", silent).network == ENCODERS[name].network
    assert hub.requests == []


def test_bytes_that_two_bars_count_are_counted_once(hub, monkeypatch):
    seen, counted = [], threading.Event()

    def as_xet_does(repository, name, revision, tqdm_class):
        for bar in tqdm_class(total=100), tqdm_class(total=100):
            bar.update(40)
        counted.set()
        hub.released.wait(20)
        return name

    def progress(stage, done, total):
        if seen:
            hub.released.set()
        if counted.is_set():
            seen.append((done, total))

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", as_xet_does)
    fetch("lab/tiny", ["model.safetensors"], progress)
    assert seen[-1] == (40, 100)
