"""The paper's VAE as it is trained."""

from pathlib import Path

import torch
from torch import Tensor

from napari_splice.neural import write_weights
from napari_splice.neural.torch_layers import TorchLayers
from napari_splice.vae.paper import PATCH, PaperVAE

KL_WEIGHT = 0.1


class TrainablePaperVAE(TorchLayers):
    def __init__(
        self, latent_size: int = 64, depth: int = 18, channels: int = 64, side: int = PATCH
    ) -> None:
        super().__init__()
        self._shape = {"latent_size": latent_size, "depth": depth, "channels": channels}
        self.vae = PaperVAE(self, latent_size, depth, channels, side)

    def forward(self, patches: Tensor) -> Tensor:
        """The loss: squared error of the z-scores, and the KL term averaged over latents."""
        mean, log_variance = self.vae.encode(patches).chunk(2, 1)
        sample = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        error = ((self.vae.decode(sample) - patches) / self.deviation).square().mean()
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).mean() / 2
        return error + KL_WEIGHT * divergence

    def reconstruct(self, patches: Tensor) -> Tensor:
        return self.vae.decode(self.vae.encode(patches).chunk(2, 1)[0])

    def save(self, path: Path) -> None:
        write_weights(path, "paper", self._shape, self.arrays())
