"""Between (N, H, W, C) arrays and the (N, C, H, W) tensors that the networks take."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_splice.vae.fidelity import Pixels


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def to_tensor(images: NDArray[Any], device: torch.device | None = None) -> Tensor:
    return torch.from_numpy(images.astype(np.float32, order="C")).to(device).permute(0, 3, 1, 2)


def to_array(images: Tensor) -> NDArray[np.float32]:
    return images.permute(0, 2, 3, 1).cpu().numpy()


def to_pixels(images: Tensor) -> Pixels:
    return to_array(images.nan_to_num().round_().clamp_(0, 255)).astype(np.uint8)


def pad_to_multiple(rgb: Pixels, multiple: int) -> Pixels:
    """Repeat the last row and column of an (H, W, 3) image."""
    missing = [(0, -side % multiple) for side in rgb.shape[:2]]
    return np.pad(rgb, [*missing, (0, 0)], mode="edge") if np.any(missing) else rgb
