"""What a transformer's patch tokens add to its class token."""

from collections.abc import Sequence

import numpy as np

from napari_splice.embedding.catalogue import Network
from napari_splice.embedding.encoder import Floats


def with_texture(summary: Floats, blocks: Sequence[Floats]) -> Floats:
    """(N, D) summaries, followed by D features from each block's (N, patches, D) tokens."""
    parts = [summary]
    for tokens in blocks:
        centred = tokens - tokens.mean(axis=2, keepdims=True)
        parts.append((centred / (centred.std(axis=2, keepdims=True) + 1e-6)).mean(axis=1))
    return np.concatenate(parts, axis=1)


def without_texture(vectors: Floats, network: Network) -> Floats:
    """The encoder's usual features, from which barcodes are made."""
    return vectors[..., : vectors.shape[-1] // (1 + len(network.texture_blocks))]
