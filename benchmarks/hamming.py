"""The exact barcode search against faiss, and all against all against NumPy."""

import time
import tracemalloc

import faiss
import numpy as np
from measure import median_seconds, print_table

from napari_splice.search import BarcodeIndex

rng = np.random.default_rng(0)


def archive(slides, patches, width):
    barcodes = rng.integers(0, 256, (slides * patches, width), np.uint8)
    return barcodes, BarcodeIndex(barcodes, np.arange(slides + 1) * patches)


def plain(query, barcodes, patches):
    words = barcodes.view(np.uint64)
    bits = [np.bitwise_count(words ^ row).sum(axis=1) for row in query.view(np.uint64)]
    return np.median(np.reshape(bits, (len(query), -1, patches)).min(axis=2), axis=0)


def one_search(width):
    barcodes, index = archive(100_000, 16, width)
    query = archive(1, 16, width)[0]
    flat = faiss.IndexBinaryFlat(8 * width)
    flat.add(barcodes)
    assert np.array_equal(index.distances(query), plain(query, barcodes, 16))
    # faiss has the lighter job: one nearest barcode each, and no distance for every slide.
    peer, ours = median_seconds(
        {"faiss": lambda: flat.search(query, 1), "ours": lambda: index.distances(query)}, 9
    ).values()
    return 8 * width, f"{1000 * peer:.0f} ms", f"{1000 * ours:.0f} ms", f"{peer / ours:.1f}×"


def all_against_all(width):
    barcodes, index = archive(711, 15, width)
    found = {}
    jobs = {
        "NumPy": lambda: [plain(query, barcodes, 15) for query in np.split(barcodes, 711)],
        "ours": lambda: np.vstack([block for _, block in index.all_distances()]),
    }
    peer, ours = median_seconds(
        {name: lambda name=name: found.update({name: jobs[name]()}) for name in jobs}, 3
    ).values()
    assert np.array_equal(*found.values())
    return 8 * width, f"{peer:.2f} s", f"{ours:.2f} s", f"{peer / ours:.0f}×"


def ten_thousand():
    _, index = archive(10_000, 15, 48)
    tracemalloc.start()
    start = time.perf_counter()
    for _ in index.all_distances():
        pass
    return (
        f"{time.perf_counter() - start:.0f} s",
        f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB",
    )


if __name__ == "__main__":
    widths = (48, 128)
    print_table(
        ["One search of 100,000 × 16, bits", "faiss IndexBinaryFlat", "napari-splice", "Speed"],
        map(one_search, widths),
    )
    print_table(
        ["All against all, 711 × 15, bits", "NumPy", "napari-splice", "Speed"],
        map(all_against_all, widths),
    )
    print_table(["All against all, 10,000 × 15 of 384 bits", "Peak memory"], [ten_thousand()])
