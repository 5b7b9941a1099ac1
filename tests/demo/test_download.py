import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from napari_splice.demo import download, fetch_cmu1
from napari_splice.errors import SlideError
from napari_splice.progress import Cancelled

CONTENT = bytes(range(256)) * 4000


@pytest.fixture
def served(tmp_path, fresh_home, monkeypatch):
    """The file that a server on this computer gives out as CMU-1."""
    file = tmp_path / "served.svs"
    file.write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(
            download, "CMU1_URL", f"http://127.0.0.1:{server.server_port}/served.svs"
        )
        monkeypatch.setattr(download, "CMU1_SHA256", hashlib.sha256(CONTENT).hexdigest())
        yield file
        server.shutdown()


def test_fetched_once_with_progress(served):
    steps = []
    path = fetch_cmu1(lambda stage, done, total: steps.append(done / total))
    assert (path.name, path.read_bytes()) == ("CMU-1.svs", CONTENT)
    assert steps == sorted(steps)
    assert steps[0] < steps[-1] == 1
    served.unlink()
    assert fetch_cmu1() == path


def test_failures_leave_nothing(served, fresh_home):
    def cancel(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        fetch_cmu1(cancel)
    served.write_text("Please sign in to this network")
    with pytest.raises(SlideError, match="not the published"):
        fetch_cmu1()
    served.unlink()
    with pytest.raises(SlideError, match="could not be downloaded"):
        fetch_cmu1()
    assert not any(path.is_file() for path in fresh_home.rglob("*"))
