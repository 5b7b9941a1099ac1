import os

import pytest

from napari_splice.remote import downloads, requesting, web
from napari_splice.slide.readers import main_file
from tests.archive.fixtures import encoder  # noqa: F401
from tests.remote.checks import settle
from tests.remote.servers import Nginx, Troubled, program


@pytest.fixture(autouse=True)
def _no_past(fresh_home, monkeypatch, tmp_path):
    """Nothing is cached or remembered, and none of the user's own credentials is in reach."""
    for name in list(os.environ):
        if name.upper().startswith(("AWS_", "GOOGLE_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    for name in ("NETRC", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr(requesting, "_PAUSES", (0, 0, 0))
    for memory in (
        downloads._MEMORY,
        requesting._SERVERS,
        web._LOGINS,
        web._environment.cache,
        main_file._SIGNED,
    ):
        memory.clear()
    yield
    settle()
    downloads.DISK_CACHE.close()
    web._ADAPTER.close()


@pytest.fixture
def nginx(tmp_path):
    """Its files are also under /whole without ranges, /private with a login and /signed."""
    if not program("nginx"):
        pytest.skip("nginx is not installed")
    root = tmp_path / "served"
    root.mkdir()
    (tmp_path / "users").write_text("reader:{PLAIN}opensesame\n")
    locations = f"""
        location /whole/ {{ alias {root}/; max_ranges 0; }}
        location /private/ {{ alias {root}/; auth_basic lab; auth_basic_user_file users; }}
        location /signed/ {{ alias {root}/; if ($arg_Signature != SECRETSEAL) {{ return 403; }} }}
        location ~ ^/moved/(.*) {{ return 302 http://localhost:OTHER_PORT/$1; }}
        location ~ ^/chosen/(.*) {{ try_files /$arg_n/$1 =404; }}
        location = /get {{ try_files /$arg_n.tif =404; }}
    """
    with Nginx(tmp_path, root, locations) as server:
        yield server


@pytest.fixture
def troubled(tmp_path):
    with Troubled(tmp_path) as server:
        yield server
