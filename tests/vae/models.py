"""Weights for tests that need no torch."""

from napari_splice.neural import read_weights, write_weights
from napari_splice.vae import SHIPPED_WEIGHTS


def shipped_weights():
    return read_weights(SHIPPED_WEIGHTS.read_bytes(), "shipped")


def write_other_model(path):
    """The shipped VAE, made worse by a last layer that is too weak."""
    _, header, tensors = shipped_weights()
    tensors["up.0.weight"] = tensors["up.0.weight"] / 2
    write_weights(path, header.kind, header.shape, tensors)
    return path
