"""Training the VAEs and the encoder on slides."""

from napari_splice.training.run import Trained, train
from napari_splice.training.settings import TrainingSettings

__all__ = ["Trained", "TrainingSettings", "train"]
