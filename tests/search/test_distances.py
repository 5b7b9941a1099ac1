import numpy as np
import pytest

from napari_splice.search import Signature, pair_patches, refined_distances

A, B, C, D = np.eye(4, dtype=np.float32)


def signature(*patches, shares=None):
    """Patches are lists of unit tile vectors; the first tile stands in for the patch."""
    vectors = np.array([tiles[0] for tiles in patches])
    shares = np.array(shares or [1 / len(patches)] * len(patches))
    return Signature(
        np.packbits(vectors > 0, axis=1), vectors, shares, list(map(np.array, patches))
    )


def test_patches_weigh_as_the_tissue_that_they_stand_for():
    query = signature([A], [B], shares=[0.9, 0.1])
    candidates = [signature([B], [C]), signature([A]), signature([D], [B], [A]), signature([-A])]
    assert refined_distances(query, candidates) == pytest.approx([0.9, 0.1, 0, 1.9])
    assert len(refined_distances(query, [])) == 0


@pytest.mark.parametrize(("scale", "far"), [("refined", 1), ("barcode", 2)])
def test_each_query_patch_is_paired_with_its_nearest(scale, far):
    pairs = pair_patches(signature([D], [A]), signature([B], [A]), scale)
    assert pairs == [(1, 1, 0), (0, 0, far)]
