"""The usual codecs, at the settings that give them the highest PSNR, held to a number of bytes."""

import io
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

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


def decode_peer(data: bytes) -> Pixels:
    with Image.open(io.BytesIO(data)) as image:
        return np.array(image)


def _jpeg2000_within(rgb: Pixels, budget: int, report: Callable[[], None]) -> bytes:
    def encode(per_mille: int) -> bytes:
        report()
        return encode_jpeg2000(rgb, max(1, budget * per_mille // 1000))

    return fill_budget(encode, budget, range(500, 1051), start=995, growth=1e-3, slack=0.03)[1]


def _by_quality(
    encoder: Callable[[Pixels, int], bytes],
) -> Callable[[Pixels, int, Callable[[], None]], bytes]:
    def within(rgb: Pixels, budget: int, report: Callable[[], None]) -> bytes:
        def encode(quality: int) -> bytes:
            report()
            return encoder(rgb, quality)

        return fill_budget(encode, budget, range(100), start=20, growth=0.055, slack=0.05)[1]

    return within


class Peer(NamedTuple):
    title: str
    within: Callable[[Pixels, int, Callable[[], None]], bytes]

    def encode(self, rgb: Pixels, budget: int, progress: Progress = silent) -> bytes:
        """At most `budget` bytes, or the fewest that the codec can write."""
        return self.within(rgb, budget, lambda: progress(f"Compressing with {self.title}", 0, 0))


PEERS = {
    "jpeg2000": Peer("JPEG 2000", _jpeg2000_within),
    "avif": Peer("AVIF", _by_quality(encode_avif)),
    "jpeg": Peer("JPEG", _by_quality(encode_jpeg)),
}
