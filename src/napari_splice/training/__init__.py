"""Training the VAEs on slides."""

from napari_splice.training.run import Trained, train
from napari_splice.training.settings import Architecture, TrainingSettings

__all__ = ["Architecture", "Trained", "TrainingSettings", "train"]
