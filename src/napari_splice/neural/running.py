"""Running a network: in ONNX Runtime, or in torch where there is a GPU."""

import ctypes
import platform
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from napari_splice.neural.graph import Value, write_graph
from napari_splice.neural.layers import Tensor
from napari_splice.neural.onnx_layers import OnnxLayers
from napari_splice.neural.weights import Weights, damaged_model

_Definition = TypeVar("_Definition")

GPU_LOCK = threading.RLock()
"""Held for every use of a GPU. Apple's aborts the process if two threads use it at once."""


@cache
def best_device() -> str:
    """torch's name of the GPU, or "cpu". Imports torch only if it is there and may use a GPU."""
    if not _gpu_likely():
        return "cpu"
    import torch

    device = torch.accelerator.current_accelerator(check_available=True)
    return device.type if device else "cpu"


def _gpu_likely() -> bool:
    if (spec := find_spec("torch")) is None or spec.origin is None:
        return False
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    built_for = " ".join(file.name for file in Path(spec.origin).parent.glob("lib/*torch_*"))
    if "torch_hip" in built_for or "torch_xpu" in built_for:
        return True
    with suppress(OSError):
        driver = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
        # The driver fails to start if it has no device.
        return "torch_cuda" in built_for and ctypes.CDLL(driver).cuInit(0) == 0
    return False


def open_session(graph: bytes) -> Any:
    """An ONNX Runtime session that works on the calling thread. Threads may share it."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Its own threads spin between operations, which is ruinous once the window wants a core.
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class LoadedNetwork(Generic[_Definition]):
    """`define(layers, **weights.header.shape)` with its weights. Threads may share it.

    It runs on `device`, by default the best one. `definition` holds the weights as arrays.
    """

    def __init__(
        self, define: Callable[..., _Definition], weights: Weights, device: str | None = None
    ) -> None:
        try:
            self.definition = define(OnnxLayers(weights.tensors), **weights.header.shape)
        except (KeyError, ValueError, TypeError) as error:
            raise damaged_model(weights.name) from error
        self.device = device or best_device()
        self._sessions: dict[Callable[..., Tensor], Any] = {}
        self._opening = threading.Lock()
        if self.device != "cpu":
            from napari_splice.neural.torch_layers import TorchLayers

            layers = TorchLayers()
            self._on_gpu = define(layers, **weights.header.shape)
            layers.load_arrays(weights.tensors)
            with GPU_LOCK:
                layers.to(self.device).eval()

    def run(self, method: Callable[..., Tensor], *inputs: NDArray[Any]) -> NDArray[np.float32]:
        """What a method of the definition, such as `Network.encode`, makes of arrays.

        Every axis of an input but the second, its channels, may differ between calls.
        """
        arrays = [np.ascontiguousarray(array, np.float32) for array in inputs]
        if self.device != "cpu":
            import torch

            with GPU_LOCK, torch.inference_mode():
                # In one expression, so that the GPU's tensors are also freed under the lock.
                tensors = (torch.tensor(array, device=self.device) for array in arrays)
                return method(self._on_gpu, *tensors).cpu().numpy()
        feed = {str(number): array for number, array in enumerate(arrays)}
        return self._session(method, arrays).run(None, feed)[0]

    def _session(self, method: Callable[..., Tensor], arrays: list[NDArray[np.float32]]) -> Any:
        with self._opening:
            if method not in self._sessions:
                shapes = {Value(): ("N", a.shape[1], "H", "W")[: a.ndim] for a in arrays}
                graph = write_graph([method(self.definition, *shapes)], shapes)
                self._sessions[method] = open_session(graph)
            return self._sessions[method]
