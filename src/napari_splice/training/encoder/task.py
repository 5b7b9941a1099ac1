"""The encoder learns to give the teacher's vector, however the tissue is stained and scanned."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from napari_splice.embedding.colour import ColourMap
from napari_splice.embedding.encoders.catalogue import TISSUE_CNN
from napari_splice.embedding.encoders.tissue_cnn import KIND, TissueCNN
from napari_splice.neural import write_weights
from napari_splice.neural.torch_layers import TorchLayers, quick_precision, quick_type, to_tensor
from napari_splice.training.encoder.examples import Examples
from napari_splice.training.encoder.muon import Muon
from napari_splice.training.encoder.targets import targets
from napari_splice.training.encoder.views import middle, view
from napari_splice.training.sampling import Samples
from napari_splice.training.settings import TrainingSettings
from napari_splice.training.tasks import Batch, TrainingTask, require_patches, warm_then_cool

_MOST_VALIDATING = 512


class TrainableEncoder(TorchLayers):
    def __init__(self) -> None:
        super().__init__()
        self.cnn = TissueCNN(self)

    def forward(self, images: Tensor) -> Tensor:
        """The vectors of images in grey levels."""
        scores = (images / 255 - TISSUE_CNN.mean[0]) / TISSUE_CNN.std[0]
        with quick_precision(images.device):
            return self.cnn.encode(scores).float()

    def save(self, path: Path) -> None:
        # Every archive keeps a copy, and half precision changes no match.
        write_weights(path, KIND, {}, {n: a.astype(np.float16) for n, a in self.arrays().items()})


class EncoderTask(TrainingTask):
    clip = 1.0
    patience = None
    network: TrainableEncoder

    def __init__(
        self, network: TrainableEncoder, samples: Samples[Examples], settings: TrainingSettings
    ) -> None:
        self._slides = samples.training + samples.validation
        self._rows = [(slide, row) for slide in self._slides for row in range(len(slide.places))]
        self._trained = sum(len(slide.places) for slide in samples.training)
        self._batch_size = settings.batch_size or 128
        enough = self._trained >= self._batch_size and bool(samples.validation)
        require_patches(enough, self._trained, f"a batch of {self._batch_size}, from two slides")
        self.network = network
        self.steps = settings.steps or (2000 if settings.start else 7500)
        self.round_steps = min(250, -(-self.steps // 4))
        self._rate = settings.learning_rate or (1e-3 if settings.start else 3e-3)
        self._targets = torch.from_numpy(targets(self._slides))
        if settings.start:
            self._turn_targets_to_network()
        self.validation = self._plain(self._trained, len(self._rows), _MOST_VALIDATING)

    def _plain(self, start: int, stop: int, most: int) -> Batch:
        """Examples from those rows, normalised but otherwise as they are."""
        chosen = np.unique(np.linspace(start, stop - 1, most, dtype=int))
        tiles = [
            ColourMap(slide.white, slide.matrix).apply(middle(slide.picture(row)))
            for slide, row in map(self._rows.__getitem__, chosen)
        ]
        return to_tensor(np.stack(tiles)), self._targets[chosen]

    @torch.no_grad()
    def _turn_targets_to_network(self) -> None:
        """Their axes are arbitrary, and a trained network should not have to learn new ones."""
        images, wanted = self._plain(0, self._trained, 2048)
        given = torch.cat([self.network(batch) for batch in images.split(128)])
        left, _, right = torch.linalg.svd(wanted.T @ given)
        self._targets = self._targets @ left @ right

    @torch.no_grad()
    def initialise(self) -> None:
        for name, parameter in self.network.named_parameters():
            if parameter.ndim == 4:
                torch.nn.init.kaiming_normal_(parameter).mul_(0.3 if "residual" in name else 1)
            elif parameter.ndim == 1:
                parameter.zero_()

    def draw(self, step: int, rank: int, random: np.random.Generator) -> Batch:
        drawn = random.integers(self._trained, size=self._batch_size)
        tiles = [
            view(slide.picture(row), ColourMap(slide.white, slide.matrix), random)
            for slide, row in map(self._rows.__getitem__, drawn)
        ]
        return to_tensor(np.stack(tiles)), self._targets[drawn]

    def loss(self, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        images, wanted = batch
        loss = 1 - torch.cosine_similarity(self.network(images), wanted).mean()
        return loss, loss

    def illustrate(self, images: Tensor) -> Tensor:
        """The most alike other validation tile of each image."""
        others = self.validation[0].to(images.device)
        likeness = torch.cosine_similarity(self.network(images)[:, None], self.network(others), 2)
        return others[likeness.argsort(descending=True)[:, min(1, len(others) - 1)]]

    def optimiser(self) -> torch.optim.Optimizer:
        parameters = list(self.network.parameters())
        return Muon(parameters, self._rate, quick_type(parameters[0].device))

    def learning_rate(self, step: int) -> float:
        return self._rate * warm_then_cool(step, 100, self.steps)
