"""The paper's VAE as it is trained."""

from pathlib import Path

import torch
from torch import Tensor, nn

from napari_splice.neural import write_weights
from napari_splice.neural.torch_layers import TorchLayers
from napari_splice.vae.paper import PATCH, PaperVAE

PUBLISHED_KL_WEIGHT = 0.1
KL_WEIGHT = 0.01
_FIRST_LOG_VARIANCE = -5.0
_FIRST_OFFSET = 1.0


class TrainablePaperVAE(TorchLayers):
    """With a `stride` of 1 it is `published`: trained as the paper says, and as 0.1.0 did."""

    def __init__(
        self,
        latent_size: int = 64,
        depth: int = 18,
        channels: int = 64,
        side: int = PATCH,
        stride: int = 1,
    ) -> None:
        super().__init__()
        self.published, self.channels = stride == 1, channels
        self.kl_weight = PUBLISHED_KL_WEIGHT if self.published else KL_WEIGHT
        self._shape = {"latent_size": latent_size, "depth": depth, "channels": channels}
        self.vae = PaperVAE(self, latent_size, depth, channels, side, stride)
        if not self.published:
            self._shape["stride"] = stride
            self._start_nearly_linear(latent_size, depth)

    @torch.no_grad()
    def _start_nearly_linear(self, latent_size: int, depth: int) -> None:
        """Most of a patch is a linear function of its latents, which is then learnt first.

        Few units start clipped by their ReLU, blocks that can start as the identity do, and
        latents start with little noise.
        """
        modules = dict(self.named_modules())
        for name, norm in modules.items():
            if isinstance(norm, nn.BatchNorm2d):
                block, _, place = name.partition(".body.")
                last = place.startswith("2." if depth == 18 else "4.")
                if last and f"{block}.shortcut" not in modules:
                    norm.weight.zero_()
                else:
                    norm.bias.fill_(_FIRST_OFFSET)
        self.get_parameter("encoder.5.bias")[latent_size:] = _FIRST_LOG_VARIANCE
        self.get_parameter("decoder.3.weight").mul_(0.1)

    def forward(self, patches: Tensor) -> Tensor:
        """The loss: squared error of the z-scores, and the KL term averaged over latents."""
        mean, log_variance = self.vae.encode(patches).float().chunk(2, 1)
        sample = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        error = ((self.vae.decode(sample) - patches) / self.deviation).square().mean()
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).mean() / 2
        return error + self.kl_weight * divergence

    def reconstruct(self, patches: Tensor) -> Tensor:
        return self.vae.decode(self.vae.encode(patches).chunk(2, 1)[0])

    def save(self, path: Path) -> None:
        write_weights(path, "paper", self._shape, self.arrays())
