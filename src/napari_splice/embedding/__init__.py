"""From patches to vectors and MinMax barcodes: the encoders, and running them."""

from napari_splice.embedding.barcodes import minmax_barcodes
from napari_splice.embedding.catalogue import DEFAULT_ENCODER, ENCODERS, EncoderSpec
from napari_splice.embedding.encoder import Encoder
from napari_splice.embedding.heat_map import HeatMap, like_tissue
from napari_splice.embedding.loading import load_encoder
from napari_splice.embedding.packing import pack_tiles, unpack_tiles
from napari_splice.embedding.patches import Patch, embed_collage, embed_region
from napari_splice.embedding.recipe import Recipe, make_recipe
from napari_splice.embedding.weights import install_weights, portable_weights

__all__ = [
    "DEFAULT_ENCODER",
    "ENCODERS",
    "Encoder",
    "EncoderSpec",
    "HeatMap",
    "Patch",
    "Recipe",
    "embed_collage",
    "embed_region",
    "install_weights",
    "like_tissue",
    "load_encoder",
    "make_recipe",
    "minmax_barcodes",
    "pack_tiles",
    "portable_weights",
    "unpack_tiles",
]
