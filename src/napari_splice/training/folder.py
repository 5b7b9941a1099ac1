"""A training's folder: its checkpoint, its model, and the figures that show how it goes."""

import csv
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from napari_splice.errors import TrainingError, refuse_newer
from napari_splice.files import writing
from napari_splice.neural.torch_layers import to_pixels

_VERSION = 1


class Round(NamedTuple):
    """The mean losses after `step` steps. Before the first there is no training loss."""

    step: int
    training: float | None
    validation: float


class Checkpoint(NamedTuple):
    """`origin` is all that a resumed training must have in common with this one."""

    origin: dict[str, Any]
    rounds: list[Round]
    network: dict[str, Tensor]
    optimiser: dict[str, Any]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def model(self) -> Path:
        return self.path / "model.safetensors"

    def load(self) -> Checkpoint | None:
        if not self.checkpoint.exists():
            return None
        try:
            stored = torch.load(self.checkpoint, "cpu", weights_only=True)
            refuse_newer(stored.pop("version"), _VERSION, self.checkpoint, TrainingError)
            return Checkpoint(**{**stored, "rounds": [Round(*row) for row in stored["rounds"]]})
        except (pickle.PickleError, OSError, EOFError, RuntimeError, LookupError, TypeError) as e:
            raise TrainingError(
                f"{self.checkpoint} is damaged, or another program's. Train into a new folder."
            ) from e

    def save(self, checkpoint: Checkpoint) -> None:
        rounds = [tuple(row) for row in checkpoint.rounds]
        # Through a Python file, so that a full disk raises OSError.
        with writing(self.checkpoint, overwrite=True) as partial, partial.open("wb") as file:
            torch.save({**checkpoint._asdict(), "rounds": rounds, "version": _VERSION}, file)

    def draw_losses(self, rounds: list[Round]) -> None:
        with (
            writing(self.path / "losses.csv", overwrite=True) as partial,
            partial.open("w", newline="") as file,
        ):
            csv.writer(file).writerows([Round._fields, *rounds])
        figure = Figure((6, 4))
        axes = figure.add_subplot(xlabel="Step", ylabel="Loss")
        steps, training, validation = zip(*rounds, strict=True)
        axes.plot(steps, training, ".-", label="Training")
        axes.plot(steps, validation, ".-", label="Validation")
        axes.legend()
        with writing(self.path / "losses.png", overwrite=True) as partial:
            figure.savefig(partial)

    def draw_samples(self, originals: Tensor, answers: Tensor) -> None:
        """A row of originals above the row of what the network makes of them."""
        rows = [torch.cat(images.unbind(), 2) for images in (originals, answers)]
        with writing(self.path / "samples.png", overwrite=True) as partial:
            Image.fromarray(to_pixels(torch.cat(rows, 1)[None])[0]).save(partial)
