"""What a training is asked to do."""

import math
from dataclasses import dataclass

from napari_splice.errors import TrainingError
from napari_splice.vae.compact import WIDEST

ARCHITECTURES = ("compact", "resnet18", "resnet50", "encoder")


@dataclass(frozen=True)
class TrainingSettings:
    """What is None takes the value usual for the architecture.

    `start` names a model to fine-tune, whose shape then holds. `width` applies to the compact
    VAE, `latent_size` and `channels` to the paper's. `batch_size` is for each of the `devices`.
    `as_published` trains the paper's with its own optimiser and KL weight, which needs a GPU.

    The architecture "encoder" is the one that searches. It learns from the encoder `teacher`, at
    up to `patches` places on each slide. `mpp` serves the slides that state no µm/px.
    """

    architecture: str = "compact"
    start: str | None = None
    width: int = 1
    latent_size: int = 64
    channels: int = 64
    steps: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    patches: int | None = None
    seed: int = 0
    devices: int = 1
    accelerator: str = "auto"
    teacher: str | None = None
    mpp: float | None = None
    as_published: bool = False

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES:
            raise TrainingError(f"The architecture must be one of {', '.join(ARCHITECTURES)}.")
        limits = {
            "width": (1, WIDEST),
            "latent_size": (1, 4096),
            "channels": (1, 64),
            "steps": (1, 10**9),
            "batch_size": (2, 4096),
            "learning_rate": (1e-9, math.inf),
            "patches": (1, 10**7),
            "seed": (0, 2**32),
            "devices": (1, 64),
        }
        for name, (least, most) in limits.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                span = f"at least {least}" if most == math.inf else f"from {least} to {most}"
                raise TrainingError(f"The {name.replace('_', ' ')} must be {span}, not {value}.")
