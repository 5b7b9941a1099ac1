"""What is usual in one archive: how its vectors vary, and how near a nearest case lies."""

import io
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_splice.search.ranking import Scale
from napari_splice.search.signature import Signature

TILED_SAMPLE = 100
_SAMPLE = 1000


def sample_slides(count: int) -> NDArray[np.intp]:
    """Which of `count` slides to fit a yardstick on, in a fixed, shuffled order."""
    return np.random.default_rng(0).permutation(count)[:_SAMPLE]


@dataclass(frozen=True)
class Yardstick:
    """The archive's centre."""

    centre: NDArray[np.float32]

    def project(self, signature: Signature) -> Signature:
        return signature._replace(
            vectors=self._unit(signature.vectors), tiles=[self._unit(t) for t in signature.tiles]
        )

    def _unit(self, vectors: NDArray[np.floating]) -> NDArray[np.float32]:
        centred = vectors.astype(np.float32) - self.centre
        return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)

    def closeness(self, distance: float, scale: Scale) -> str:
        return "too few cases to say how close"

    def recognises(
        self, query: Signature, matches: Sequence[Signature], region: bool = False
    ) -> bool:
        return bool(matches)

    def to_bytes(self) -> bytes:
        np.save(stream := io.BytesIO(), self.centre)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Yardstick":
        return cls(np.load(io.BytesIO(data)))


def fit_yardstick(sample: Sequence[Signature], patients: Sequence[Hashable | None]) -> Yardstick:
    return Yardstick(np.concatenate([s.vectors for s in sample]).mean(axis=0, dtype=np.float32))
