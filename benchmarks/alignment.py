"""Align beside OpenCV's SIFT and ORB with RANSAC: landmark error, time, and trust misplaced.

    python benchmarks/alignment.py [ATLAS] [--overlays OUT.png]

It measures the serial sections, or whole slides from ATLAS, the folder that atlas.py wrote.
"""

import argparse
import itertools
import random
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from atlas import atlas_slides
from measure import DATA, print_table

from napari_splice.alignment import Alignment, align
from napari_splice.slide import Slide, open_slide

STAINS = ("he", "cc10", "cd31", "ki67", "prospc")
# Levels and stains of one block. Those among the training slides guided the design.
SAME_BLOCK = [
    ("BS31", "HE1", "HE2"), ("BS32", "HE1", "HE2"), ("EAS1", "HE1", "HE2"), ("EAS1", "HE2", "HE3"),
    ("EAS2", "HE1", "CD20"), ("EAS2", "HE2", "CD34"), ("EAS2", "HE3", "JMS"),
    ("EAS3", "HE1", "PAMS1"), ("EAS3", "HE2", "PAMS2"), ("EAS6", "HE1", "PAS"),
    ("EAS12", "HE", "EZN-ARB"), ("EAS18", "HE1", "HE2"), ("EAS25", "HE1", "CMV"),
    ("EAS28", "HE1", "HE2"), ("brain-mucormycosis", "HE", "GMS"),
    ("insidious-lymph-node-metastasis", "HE", "OSKARCK"),
    ("helicobacterpylori", "HE", "IHC"), ("helicobacterpylori", "HE", "giemsa"),
    ("helicobacterpylori", "HE", "warthinstarry"), ("metaplasia", "HE", "trypsin"),
]  # fmt: skip
UNRELATED_PAIRS = 30
_PEER_INLIERS = 15


def by_keypoints(detector: cv2.Feature2D, norm: int) -> Callable[[Slide, Slide], Alignment]:
    """The usual recipe, with local contrast evened out, and tried with and without a mirror."""

    def plane(slide: Slide) -> tuple[np.ndarray, Alignment]:
        rgb, step = slide.overview(1024)
        grey = cv2.createCLAHE(3).apply(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
        return grey, Alignment.of(step, shift=(step / 2, step / 2))

    def run(a: Slide, b: Slide) -> Alignment:
        (first, from_a), (second, from_b) = plane(a), plane(b)
        targets, described = detector.detectAndCompute(second, None)
        most, best = 0, Alignment.of()
        mirror = Alignment.of(shift=(first.shape[1] - 1, 0), mirrored=True)
        for image, flip in ((first, Alignment.of()), (cv2.flip(first, 1), mirror)):
            sources, own = detector.detectAndCompute(image, None)
            if min(len(sources), len(targets)) < 3:
                continue
            nearest = cv2.BFMatcher(norm).knnMatch(own, described, k=2)
            good = [one for one, two in nearest if one.distance < 0.85 * two.distance]
            ends = np.float32([(sources[m.queryIdx].pt, targets[m.trainIdx].pt) for m in good])
            if len(ends) < 3:
                continue
            matrix, inliers = cv2.estimateAffinePartial2D(
                *np.ascontiguousarray(ends.swapaxes(0, 1)), ransacReprojThreshold=8, maxIters=20_000
            )
            # Many points matched to one would give a scale of nothing.
            plausible = matrix is not None and 0.2 < Alignment(matrix).scale < 5
            if plausible and inliers.sum() > most:
                most, best = inliers.sum(), flip.then(Alignment(matrix))
        return replace(from_a.inverse().then(best).then(from_b), reliable=most >= _PEER_INLIERS)

    return run


METHODS = {
    "Align": align,
    "SIFT": by_keypoints(cv2.SIFT_create(2000), cv2.NORM_L2),
    "ORB": by_keypoints(cv2.ORB_create(2000), cv2.NORM_HAMMING),
}


def turned(image: np.ndarray, degrees: float, mirrored: bool) -> tuple[np.ndarray, Alignment]:
    """The picture on a white canvas that holds all of it, and where its points went."""
    turn = Alignment.of(degrees=degrees, mirrored=mirrored)
    corners = turn.apply(list(itertools.product((0, image.shape[1]), (0, image.shape[0]))))
    turn = turn.then(Alignment.of(shift=-corners.min(axis=0)))
    size = np.ceil(np.ptp(corners, axis=0)).astype(int).tolist()
    return cv2.warpAffine(image, turn.matrix, size, borderValue=(255,) * 3), turn


def serial_sections(folder: Path) -> None:
    source, rng = DATA / "serial-sections", random.Random(0)
    marks = {s: np.loadtxt(source / f"{s}.csv", delimiter=",", skiprows=1) for s in STAINS}
    runs: dict[str, list[tuple[float, bool, float]]] = {name: [] for name in METHODS}
    floors = []
    for index, (one, other) in enumerate(itertools.permutations(STAINS, 2)):
        original = cv2.imread(str(source / f"{other}.jpg"))
        image, turn = turned(original, rng.uniform(0, 360), mirrored=index % 2 == 1)
        cv2.imwrite(str(path := folder / f"{index}.png"), image)

        def error(found: Alignment, one=one, other=other, turn=turn, shape=original.shape) -> float:
            misses = found.apply(marks[one]) - turn.apply(marks[other])
            return float(np.median(np.linalg.norm(misses, axis=1)) / np.hypot(*shape[:2]))

        terms = np.column_stack([marks[one], np.ones(len(marks[one]))])
        floors.append(error(Alignment(np.linalg.lstsq(terms, turn.apply(marks[other]))[0].T)))
        for name, method in METHODS.items():
            start = time.perf_counter()
            with open_slide(source / f"{one}.jpg") as a, open_slide(path) as b:
                found = method(a, b)
            runs[name].append((error(found), found.reliable, time.perf_counter() - start))
    print(f"{len(floors)} pairs of serial sections, at random angles, every other one mirrored.")
    print(f"Fitted to the landmarks: median {np.median(floors):.2%}, worst {max(floors):.2%}.")
    rows = []
    for name, results in runs.items():
        errors, sure, seconds = np.array(results).T
        shown = f"{np.median(errors):.2%}", f"{errors.max():.2%}", (errors < 0.01).sum()
        wrongly = int(sure[errors > 0.02].sum())
        rows.append((name, *shown, int(sure.sum()), wrongly, f"{np.median(seconds):.2f}"))
    columns = "Median error", "Worst", "Under 1%", "Sure", "Sure, over 2%", "Seconds"
    print_table(("Method", *columns), rows)


def overlay(a: Slide, b: Slide, found: Alignment, title: str) -> np.ndarray:
    """A in magenta and B in green: grey where they agree."""
    (first, step_a), (second, step_b) = a.overview(400), b.overview(800)
    between = Alignment.of(step_a).then(found).then(Alignment.of(1 / step_b))
    planes = [255 - rgb.min(axis=2).astype(np.float32) for rgb in (first, second)]
    planes = [np.clip(plane / np.percentile(plane, 98), 0, 1) for plane in planes]
    first = cv2.warpAffine(planes[0], np.eye(2, 3), (400, 400))
    second = cv2.warpAffine(planes[1], between.inverse().matrix, (400, 400))
    picture = (255 - 220 * np.dstack([second, first, second])).astype(np.uint8)
    return cv2.putText(picture, title, (4, 392), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0))


def whole_slides(atlas: Path, overlays: Path | None) -> None:
    paths = {(slide.repository, slide.slide): slide.path(atlas) for slide in atlas_slides()}
    # Sections of one organ look most alike, and the figures slides guided nothing.
    figures = [slide for slide in atlas_slides() if slide.use == "figures"]
    alike = [
        (one.path(atlas), other.path(atlas))
        for one, other in itertools.combinations(figures, 2)
        if one.organ == other.organ and one.repository != other.repository
    ]
    related = [(paths[case, one], paths[case, other]) for case, one, other in SAME_BLOCK]
    unrelated = random.Random(0).sample(alike, UNRELATED_PAIRS)
    methods = {name: METHODS[name] for name in ("Align", "ORB")}  # ORB is the better peer.
    sure = {name: [] for name in methods}
    seconds = {name: [] for name in methods}
    pictures = []
    for one, other in related + unrelated:
        for name, method in methods.items():
            start = time.perf_counter()
            with open_slide(one) as a, open_slide(other) as b:
                found = method(a, b)
                seconds[name].append(time.perf_counter() - start)
                sure[name].append(found.reliable)
                if method is align and ((one, other) in related or found.reliable):
                    title = f"{other.stem[-26:]}: {'sure' if found.reliable else 'not sure'}"
                    pictures.append(overlay(a, b, found, title))
    count = len(related)
    print_table(
        ("Method", f"Sure of {count} related", f"Sure of {len(unrelated)} unrelated", "Slowest, s"),
        [(n, sum(s[:count]), sum(s[count:]), f"{max(seconds[n]):.2f}") for n, s in sure.items()],
    )
    if overlays:
        pictures += [np.zeros_like(pictures[0])] * (-len(pictures) % 5)
        rows = [np.hstack(pictures[at : at + 5]) for at in range(0, len(pictures), 5)]
        cv2.imwrite(str(overlays), np.vstack(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("atlas", nargs="?", type=Path)
    parser.add_argument("--overlays", type=Path)
    options = parser.parse_args()
    if options.atlas:
        whole_slides(options.atlas, options.overlays)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            serial_sections(Path(scratch))
