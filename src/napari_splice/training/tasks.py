"""What a network is trained on, and for: batches, loss and optimiser; and the compact VAE's."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from napari_splice.errors import TrainingError

Batch = tuple[Tensor, ...]
"""Images in grey levels, then whatever else the loss needs of each."""


class TrainingTask(ABC):
    """A batch depends only on the seed, the step and the process, so a resumed run is the same."""

    clip: ClassVar[float]
    patience: ClassVar[int | None]
    """Rounds without a better validation loss after which training stops, keeping the best."""

    network: Any
    """A torch module with `save(path)`."""
    recipe: str | None = None
    """What a resumed run must share with its start, besides the settings."""
    steps: int
    round_steps: int
    validation: Batch

    @abstractmethod
    def initialise(self) -> None:
        """Fit to the training pixels what an untrained network takes from them."""

    @abstractmethod
    def draw(self, step: int, rank: int, random: np.random.Generator) -> Batch: ...

    @abstractmethod
    def loss(self, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        """What is minimised, and what is reported."""

    @abstractmethod
    def illustrate(self, images: Tensor) -> Tensor:
        """For each image, one that shows what the network makes of it."""

    @abstractmethod
    def optimiser(self) -> torch.optim.Optimizer: ...

    @abstractmethod
    def learning_rate(self, step: int) -> float: ...


def warm_then_cool(step: int, warming: int, steps: int) -> float:
    """The share of the highest learning rate, which falls over the last three quarters."""
    return min((step + 1) / warming, 1) * min((1 - step / steps) / 0.75, 1)


def require_patches(enough: bool, found: int, needed: str) -> None:
    if not enough:
        raise TrainingError(
            f"Too few training patches: the slides gave {found} with tissue, and training needs "
            f"{needed}. Add more slides, or larger ones."
        )
