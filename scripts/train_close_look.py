"""Train the network that checks doubtful tissue at a higher power, and write it into the package.

    python scripts/train_close_look.py ATLAS

ATLAS is the folder that benchmarks/atlas.py wrote; only its training slides are read.
close_look_labels.csv holds model-labelled squares of 512 µm: `full` of tissue, at least a quarter
`tissue`, an `edge` with less, scattered `cells`, `glass` with whatever dirt, and `pen`. Squares
from deep within and far outside the detected tissue are added to them. Most examples are then
made by laying part of a full square on a square of glass, so that every pixel's class is known.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional

from napari_splice.neural import write_weights
from napari_splice.neural.torch_layers import TorchLayers
from napari_splice.patching.tissue import network
from napari_splice.patching.tissue.detection import detect
from napari_splice.patching.tissue.morphology import grown, shrunk
from napari_splice.patching.tissue.network import CELLS, GLASS, SIDE, TISSUE
from napari_splice.slide import Box, open_slide

LABELS = Path(__file__).with_name("close_look_labels.csv")
STEPS, BATCH = 2000, 32
MAP = SIDE // 16
# How often each kind is drawn, and how much of it is tissue where no more is known.
KINDS = {"laid": 0.34, "glass": 0.3, "cells": 0.08, "edge": 0.16, "tissue": 0.12}
FRACTIONS = {"edge": (0.05, 0.25), "tissue": (0.25, 0.95)}
UNLIKE_SECTIONS = ("CSF", "cytology", "squash", "EAS21")
"""Slides with cells all over their glass."""

Squares = dict[str, list[np.ndarray]]


def gather(folder: Path, rng: np.random.Generator) -> dict[str, Squares]:
    """For each slide and label, squares as optical density."""
    labelled = defaultdict(list)
    with LABELS.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            labelled[row["slide"]].append((row["label"], int(row["row"]), int(row["column"])))
    found: dict[str, Squares] = {}
    for name, places in sorted(labelled.items()):
        with open_slide(folder / f"{name}.svs") as slide:
            side, power = round(network.SQUARE_UM / slide.mpp), network.downsample_for(slide.mpp)
            tissue = detect(slide.read(0, 0, *slide.size, downsample=side / 32), 16)
            if not any(word in name for word in UNLIKE_SECTIONS):
                places += _plain_places(tissue.mask, rng)
            found[name] = defaultdict(list)
            for label, row, column in places:
                box = Box(column * side, row * side, side, side)
                light = network.read_light(slide, box, power, tissue.glass)
                density = -np.log(np.maximum(light, 0.01))
                if label != "inside" or _has_detail_throughout(density):
                    found[name][label].append(density.astype(np.float16))
    return found


def _plain_places(tissue: np.ndarray, rng: np.random.Generator) -> list[tuple[str, int, int]]:
    places = []
    inside, outside = shrunk(tissue, 9), ~grown(tissue, 24)
    for label, mask, most in (("inside", inside, 14), ("clear", outside, 2)):
        cells = np.argwhere(mask[8:-8:16, 8:-8:16])
        places += [(label, *cell) for cell in rng.permutation(cells)[:most].tolist()]
    return places


def _has_detail_throughout(density: np.ndarray) -> bool:
    green = density[..., 1]
    detail = np.abs(green - cv2.blur(green, (3, 3)))
    return cv2.resize(detail, (4, 4), interpolation=cv2.INTER_AREA).min() > 0.003


class Examples:
    def __init__(self, slides: list[Squares], rng: np.random.Generator) -> None:
        self._rng = rng
        self._squares: Squares = defaultdict(list)
        for squares in slides:
            for label, densities in squares.items():
                self._squares[label] += densities

    def batch(self) -> tuple[torch.Tensor, ...]:
        """Features; each place's classes, or zeros if unknown; the least and most tissue."""
        kinds = self._rng.choice(list(KINDS), BATCH, p=list(KINDS.values()))
        densities, classes = zip(*map(self._example, kinds), strict=True)
        fractions = [FRACTIONS.get(kind, (0, 1)) for kind in kinds]
        arrays = network.features(np.exp(-np.stack(densities))), np.stack(classes), fractions
        return tuple(torch.as_tensor(array, dtype=torch.float32) for array in arrays)

    def _example(self, kind: str) -> tuple[np.ndarray, np.ndarray]:
        rng, classes = self._rng, np.zeros((3, MAP, MAP), np.float32)
        if kind == "glass":
            density, classes[GLASS] = self._glass(), 1
            if rng.random() < 0.15:
                density += self._ink()
        elif kind == "laid":
            shape = (self._smooth(rng.integers(2, 5)) > rng.normal(-0.3, 0.8)).astype(np.float32)
            section = self._restained(self._any("full", "inside", "inside"))
            density = self._any("clear", "glass") * rng.uniform(0, 1) + section * shape[..., None]
            classes[TISSUE] = cv2.resize(shape, (MAP, MAP), interpolation=cv2.INTER_AREA)
            classes[GLASS] = 1 - classes[TISSUE]
        else:
            density, classes[CELLS] = self._restained(self._any(kind)), kind == "cells"
        # Glass takes stain, lamps are uneven, and cameras are noisy.
        if rng.random() < 0.35:
            film = (1 + 0.5 * self._smooth(3))[..., None]
            density += film * (rng.uniform(0, 1, 3) * rng.exponential(0.06)).astype(np.float32)
        if rng.random() < 0.2:
            density += rng.uniform(0, 0.008) * rng.standard_normal((SIDE, SIDE, 1), np.float32)
        return density + rng.normal(0, 0.008, 3).astype(np.float32), classes

    def _any(self, *labels: str) -> np.ndarray:
        squares = self._squares[labels[self._rng.integers(len(labels))]]
        square = np.rot90(squares[self._rng.integers(len(squares))], self._rng.integers(4))
        return square[:: self._rng.choice((-1, 1))].astype(np.float32, order="C")

    def _glass(self) -> np.ndarray:
        density = self._any(*["glass"] * 10, "clear", "pen")
        if self._rng.random() < 0.3:
            density += self._any("glass")
        return density * self._rng.uniform(0.7, 1.3)

    def _restained(self, density: np.ndarray) -> np.ndarray:
        rng = self._rng
        mixing = np.eye(3) + rng.normal(0, 0.08, (3, 3))
        if rng.random() < 0.25:  # Another stain altogether.
            mixing = np.outer(rng.uniform(0.3, 1, 3), (0.2, 0.5, 0.3)) + 0.2 * rng.permuted(mixing)
        faintest = np.clip(0.04 / max(density.std(), 1e-3), 0.2, 0.8)
        mixing *= np.exp(rng.uniform(np.log(faintest), 0.35))
        density = cv2.transform(density, mixing)
        out_of_focus = rng.random() < 0.2
        return cv2.GaussianBlur(density, (0, 0), rng.uniform(0.5, 1.8)) if out_of_focus else density

    def _ink(self) -> np.ndarray:
        """A wet or streaky stroke, out of focus."""
        rng = self._rng
        streaks = rng.uniform(rng.uniform(0, 1), 1, (rng.integers(4, 24), 2)).astype(np.float32)
        streaks = cv2.resize(streaks, (2 * SIDE, 2 * SIDE))
        streaks[: rng.integers(SIDE + 30)] = 0
        turn = cv2.getRotationMatrix2D((SIDE, SIDE), rng.uniform(0, 360), 1)
        turn[:, 2] -= SIDE / 2
        ink = cv2.blur(cv2.warpAffine(streaks, turn, (SIDE, SIDE)), (9, 9))
        return ink[..., None] * (rng.uniform(0, 1, 3) * rng.uniform(0.2, 3)).astype(np.float32)

    def _smooth(self, bumps: int) -> np.ndarray:
        coarse = self._rng.standard_normal((bumps, bumps), np.float32)
        return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def train(examples: Examples, steps: int = STEPS) -> TorchLayers:
    torch.manual_seed(0)
    layers = TorchLayers()
    model = network.CloseLook(layers)
    optimiser = torch.optim.AdamW(layers.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, steps, pct_start=0.1)
    for step in range(steps):
        if step % 2 == 0:
            images, classes, fractions = examples.batch()
        else:  # Making examples takes longer than learning from them.
            images, classes = (planes.transpose(2, 3).flip(2) for planes in (images, classes))
        logs = model.scores(images.contiguous(memory_format=torch.channels_last)).log_softmax(dim=1)
        known = -(logs * classes).sum(dim=1).mean()
        _, tissue, cells = logs.exp().mean(dim=(2, 3)).T
        outside = functional.relu(fractions[:, 0] - tissue) + functional.relu(
            tissue - fractions[:, 1]
        )
        loss = known + (2 * outside + cells * (fractions[:, 0] > 0)).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 200 == 0:
            print(f"Step {step} of {steps}: loss {loss.item():.3f}", flush=True)
    return layers.eval()


def main(atlas: Path) -> None:
    slides = gather(atlas / "training", np.random.default_rng(0))
    layers = train(Examples(list(slides.values()), np.random.default_rng(1)))
    write_weights(network.WEIGHTS, network.KIND, {}, layers.arrays())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
