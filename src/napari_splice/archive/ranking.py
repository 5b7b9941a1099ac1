"""Old names, until their last users have changed."""

from napari_splice.search import Ranker
from napari_splice.search import SlideLabels as Panel

__all__ = ["Panel", "Ranker"]
