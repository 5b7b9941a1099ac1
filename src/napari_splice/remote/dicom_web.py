"""DICOMweb servers, through dicomweb-client."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from napari_splice.location import Location, Url
from napari_splice.remote.requesting import Hiccup, Unavailable, persist

_ADDRESS = re.compile(r"(.*?)/?\bstudies(?:/(\d+\.[\d.]+)(?:/series(?:/(\d+\.[\d.]+))?)?)?")
_STUDY, _SERIES = "0020000D", "0020000E"
_Result = TypeVar("_Result")


def is_dicom_web(url: Location) -> bool:
    """Whether it names a server's studies, one study, or one series."""
    return isinstance(url, Url) and not url.in_bucket and bool(_ADDRESS.fullmatch(url.key))


class DicomWeb:
    """Thread-safe. `series` is None for the address of a study, or of all studies."""

    def __init__(self, url: Url) -> None:
        from dicomweb_client import DICOMwebClient

        from napari_splice.remote import web

        address = _ADDRESS.fullmatch(url.key)
        assert address is not None
        self._url, self._root = url, replace(url, key=address[1])
        self._study, self.series = address[2], address[3]
        base = str(replace(self._root, query="")).rstrip("/")
        session = web.Session(dict(parse_qsl(url.query)))
        self._client = DICOMwebClient(base, session, permissive_uid=True, timeout=web.timeouts())
        self._client.set_http_retry_params(retry=False)

    def slides(self) -> list[Url]:
        """The series of slide microscopy at this address."""
        if self.series:
            return [self._url]
        found: dict[Url, None] = {}
        # A server of static files gives the same list at every offset, and never an empty one.
        while not set(page := self._ask(partial(self._page, len(found)))) <= found.keys():
            found |= dict.fromkeys(page)
        return list(found)

    def _page(self, offset: int) -> list[Url]:
        return [
            self._root / f"studies/{self._study or it[_STUDY]['Value'][0]}/series/{uid}"
            for it in self._client.search_for_series(
                self._study, offset=offset, search_filters={"Modality": "SM"}
            )
            for uid in it[_SERIES]["Value"]
        ]

    def instances(self) -> list[dict[str, Any]]:
        """Each instance of the series, without its pixels, as DICOM JSON."""
        return self._ask(lambda: self._client.retrieve_series_metadata(self._study, self.series))

    def frames(self, instance: str, numbers: Sequence[int]) -> list[bytes]:
        """As they are stored. Numbers start at 1."""

        def request() -> list[bytes]:
            frames = self._client.retrieve_instance_frames(
                self._study, self.series, instance, numbers, (("application/octet-stream", "*"),)
            )
            if len(frames) != len(numbers):
                raise Hiccup("sends other frames than were asked for")
            return list(map(bytes, frames))

        return self._ask(request)

    def bulk(self, address: str) -> bytes:
        """A large value, such as a colour profile. It is asked of this server, whatever it says."""
        key = address[address.index("/studies/") + 1 :]
        mended = f"{self._client.base_url}/{key}"
        kind = (("application/octet-stream", "*"),)
        return bytes(self._ask(lambda: self._client.retrieve_bulkdata(mended, kind)[0]))

    def _ask(self, request: Callable[[], _Result]) -> _Result:
        from napari_splice.remote.web import asking

        def attempt() -> _Result:
            try:
                with asking(self._url):
                    return request()
            except (ValueError, KeyError, IndexError):
                raise Unavailable(
                    f"{self._url} does not answer as a DICOMweb server does. Check the address."
                ) from None

        return persist(self._url, attempt)
