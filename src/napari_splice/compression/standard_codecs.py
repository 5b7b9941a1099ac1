"""JPEG 2000, AVIF and JPEG, at the settings of their highest PSNR, held to a number of bytes."""

import io
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from napari_splice.errors import SettingError
from napari_splice.progress import Progress, silent
from napari_splice.vae import Pixels
from napari_splice.vae.budget import fill_budget


def _save(rgb: Pixels, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, kind, **options)
    return file.getvalue()


def encode_jpeg2000(rgb: Pixels, size: int) -> bytes:
    """A bare code stream of about `size` bytes, with the 9/7 wavelet and the colour transform."""
    layers = [rgb.size / size]
    return _save(rgb, "JPEG2000", no_jp2=True, irreversible=True, mct=1, quality_layers=layers)


def encode_avif(rgb: Pixels, quality: int, subsampling: str = "4:4:4", speed: int = 6) -> bytes:
    options = {"quality": quality, "subsampling": subsampling, "speed": speed}
    return _save(rgb, "AVIF", autotiling=False, advanced={"tune": "psnr"}, **options)


def encode_jpeg(rgb: Pixels, quality: int) -> bytes:
    return _save(rgb, "JPEG", quality=quality, optimize=True)


def decode_standard(data: bytes) -> Pixels:
    with Image.open(io.BytesIO(data)) as image:
        return np.array(image)


class StandardCodec(NamedTuple):
    """`code(rgb, setting, budget)` is tried at `settings`, from `start`; see `fill_budget`."""

    title: str
    code: Callable[[Pixels, int, int], bytes]
    payload_mark: bytes
    """What ends the header."""
    settings: range = range(100)
    start: int = 20
    growth: float = 0.055
    slack: float = 0.05

    def encode(
        self, rgb: Pixels, budget: int, progress: Progress = silent, *, headers: bool = True
    ) -> bytes:
        """At most `budget` bytes, or the fewest that the codec can write.

        Without `headers`, the budget is for the `payload` alone.
        """
        files: dict[int, bytes] = {}

        def attempt(setting: int) -> bytes:
            progress(f"Compressing with {self.title}", 0, 0)
            file = files[setting] = self.code(rgb, setting, budget)
            return file if headers else self.payload(file)

        search = {"growth": self.growth, "slack": self.slack}
        return files[fill_budget(attempt, budget, self.settings, start=self.start, **search)[0]]

    def payload(self, file: bytes) -> bytes:
        return file.partition(self.payload_mark)[2]


STANDARD_CODECS = {
    "jpeg2000": StandardCodec(
        "JPEG 2000",
        lambda rgb, per_mille, budget: encode_jpeg2000(rgb, max(1, budget * per_mille // 1000)),
        b"\xff\x93",
        range(500, 3000),
        start=995,
        growth=1e-3,
        slack=0.03,
    ),
    "avif": StandardCodec("AVIF", lambda rgb, quality, _: encode_avif(rgb, quality), b"mdat"),
    "jpeg": StandardCodec("JPEG", lambda rgb, quality, _: encode_jpeg(rgb, quality), b"\xff\xda"),
}


def standard_codec(name: str) -> StandardCodec:
    if name not in STANDARD_CODECS:
        raise SettingError(
            f"There is no codec {name!r}. Choose among {', '.join(STANDARD_CODECS)}."
        )
    return STANDARD_CODECS[name]
