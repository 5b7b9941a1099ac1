"""How the VAE of Nasr et al. is trained."""

import numpy as np
import torch
from torch import Tensor

from napari_splice.neural.torch_layers import to_tensor
from napari_splice.training.sampling import Samples, Sampling
from napari_splice.training.settings import TrainingSettings
from napari_splice.training.tasks import Batch, TrainingTask, require_patches
from napari_splice.vae import Pixels
from napari_splice.vae.networks import TrainablePaperVAE
from napari_splice.vae.paper import PATCH


class PaperTask(TrainingTask):
    """As Nasr et al. train. A round is an epoch."""

    sampling = Sampling(side=PATCH, white=0.82, total=25_000, whole=0, held_out=5)
    clip = 0.5
    patience = 5
    network: TrainablePaperVAE

    def __init__(
        self, network: TrainablePaperVAE, samples: Samples[Pixels], settings: TrainingSettings
    ) -> None:
        self._shape = settings.devices, settings.batch_size or 128
        batch = self._shape[0] * self._shape[1]
        found = len(samples.training)
        require_patches(found >= batch, found, f"one batch of {batch}, besides those that validate")
        self.network = network
        self.round_steps = found // batch
        self.steps = settings.steps or 200 * self.round_steps
        self._rate = settings.learning_rate or 1e-4
        self._seed = settings.seed
        self._patches = np.stack(samples.training)
        self.validation = (to_tensor(np.stack(samples.validation)),)

    def initialise(self) -> None:
        for channel in range(3):
            values = self._patches[..., channel]
            self.network.mean[channel] = values.mean()
            self.network.deviation[channel] = max(values.std(), 1)

    def draw(self, step: int, rank: int, random: np.random.Generator) -> Batch:
        epoch, place = divmod(step, self.round_steps)
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._patches))
        devices, size = self._shape
        return (to_tensor(self._patches[order[(place * devices + rank) * size :][:size]]),)

    def loss(self, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        loss = self.network(*batch)
        return loss, loss

    def illustrate(self, images: Tensor) -> Tensor:
        return self.network.reconstruct(images)

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.network.parameters(), self._rate)

    def learning_rate(self, step: int) -> float:
        return self._rate
