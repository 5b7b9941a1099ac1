"""The two VAEs, entropy coding and fidelity. Only `networks` imports torch."""

from napari_splice.vae.catalogue import (
    SHIPPED_WEIGHTS,
    find_model,
    load_codec,
    model_header,
    trained_models,
)
from napari_splice.vae.fidelity import Pixels, error_map, psnr, ssim

__all__ = [
    "SHIPPED_WEIGHTS",
    "Pixels",
    "error_map",
    "find_model",
    "load_codec",
    "model_header",
    "psnr",
    "ssim",
    "trained_models",
]
