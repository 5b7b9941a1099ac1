"""The compact VAE learns to spend few bits on small errors, in pixels and in features."""

import numpy as np
import torch
from torch import Tensor

from napari_splice.neural.torch_layers import to_tensor
from napari_splice.training.augment import Crops
from napari_splice.training.features import FeatureError
from napari_splice.training.sampling import Samples, Sampling
from napari_splice.training.settings import TrainingSettings
from napari_splice.training.soap import Soap
from napari_splice.training.tasks import Batch, TrainingTask, require_patches, warm_then_cool
from napari_splice.vae import Pixels
from napari_splice.vae.compact import STRIDE
from napari_splice.vae.networks import TrainableCompactVAE
from napari_splice.vae.networks.compact import error_per_bit


class CompactTask(TrainingTask):
    """Rate plus distortion, with every batch spread over all qualities."""

    sampling = Sampling(side=384, white=0.93, total=2000, whole=6_000_000, held_out=25)
    clip = 1.0
    patience = None
    network: TrainableCompactVAE

    _SIDE = 144
    _FINISHING_SIDE = 208
    _FINISHING_SHARE = 0.06

    def __init__(
        self, network: TrainableCompactVAE, samples: Samples[Pixels], settings: TrainingSettings
    ) -> None:
        training, validation = (
            [field for field in fields if min(field.shape[:2]) >= self._FINISHING_SIDE]
            for fields in samples[:2]
        )
        area = sum(field.size // 3 for field in training)
        needed = f"half a megapixel, in two or more images of {self._FINISHING_SIDE} px a side"
        require_patches(
            area >= 500_000 and bool(validation), len(training) + len(validation), needed
        )
        self.network = network
        self.steps = settings.steps or (2000 if settings.start else 25_000)
        self.round_steps = min(250, -(-self.steps // 4))
        self._batch_size = settings.batch_size or 8
        self._rate = settings.learning_rate or (3e-4 if settings.start else 2e-3)
        self._seed = settings.seed
        # A network first has to learn to draw, which pixels alone teach sooner.
        self._features = FeatureError() if settings.start else None
        self._crops = Crops(samples.training, self._SIDE)
        self._large_crops = Crops(training, self._FINISHING_SIDE)
        middles = [_middle(field, 8 * STRIDE) for field in validation]
        shown = [middles[i * len(middles) // 16] for i in range(16)]
        self.validation = (to_tensor(np.stack(shown)),)

    def initialise(self) -> None:
        random = np.random.default_rng(self._seed)
        crops = [self._crops.draw(random) for _ in range(256)]
        self.network.start_from_pca(to_tensor(np.stack(crops)))

    def draw(self, step: int, rank: int, random: np.random.Generator) -> Batch:
        crops = self._large_crops if self._finishing(step) else self._crops
        return (to_tensor(np.stack([crops.draw(random) for _ in range(self._batch_size)])),)

    def loss(self, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        (images,) = batch
        quality = (torch.arange(len(images)) + torch.rand(len(images))).to(images) / len(images)
        reconstructions, bits = self.network(images, quality, as_coded=self._finishing(step))
        rate = bits / images[0, 0].numel()
        error = (reconstructions - images).movedim(1, 3).flatten(1).square().mean(1)
        cost = rate + error / error_per_bit(quality)
        steered = cost
        if self._features is not None:
            # This leaves the trade between bits and error as it was.
            mixed = self._features.mixed_with(error, reconstructions, images)
            steered = rate + mixed * (error / error_per_bit(quality)).detach()
        # A saving of one per cent counts alike at every ratio. Noise itself costs 0.07 a pixel.
        least = 0.1 if self._finishing(step) else 0.03
        return (steered / (rate.detach() + least)).mean(), cost.mean()

    def illustrate(self, images: Tensor) -> Tensor:
        return self.network(images, images.new_full([len(images)], 0.5), as_coded=True)[0]

    def optimiser(self) -> torch.optim.Optimizer:
        return Soap(self.network.parameters(), self._rate)

    def learning_rate(self, step: int) -> float:
        return self._rate * warm_then_cool(step, 200, self.steps)

    def _finishing(self, step: int) -> bool:
        """At the end the encoder is frozen, and prior and decoder learn from true rounding."""
        return step >= self.steps * (1 - self._FINISHING_SHARE)


def _middle(field: Pixels, side: int) -> Pixels:
    top, left = ((length - side) // 2 for length in field.shape[:2])
    return field[top : top + side, left : left + side]
