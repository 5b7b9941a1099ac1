"""The model inside a `.vaez` file: only what decoding needs, in as few bits as it needs."""

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from napari_splice.neural.weights import Weights, damaged_model, read_weights, weights_bytes

LARGEST = 200_000_000
_ENCODER = ("down.", "analysis.", "adapt.")
_FRACTION_BITS = 10


def coarsened(weights: Weights) -> Weights:
    """The weights that a slide is coded with. Rounding the decoder's costs 0.02 dB.

    A file that has lost its weights gets them again from this, so it must never change.
    """

    def rounded(name: str, tensor: NDArray[np.floating]) -> NDArray[np.floating]:
        if name.startswith(_ENCODER) or name.endswith(".anchors"):
            return tensor
        dropped = _FRACTION_BITS - (7 if name.startswith("up.") else 4)
        bits = tensor.astype(np.float16).view(np.uint16) + (1 << dropped - 1)
        return (bits >> dropped << dropped).view(np.float16)

    return weights._replace(tensors={n: rounded(n, t) for n, t in weights.tensors.items()})


def pack_decoder(weights: Weights) -> bytes:
    """A weights file whose encoder is all zeros, with its even bytes before its odd ones."""
    tensors = {
        name: np.zeros_like(tensor) if name.startswith(_ENCODER) else tensor
        for name, tensor in weights.tensors.items()
    }
    file = weights_bytes(weights.header.kind, weights.header.shape, tensors)
    return bytes(imagecodecs.zstd_encode(file[::2] + file[1::2], level=1))


def unpack_decoder(packed: bytes, name: str) -> Weights:
    try:
        # The room is only reserved, and bounds what a damaged frame may claim.
        planes = imagecodecs.zstd_decode(packed, out=np.empty(LARGEST, np.uint8).data)
        file = np.frombuffer(planes, np.uint8).reshape(2, -1).T.tobytes()
    except (RuntimeError, ValueError) as error:
        raise damaged_model(name) from error
    return read_weights(file, name)
