"""Does a collage stand for its slide? The paper's setting beside the default, on real slides.

Usage: python benchmarks/collage_quality.py FOLDER [CONTACT_SHEET.png]

Fields are judged from their own pixels at 4 µm/px, without the tissue mask or the descriptors
that chose them. Only stained pixels count as tissue, so fat counts as bare. Nothing is timed.
"""

import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from measure import print_table
from PIL import Image
from scipy.spatial.distance import cdist

from napari_splice.errors import NoTissueError
from napari_splice.patching import PAPER_SETTINGS, CollageSettings, select, survey
from napari_splice.patching.lattice import FIELD_PIXELS, lay_lattice
from napari_splice.patching.raster import resample
from napari_splice.slide import open_slide

SETTINGS = {"Paper's": PAPER_SETTINGS, "Default": CollageSettings()}
MPP = 4
STAINED = 0.08
"""The part of the light that a pixel of tissue absorbs, in some channel."""
BARE = 0.1
FOCUS = 3 * FIELD_PIXELS // 2
FOCI_A_SLIDE = 3


def glass_colour(overview):
    """The commonest bright colour."""
    pixels = overview.reshape(-1, 3)[::7]
    brightness = pixels.min(axis=1)
    level = np.bincount(brightness[brightness >= np.percentile(brightness, 70)]).argmax()
    return np.median(pixels[brightness == level], axis=0)


def measure_field(rgb, glass):
    """A field's fraction of tissue; then its tissue's colour, and its texture at three scales."""
    absorbed = 1 - rgb / glass.astype(np.float32)
    tissue = np.maximum.reduce(cv2.split(absorbed)) > STAINED
    where = tissue.view(np.uint8)
    mean, deviation = cv2.meanStdDev(absorbed, mask=where)
    green = np.ascontiguousarray(absorbed[..., 1])
    texture = [
        cv2.mean(abs(green - cv2.blur(green, (side, side))), where)[0] for side in (3, 7, 15)
    ]
    return [tissue.sum() / (512 / MPP) ** 2, *mean.ravel(), *deviation.ravel(), *texture]


def score(collage, measures):
    """Lists of values, which are pooled over the slides."""
    tissue, features = measures[:, 0], measures[:, 1:]
    features = features - np.average(features, 0, tissue + 1e-9)
    features /= np.sqrt(np.average(features**2, 0, tissue + 1e-9)) + 1e-9
    gaps = cdist(features, features[collage.fields]).min(axis=1)
    rows, chosen = collage.lattice.cells[:, 0], collage.fields
    # Half of a field's own row counts as above it, so that half of all fields are in each half.
    above = [(rows < row).mean() + (rows == row).mean() / 2 for row in rows[chosen]]
    return {
        "Patches a slide": [len(chosen)],
        "Patches nearly bare": tissue[chosen] < BARE,
        "Slides with such a patch": [tissue[chosen].min() < BARE],
        "Patches under half tissue": tissue[chosen] < 0.5,
        "Patches in the upper half": np.less(above, 0.5),
        "Distance to the nearest patch, mean": [np.average(gaps, weights=tissue + 1e-9)],
        "Distance to the nearest patch, 95th percentile": [
            np.percentile(gaps, 95, weights=tissue + 1e-9, method="inverted_cdf")
        ],
    }


def full_square(lattice, measures, overview, rng):
    """Where a focus fits, around a random one of the fullest fields."""
    field = rng.choice(np.flatnonzero(measures[:, 0] >= np.median(measures[:, 0])))
    corner = lattice.cells[field] * FIELD_PIXELS - rng.integers(FOCUS - FIELD_PIXELS, size=2)
    top, left = corner.clip(0, np.subtract(overview.shape[:2], FOCUS))
    return np.s_[top : top + FOCUS, left : left + FOCUS]


def foci_caught(lattice, overview, size, place, focus, settings):
    """With another slide's tissue pasted in, whether a third of some patch lies in it."""
    planted, inside = overview.copy(), np.zeros(overview.shape[:2], bool)
    planted[place], inside[place] = focus, True
    lattice = lay_lattice(planted, lattice.tissue, size, lattice.size)
    for name, setting in settings.items():
        corners = lattice.cells[select(lattice, setting).fields] * FIELD_PIXELS
        parts = (inside[y : y + FIELD_PIXELS, x : x + FIELD_PIXELS].mean() for y, x in corners)
        yield name, max(parts) > 1 / 3


def strip(slide, collage, patches=20, side=64):
    picture = np.full((side + 2, patches * (side + 2), 3), 60, np.uint8)
    for place, box in enumerate(collage.boxes[:patches]):
        patch = slide.read(*box, downsample=collage.lattice.size / side)
        picture[: len(patch), place * (side + 2) :][:, : patch.shape[1]] = patch
    return picture


def print_scores(scores):
    def cell(values):
        counted = np.asarray(values).dtype == bool
        return f"{np.mean(values):.1%} ({sum(values)})" if counted else f"{np.mean(values):.2f}"

    measures = next(iter(scores.values()))
    rows = ([name, *(cell(column[name]) for column in scores.values())] for name in measures)
    print_table(["", *scores], rows)


def main(folder, sheet=None):
    rng = np.random.default_rng(0)
    scores = {name: defaultdict(list) for name in SETTINGS}
    strips, foci, kept = [], [], []
    for path in sorted(Path(folder).glob("*.svs")):
        with open_slide(path) as slide:
            try:
                lattice = survey(slide).lattice
            except NoTissueError as error:
                print(error)
                continue
            overview = slide.read(0, 0, *slide.size, downsample=lattice.size / FIELD_PIXELS)
            glass = glass_colour(overview)
            tissue = lattice.tissue
            mask = resample(
                tissue.mask, tissue.downsample, overview.shape[:2], lattice.size / FIELD_PIXELS
            )
            kept.append(mask[(overview < (1 - STAINED) * glass).any(axis=2)].mean())
            fields = (slide.read(*box, mpp=MPP) for box in lattice.boxes)
            measures = np.array([measure_field(field, glass) for field in fields])
            for name, settings in SETTINGS.items():
                collage = select(lattice, settings)
                strips += [strip(slide, collage)] if sheet else []
                for measure, values in score(collage, measures).items():
                    scores[name][measure].extend(values)
        for focus in foci[-FOCI_A_SLIDE:]:
            place = full_square(lattice, measures, overview, rng)
            for name, caught in foci_caught(lattice, overview, slide.size, place, focus, SETTINGS):
                scores[name]["Foci of 0.77 mm caught"].append(caught)
        foci.append(overview[full_square(lattice, measures, overview, rng)].copy())
    print(f"{len(kept)} slides. Of all that is darker than glass, pen and dirt too, the mask holds")
    print(f"{np.mean(kept):.1%} on average, and {min(kept):.1%} at least.\n")
    print_scores(scores)
    if sheet:
        Image.fromarray(np.vstack(strips)).save(sheet)


if __name__ == "__main__":
    main(*sys.argv[1:])
