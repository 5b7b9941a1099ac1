"""Networks that are defined once, trained in torch and run in ONNX Runtime or on a GPU.

A definition is a plain class that asks a `Layers` for its layers. Only `torch_layers` imports
torch.
"""

from napari_splice.neural.layers import Layer, Layers, Tensor
from napari_splice.neural.running import LoadedNetwork, best_device, open_session
from napari_splice.neural.weights import Weights, WeightsHeader, read_weights, write_weights

__all__ = [
    "Layer",
    "Layers",
    "LoadedNetwork",
    "Tensor",
    "Weights",
    "WeightsHeader",
    "best_device",
    "open_session",
    "read_weights",
    "write_weights",
]
