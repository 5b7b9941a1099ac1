"""S3 and Google Cloud Storage, through obstore.

Both libraries would ask a cloud machine's metadata service for credentials if they found none.
A laptop waits seconds for that, so without credentials requests are anonymous instead.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import obstore
from cachetools import LRUCache, cached
from obstore import exceptions
from obstore.store import GCSStore, S3Store

from napari_splice.errors import SlideError
from napari_splice.location import Url
from napari_splice.remote import requesting
from napari_splice.remote.requesting import Hiccup, Reply, Span, Unavailable, persist

_GOOGLE_CREDENTIALS = tuple(
    f"GOOGLE_{name}" for name in ("APPLICATION_CRED", "SERVICE_ACCOUNT", "BEARER_TOKEN")
)
_AMAZON = "https://s3.amazonaws.com"


def get(url: Url, span: Span | None) -> Reply:
    options: Any = {}
    if span is not None:
        start, end = span
        options["range"] = span if end else {"suffix": -start} if start < 0 else {"offset": start}
    if not url.key:
        raise requesting.absent(url)
    with _asking(url):
        try:
            result = obstore.get(_store(url), url.key, options=options)
        except exceptions.GenericError as error:
            if "416 Range Not Satisfiable" in str(error):
                return Reply(b"", 0, "")
            raise
        meta = result.meta
        if len(range(*result.range)) > requesting.LARGEST_PIECE:
            raise requesting.too_large(url)
        # A folder's description may be the same for a new slide, so its time counts too.
        version = f"{meta['e_tag']} {meta['last_modified']}"
        return Reply(bytes(result.bytes()), meta["size"], version)


def contents(folder: Url) -> tuple[list[Url], list[Url]]:
    """The files and the folders directly under a prefix."""

    def request() -> Any:
        with _asking(folder):
            return obstore.list_with_delimiter(_store(folder), folder.key or None)

    found, top = persist(folder, request), Url(folder.scheme, folder.host, "")
    files = [top / entry["path"] for entry in found["objects"] if entry["path"] != folder.key]
    return files, [top / prefix for prefix in found["common_prefixes"]]


@contextmanager
def _asking(url: Url) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise requesting.absent(url) from None
    except (exceptions.BaseError, ValueError) as error:
        found = re.search(r"status code: (\d{3})", str(error))
        status = int(found[1]) if found else 0
        if status == 404:
            raise requesting.absent(url) from None
        if 300 <= status < 500 and status not in (408, 429):
            raise Unavailable(
                f"The bucket refuses {url} (HTTP {status}). Check the name, and that you are "
                f"logged in with {'aws' if url.scheme == 's3' else 'gcloud'}."
            ) from None
        if status:
            raise Hiccup(f"is busy or out of order (HTTP {status})", "Try again later.") from None
        if isinstance(error, ValueError | exceptions.InvalidPathError):
            raise SlideError(f"{url} is no valid name in a bucket.") from None
        raise Hiccup("cannot be reached, or breaks off") from None


def _settings(url: Url) -> tuple[object, ...]:
    """A store is made anew when the user's settings change."""
    names = [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_"))]
    return url.scheme, url.host, *((name, os.environ[name]) for name in names)


@cached(LRUCache(32), key=_settings, lock=threading.Lock())
def _store(url: Url) -> S3Store | GCSStore:
    common: Any = {
        "retry_config": {"max_retries": 0},
        "client_options": {
            "allow_http": True,  # Only an endpoint that the user has set can be one.
            "connect_timeout": timedelta(seconds=requesting.CONNECT_SECONDS),
            "read_timeout": timedelta(seconds=requesting.SILENT_SECONDS),
            "timeout": timedelta(minutes=5),
        },
    }
    if url.scheme == "s3":
        return S3Store(url.host, **_s3_options(url), **common)
    with _credentials_of("gcloud"):
        if endpoint := os.environ.get("GOOGLE_BASE_URL"):
            common["base_url"] = endpoint
        return GCSStore(url.host, **_google_credentials(), **common)


def _google_credentials() -> dict[str, Any]:
    folder = Path(os.environ["APPDATA"]) if os.name == "nt" else Path.home() / ".config"
    saved = Path(os.environ.get("CLOUDSDK_CONFIG") or folder / "gcloud")
    saved /= "application_default_credentials.json"
    if any(value and name.startswith(_GOOGLE_CREDENTIALS) for name, value in os.environ.items()):
        return {}
    return {"application_credentials": str(saved)} if saved.exists() else {"skip_signature": True}


def _s3_options(url: Url) -> dict[str, Any]:
    """obstore knows neither ~/.aws nor its profiles and single sign-on, but botocore does."""
    from botocore.configprovider import ConfiguredEndpointProvider
    from botocore.session import Session

    with _credentials_of("aws"):
        session = Session()
        if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
            session.get_component("credential_provider").remove("iam-role")
        anonymous = os.environ.get("AWS_SKIP_SIGNATURE", "").lower() == "true"
        credentials: Any = None if anonymous else session.get_credentials()
        scoped, region = session.get_scoped_config(), session.get_config_variable("region")
        endpoint = ConfiguredEndpointProvider(session.full_config, scoped, "s3").provide()
    endpoint = endpoint or os.environ.get("AWS_ENDPOINT")
    region = os.environ.get("AWS_REGION") or region

    def provide() -> dict[str, Any]:
        with _credentials_of("aws"):
            frozen = credentials.get_frozen_credentials()
        return {
            "access_key_id": frozen.access_key,
            "secret_access_key": frozen.secret_key,
            "token": frozen.token,
            "expires_at": datetime.now(UTC) + timedelta(minutes=8),  # botocore renews 10 ahead.
        }

    options: dict[str, Any] = {"skip_signature": True}
    if credentials is not None:
        provide()  # An expired login is told as such.
        options = {"credential_provider": provide}
    if endpoint:
        return options | {"endpoint": endpoint, "region": region or "us-east-1"}
    return options | {"region": _region_of(url) or region or "us-east-1"}


def _region_of(url: Url) -> str | None:
    """Amazon serves a bucket only in its own region, which it tells anyone."""
    from napari_splice.remote import web

    with web.asking(url):
        answer = web.Session().head(f"{_AMAZON}/{url.host}", timeout=web.timeouts())
    return answer.headers.get("x-amz-bucket-region")


@contextmanager
def _credentials_of(tool: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each source of credentials has errors of its own.
        raise SlideError(
            f"Your {tool} credentials cannot be used ({type(error).__name__}). "
            f"Log in again with {tool}, or check the name of the profile."
        ) from None
