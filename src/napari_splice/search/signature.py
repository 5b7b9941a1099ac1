"""What a search knows of a slide."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from napari_splice.embedding import Patch


class Signature(NamedTuple):
    """A slide's collage, one row a patch. `tiles` is empty, or each patch's tile vectors."""

    barcodes: NDArray[np.uint8]
    vectors: NDArray[np.floating]
    shares: NDArray[np.floating]
    tiles: Sequence[NDArray[np.floating]] = ()
    lengths: NDArray[np.floating] = np.empty(0)
    """Once projected, the former lengths of the unit `vectors`."""

    @classmethod
    def of(cls, patches: "Sequence[Patch]") -> "Signature":
        return cls(
            np.stack([patch.barcode for patch in patches]),
            np.stack([patch.vector for patch in patches]),
            np.array([patch.share for patch in patches]),
            [patch.tile_vectors for patch in patches],
        )
