"""The latent map: tiles of a slide or an archive, laid out by UMAP so that like lie together."""

from napari_splice.evaluation.latent_map.mapping import SLIDE, LatentMap, latent_map
from napari_splice.evaluation.latent_map.points import DEFAULT_POINTS, MOST_POINTS, Features, Source

__all__ = [
    "DEFAULT_POINTS",
    "MOST_POINTS",
    "SLIDE",
    "Features",
    "LatentMap",
    "Source",
    "latent_map",
]
