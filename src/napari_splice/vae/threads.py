"""Parallel work in a few large pieces, each on one thread.

The codec's operations are small. The threads of torch and of BLAS spin between them, which makes
it up to ten times slower as soon as anything else, such as the window, wants a core.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

WORKERS = min(os.cpu_count() or 1, 4)

pool = ThreadPoolExecutor(WORKERS, "vae")
_openmp = ThreadpoolController().select(user_api="openmp")


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch to the calling thread. Other threads are not affected."""
    torch.get_num_threads()  # Torch sets up each thread on first use, which would undo the limit.
    with _openmp.limit(limits=1):
        yield


def product(left: NDArray[np.float64], right: NDArray[np.float64]) -> NDArray[np.float64]:
    """A matrix product by torch: NumPy's BLAS can only be limited for the whole process."""
    return (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()
