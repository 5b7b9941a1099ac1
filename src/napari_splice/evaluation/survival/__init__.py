"""Whether diagnoses survive compression: the VAE paper's clinical check, and that of a search."""

from napari_splice.evaluation.survival.support import remember, supported_ratios
from napari_splice.evaluation.survival.validation import Trial, Validation, validate

__all__ = ["Trial", "Validation", "remember", "supported_ratios", "validate"]
