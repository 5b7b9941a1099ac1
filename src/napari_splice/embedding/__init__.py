"""From tiles of a slide, through colour normalisation and an encoder, to vectors and barcodes."""

from napari_splice.embedding.encoders.base import Encoder, resized
from napari_splice.embedding.encoders.catalogue import DEFAULT_ENCODER, ENCODERS, EncoderSpec
from napari_splice.embedding.encoders.loading import (
    load_encoder,
    make_recipe,
    usable_encoders,
    uses_encoder,
)
from napari_splice.embedding.encoders.weights import are_sound, install_weights, portable_weights
from napari_splice.embedding.heat_map import HeatMap, like_tissue
from napari_splice.embedding.patches import (
    Patch,
    embed_collage,
    embed_image,
    embed_tiles,
    tile_side,
)
from napari_splice.embedding.recipe import Recipe
from napari_splice.embedding.regions import embed_region
from napari_splice.embedding.vectors import minmax_barcodes, pack_tiles, unpack_tiles

__all__ = [
    "DEFAULT_ENCODER",
    "ENCODERS",
    "Encoder",
    "EncoderSpec",
    "HeatMap",
    "Patch",
    "Recipe",
    "are_sound",
    "embed_collage",
    "embed_image",
    "embed_region",
    "embed_tiles",
    "install_weights",
    "like_tissue",
    "load_encoder",
    "make_recipe",
    "minmax_barcodes",
    "pack_tiles",
    "portable_weights",
    "resized",
    "tile_side",
    "unpack_tiles",
    "usable_encoders",
    "uses_encoder",
]
