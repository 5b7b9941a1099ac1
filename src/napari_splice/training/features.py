"""How far a reconstruction is from its original, as the shipped encoder sees them."""

import torch
from torch import Tensor

from napari_splice.embedding.encoders.catalogue import TISSUE_CNN
from napari_splice.embedding.encoders.naming import resolve
from napari_splice.embedding.encoders.tissue_cnn import KIND, TissueCNN
from napari_splice.neural import read_weights
from napari_splice.neural.torch_layers import TorchLayers, quick_precision
from napari_splice.progress import silent

# The last stage has learnt to ignore what a codec does.
_STAGES = 3
_LARGEST_SHIFT = 16
# Alone, features would prefer any texture to a blur. The larger share of pixels forbids that.
_SHARE = 0.4


class FeatureError:
    """Features are compared place by place, never by their statistics."""

    def __init__(self) -> None:
        file = resolve(KIND, silent).file
        self._layers = TorchLayers()
        self._cnn = TissueCNN(self._layers)
        self._layers.load_arrays(read_weights(file.read_bytes(), str(file)).tensors)
        self._layers.requires_grad_(False)

    def mixed_with(self, error: Tensor, reconstructions: Tensor, originals: Tensor) -> Tensor:
        """A mean of the logarithms of each image's `error` in pixels and of those in features."""
        self._layers.to(originals.device)
        # The encoder's grid must not stay in step with the codec's.
        top, left = torch.randint(_LARGEST_SHIFT, [2]).tolist()
        rows, columns = (slice(start, start - _LARGEST_SHIFT) for start in (top, left))
        ours, true = (self._maps(both[..., rows, columns]) for both in (reconstructions, originals))
        errors = [(a - b).float().square().mean((1, 2, 3)) for a, b in zip(ours, true, strict=True)]
        return torch.lerp(error.log(), (torch.stack(errors) + 1e-8).log().mean(0), _SHARE)

    def _maps(self, images: Tensor) -> list[Tensor]:
        scores = (images / 255 - TISSUE_CNN.mean[0]) / TISSUE_CNN.std[0]
        with quick_precision(images.device):
            return self._cnn.maps(scores, _STAGES)
