"""Whole-slide browsing, SPLICE collages, case search and VAE compression, for research."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that napari's start and `--help` pay for none of it.
_HOMES = {
    "Archive": "archive",
    "BarcodeIndex": "search",
    "Box": "slide",
    "Recipe": "embedding",
    "Slide": "slide",
    "SpliceError": "errors",
    "compress": "compression",
    "decompress": "export",
    "minmax_barcodes": "embedding",
    "open_slide": "slide",
    "reconstruct": "compression",
    "splice": "patching",
    "tissue_mask": "patching",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
