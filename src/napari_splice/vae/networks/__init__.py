"""The two VAEs in torch, with what only training needs: first weights, losses and saving."""

from pathlib import Path

from napari_splice.neural import read_weights
from napari_splice.vae.catalogue import codec_of, read_model
from napari_splice.vae.networks.compact import TrainableCompactVAE
from napari_splice.vae.networks.paper import TrainablePaperVAE

__all__ = ["TrainableCompactVAE", "TrainablePaperVAE", "TrainableVAE", "load_trainable"]

TrainableVAE = TrainableCompactVAE | TrainablePaperVAE


def load_trainable(model: str | Path | None = None) -> TrainableVAE:
    """A model, as `find_model` names it, on the CPU and in float32."""
    weights = read_weights(read_model(model), str(model))
    codec_of(weights)  # Refuses weights that do not fit their stated shape.
    kind = TrainableCompactVAE if weights.header.kind == "compact" else TrainablePaperVAE
    network = kind(**weights.header.shape)
    network.load_arrays(weights.tensors)
    return network
