"""How right tissue detection is on tissue, pens and glass other than those it was designed on.

Sections are paved with real tissue; pen, pigment, glass and scale vary. Nothing is timed.
"""

import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from measure import DATA, print_table
from PIL import Image
from skimage.data import immunohistochemistry

from napari_splice.patching import tissue_mask
from napari_splice.slide import open_slide

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.patching import scenes

GLASSES = [(242, 242, 242), (255, 255, 255), (232, 226, 205), (214, 219, 226), (244, 235, 240)]
SCALES = (32, 45, 24)
PENS = {"teal": (0, 130, 140), "navy": (20, 30, 90), "crimson": (170, 15, 55)}
PENS |= {"purple": (120, 40, 140), "graphite": (60, 60, 60), "yellow": (235, 205, 30)}
FOLDERS = {
    "Breast, BreCaHAD": ("training/brecahad", 0.25),
    "Breast, BCSS": ("training/bcss", 0.25),
    "Kidney, PAS": ("training/kidney-pas-aidpath", 0.5),
    "Oral carcinoma": ("training/oral-ocdc", 0.5),
    "Prostate, RINGS": ("training/prostate-rings", 0.5),
}
SLIDES = {
    "Frozen section": ("tcga-cr-7395-01a-01-ts1.svs", (1400, 900, 2400, 1800)),
    "Prostate region": ("prostate-region.jpeg", (0, 0, 2500, 2500)),
    "Breast region": ("CropBreastSlide.tiff", (0, 0, 2033, 1525)),
    "Skin": ("cmu-1-small-region.svs", (850, 1900, 700, 1000)),
    "Breast, 40×": ("OS-1-detail.ome.tif", (0, 0, 1101, 1101)),
    "Ki-67": ("OS-2-ndpi.ome.tif", (0, 0, 2202, 2202)),
}


def tissues():
    for name, (folder, mpp) in FOLDERS.items():
        paths = sorted((DATA / folder).glob("*.jpg"))
        images = [scenes.shrink(np.asarray(Image.open(path).convert("RGB")), mpp) for path in paths]
        # An image that is partly glass would put glass where the truth says tissue.
        yield name, [image for image in images if (image.min(axis=2) > 225).mean() < 0.1]
    for name, (file, box) in SLIDES.items():
        with open_slide(DATA / "slides" / file, fallback_mpp=0.5) as slide:
            yield name, [slide.read(*box, mpp=scenes.MPP)]
    yield "Colon, DAB", [scenes.shrink(immunohistochemistry(), 0.5)]


def score(textures, rng):
    kept = defaultdict(list)
    for round_, glass in enumerate(GLASSES):
        mpp = SCALES[round_ % len(SCALES)]
        rgb, tissue = scenes.section(textures, rng, glass)
        mask = tissue_mask(rgb, mpp)
        kept["Tissue"].append(mask[tissue].mean())
        kept["Glass"].append(mask[~tissue].mean())
        for colour in PENS.values():
            for kind, strength in (("Pen", 1), ("Thin pen", 0.5)):
                marked, pen = scenes.with_pen(rgb, rng, colour, strength, rng.uniform(300, 900))
                mask = tissue_mask(marked, mpp)
                kept[kind].append(mask[pen].mean())
                away = tissue & (cv2.dilate(pen.view(np.uint8), np.ones((13, 13))) == 0)
                kept["Tissue 200 µm from pen"].append(mask[away].mean())
        for density in scenes.PIGMENTS.values():
            pigmented, place = scenes.with_pigment(rgb, tissue, rng, density)
            kept["Pigment"].append(tissue_mask(pigmented, mpp)[place].mean())
        for colour in ("black", "blue", "green"):
            inked, margin = scenes.with_inked_margin(rgb, tissue, scenes.PENS[colour])
            kept["Inked margin"].append(tissue_mask(inked, mpp)[margin].mean())
    return {kind: np.mean(fractions) for kind, fractions in kept.items()}


def main():
    rng = np.random.default_rng(1)
    scores = {name: score(textures, rng) for name, textures in tissues()}
    kinds = list(next(iter(scores.values())))
    scores["Mean"] = {kind: np.mean([row[kind] for row in scores.values()]) for kind in kinds}
    rows = ([name, *(f"{row[kind]:.1%}" for kind in kinds)] for name, row in scores.items())
    print_table(["Kept as tissue", *kinds], rows)


if __name__ == "__main__":
    main()
