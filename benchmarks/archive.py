"""Indexing a full-size slide, large archives, and leave-one-out.

    python benchmarks/archive.py [indexing] [scale] [leave-one-out] [evaluate]

The first run of `scale` writes 3 GB of archives into the cache folder.
"""

import json
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import psutil
from archives import generated_archive
from measure import command, median_seconds, print_table, seconds
from slides import large_slide

from napari_splice.archive import Archive
from napari_splice.embedding import load_encoder, make_recipe
from napari_splice.evaluation import evaluate
from napari_splice.patching import splice
from napari_splice.slide import Box, open_slide


def papers_way(path: Path, network, patches: int) -> None:
    """OpenSlide, a brightness threshold, SPLICE, and DenseNet-121 in float32 on whole fields.

    It embeds as many patches as we do, so that a different tissue mask decides nothing.
    """
    import openslide
    import torch

    with openslide.OpenSlide(path) as slide:
        columns, rows = (side // 1024 for side in slide.dimensions)
        small = np.asarray(slide.get_thumbnail([side // 32 for side in slide.dimensions]))
        fields = small[: rows * 32, : columns * 32].reshape(rows, 32, columns, 32, 3)
        fields = fields.swapaxes(1, 2).reshape(-1, 1024, 3)
        tissue = np.flatnonzero((fields.mean(axis=2) < 220).mean(axis=1) >= 0.25)
        descriptors = np.hstack([fields[tissue].mean(axis=1), fields[tissue].std(axis=1)])
        chosen = np.resize(tissue[splice(descriptors).references], patches)
        for row, column in zip(*np.divmod(chosen, columns), strict=True):
            rgb = slide.read_region((column * 1024, row * 1024), 0, (1024, 1024)).convert("RGB")
            with torch.inference_mode():
                features = network(torch.tensor(np.asarray(rgb)).permute(2, 0, 1)[None] / 255 - 0.5)
            np.packbits(np.diff(features.numpy()) < 0)


def indexing() -> None:
    import timm

    path, recipe = large_slide(), make_recipe()
    network = timm.create_model("densenet121.tv_in1k", pretrained=True, num_classes=0).eval()
    with tempfile.TemporaryDirectory() as folder:
        archive = Archive.create(Path(folder, "one.splice"), recipe)
        ours = seconds(lambda: archive.add(path, tiles=False))
        patches = len(archive.patches(archive.cases()[0]))
        theirs = seconds(lambda: papers_way(path, network, patches))
        again = seconds(lambda: archive.add(path, tiles=False))
    print_table(
        ["Indexing 100,000 × 80,000 px, model loaded", "Patches", "Seconds", "Faster"],
        [
            ["OpenSlide and DenseNet-121 in float32", patches, f"{theirs:.1f}", ""],
            [
                f"Ours, {load_encoder(recipe).runs_as}",
                patches,
                f"{ours:.1f}",
                f"{theirs / ours:.1f}×",
            ],
            ["Ours, a rerun", "", f"{again:.2f}", ""],
        ],
    )


def measure_archive(path: str) -> None:
    """In a process of its own, so that memory and the first search start from nothing."""
    from napari_splice.search import BarcodeIndex

    barcode = np.zeros((1, 32), np.uint8)
    BarcodeIndex(barcode, [0, 1]).distances(barcode)  # Loads numba, which no size changes.
    before = psutil.Process().memory_info().rss
    archive = Archive.open(path)
    row = [seconds(lambda: Archive.open(path)), seconds(archive.warm_up)]
    row.append(seconds(archive.cases))
    cases = archive.cases()
    queries = iter(cases)
    row += median_seconds(
        {
            "refined": lambda: archive.search(next(queries)),
            "barcode": lambda: archive.search(next(queries), ranking="barcode"),
            "filtered": lambda: archive.search(next(queries), where={"site": "organ 3"}),
        }
    ).values()
    print(json.dumps([row, psutil.Process().memory_info().rss - before]))


def scale() -> None:
    rows = []
    for slides in (1000, 10_000, 100_000):
        path = generated_archive(slides, pictures=slides < 100_000)
        output = subprocess.check_output([sys.executable, __file__, "measure", path])
        times, memory = json.loads(output)
        size = path.stat().st_size / slides / 1e3
        rows.append(
            [
                f"{slides:,}",
                *(f"{t * 1e3:,.1f}" for t in times),
                f"{memory / 1e6:.0f}",
                f"{size:.0f}",
            ]
        )
    steps = ["Open", "Read barcodes", "All cases", "Search", "By barcode", "With a filter"]
    print_table(
        ["Slides of 16 patches", *(f"{s}, ms" for s in steps), "Memory, MB", "KB a slide"], rows
    )

    archive = Archive.open(generated_archive(10_000, pictures=True))
    archive.warm_up()
    load_encoder(archive.recipe)
    with open_slide(large_slide()) as slide:
        results = archive.search_progressively(slide)
        first = seconds(lambda: next(results))
        results.close()
        results = archive.search_progressively(slide)
        surveyed = seconds(lambda: next(results))
        x, y, *_ = next(results).patches[0].box
        click = seconds(lambda: archive.search(slide, region=Box(x + 512, y + 512, 1, 1)))
    print_table(
        ["First matches among 10,000 slides, model loaded", "Seconds"],
        [
            ["A new full-size slide, just opened", f"{first:.2f}"],
            ["The same, its tissue already found", f"{surveyed:.2f}"],
            ["A click on a spot", f"{click:.2f}"],
        ],
    )


def plain_distances(barcodes: np.ndarray):
    for query in barcodes:
        yield np.bitwise_count(query[:, None, None] ^ barcodes).sum(axis=3, dtype=np.uint16)


def tuned_distances(barcodes: np.ndarray):
    words = barcodes.view(np.uint64)
    by_word = np.ascontiguousarray(np.moveaxis(words, 2, 0))
    for query in words:
        yield np.bitwise_count(query[:, :, None, None] ^ by_word).sum(axis=1, dtype=np.uint16)


def numpy_top1(distances, labels: np.ndarray, patients: np.ndarray) -> float:
    """Accuracy from each query's (its patches, slides, their patches) Hamming distances."""
    right = 0
    for slide, between_patches in enumerate(distances):
        medians = np.median(between_patches.min(axis=2), axis=0)
        medians[patients == patients[slide]] = np.inf
        right += labels[medians.argmin()] == labels[slide]
    return right / len(labels)


def leave_one_out() -> None:
    archive = Archive.open(generated_archive(711, pictures=False, patches=15))
    cases, _, _, signature = archive.snapshot()
    barcodes = np.stack([signature(slide).barcodes for slide in range(len(cases))])
    labels, patients = (
        np.array([case.value(c) for case in cases]) for c in ("diagnosis", "patient")
    )
    accuracies = set()

    def with_numpy(distances):
        return lambda: accuracies.add(numpy_top1(distances(barcodes), labels, patients))

    def ours():
        accuracies.add(evaluate(archive, ranking="barcode").scores["top1"].metrics.accuracy)

    ours()
    jobs = {
        "Plain NumPy, top-1 alone": with_numpy(plain_distances),
        "NumPy on transposed 64-bit words, top-1 alone": with_numpy(tuned_distances),
        "Ours: three rules, with intervals": ours,
    }
    times = median_seconds(jobs, rounds=3)
    assert len(accuracies) == 1
    *_, our_time = times.values()
    rows = [[name, f"{t:.2f}", f"{t / our_time:.1f}×"] for name, t in times.items()]
    print_table(
        ["Barcode leave-one-out, 711 slides of 15 patches", "Seconds", "Ours is faster"], rows
    )

    large = Archive.open(generated_archive(10_000, pictures=True))
    tracemalloc.start()
    took = seconds(lambda: evaluate(large, ranking="barcode"))
    peak = tracemalloc.get_traced_memory()[1]
    print_table(
        ["Slides", "Seconds, traced", "Peak MB"], [["10,000", f"{took:.1f}", f"{peak / 1e6:.0f}"]]
    )


def evaluating() -> None:
    rows = []
    for slides in (600, 6000):
        _, taken, peak = command("evaluate", "--archive", generated_archive(slides, pictures=False))
        rows.append([f"{slides:,}", f"{taken:.1f}", f"{peak / 1e6:.0f}"])
    print_table(["`evaluate`, slides", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["measure"]:
        measure_archive(sys.argv[2])
    else:
        parts = {"indexing": indexing, "scale": scale, "leave-one-out": leave_one_out}
        parts["evaluate"] = evaluating
        for part in sys.argv[1:] or parts:
            parts[part]()
