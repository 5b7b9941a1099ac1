"""How the VAE of Nasr et al. is trained."""

from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from napari_splice.neural.torch_layers import quick_precision, quick_type, to_tensor
from napari_splice.training.encoder.muon import Muon
from napari_splice.training.sampling import Samples, Sampling
from napari_splice.training.settings import TrainingSettings
from napari_splice.training.tasks import Batch, TrainingTask, require_patches, warm_then_cool
from napari_splice.vae import Pixels
from napari_splice.vae.networks import TrainablePaperVAE
from napari_splice.vae.paper import PATCH


class PaperTask(TrainingTask):
    """A round is an epoch.

    Adam at the paper's constant rate is far from the quality of PCA after the same steps, so it
    is kept for a network that is to be `published`. Others get Muon, whose rate cools.
    """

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
        self.recipe = None if network.published else "Muon"
        epochs, rate = (200, 1e-4) if network.published else (30, 0.03 / network.channels**0.5)
        self.steps = settings.steps or epochs * self.round_steps
        self._rate = settings.learning_rate or rate / (5 if settings.start and self.recipe else 1)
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
        with nullcontext() if self.network.published else quick_precision(batch[0].device):
            loss = self.network(*batch)
        return loss, loss

    def illustrate(self, images: Tensor) -> Tensor:
        return self.network.reconstruct(images)

    def optimiser(self) -> torch.optim.Optimizer:
        parameters = list(self.network.parameters())
        if self.network.published:
            return torch.optim.Adam(parameters, self._rate)
        return Muon(parameters, self._rate, quick_type(parameters[0].device))

    def learning_rate(self, step: int) -> float:
        return self._rate * (1 if self.network.published else warm_then_cool(step, 20, self.steps))
