"""Overviews whose truth is known: real tissue cut to shape, with pen and pigment added."""

import cv2
import numpy as np

MPP = 32
SHAPE = (400, 520)
PENS = {
    "black": (20, 20, 25),
    "blue": (25, 70, 185),
    "green": (20, 140, 100),
    "red": (205, 25, 40),
    "violet": (95, 30, 150),
    "orange": (240, 120, 20),
    "brown": (100, 55, 30),
    "magenta": (215, 30, 150),
}
# Optical density in R, G and B.
PIGMENTS = {
    "melanin": (1.1, 1.5, 1.8),
    "anthracosis": (1.6, 1.6, 1.6),
    "blood": (0.05, 1.0, 1.0),
    "DAB": (0.5, 0.95, 1.35),
    "lymphoid": (0.65, 0.75, 0.3),
}


def shrink(rgb, mpp):
    """A real image at the scenes' scale."""
    return cv2.resize(rgb, None, fx=mpp / MPP, fy=mpp / MPP, interpolation=cv2.INTER_AREA)


def noise(rng, sigma):
    field = cv2.GaussianBlur(rng.standard_normal(SHAPE), (0, 0), sigma)
    return field / field.std()


def section(textures, rng, glass=(242, 242, 242)):
    """A slab and a needle core, paved with the textures; and where they lie."""
    side = min(40, *(min(texture.shape[:2]) for texture in textures))
    paved = np.empty((SHAPE[0] + side, SHAPE[1] + side, 3))
    for y in range(0, SHAPE[0], side):
        for x in range(0, SHAPE[1], side):
            texture = textures[rng.integers(len(textures))]
            top, left = rng.integers(np.subtract(texture.shape[:2], side - 1))
            tile = texture[top : top + side, left : left + side]
            paved[y : y + side, x : x + side] = np.rot90(tile, rng.integers(4))
    y, x = np.indices(SHAPE)
    slab = np.hypot((x - 240) / 170, (y - 170) / 115) + 0.07 * noise(rng, 12) < 1
    core = (np.abs(y - 355 - 8 * np.sin(x / 50)) < 12) & (np.abs(x - 250) < 190)
    tissue = slab | core
    light = np.where(tissue[..., None], paved[: SHAPE[0], : SHAPE[1]] / 245, 1).clip(0, 1)
    return _as_bytes(light * glass), tissue


def with_pen(rgb, rng, colour, strength=1.0, width_um=500):
    """A ring across tissue and glass, a line within the slab and a dot beside it."""
    drawn = np.zeros(SHAPE, np.uint8)
    width = round(width_um / MPP)
    cv2.ellipse(drawn, (360, 150), (110, 85), rng.uniform(0, 180), 0, 330, 1, width)
    cv2.line(drawn, (130, 130), (185, 215), 1, width)
    cv2.circle(drawn, (40, 60), width, 1, -1)
    ink = cv2.GaussianBlur(drawn.astype(float), (0, 0), 1) * (1 + 0.15 * noise(rng, 6))
    return _as_bytes(rgb * (np.array(colour) / 242) ** (strength * ink[..., None])), drawn > 0


def with_dry_pen(rgb, rng, colour, degrees):
    """A stroke on the glass in the top right corner, whose ink lies in streaks along it."""
    y, x = np.indices(SHAPE) - np.array([60, 465])[:, None, None]
    sine, cosine = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    along, across = x * cosine + y * sine, y * cosine - x * sine
    pen = (np.abs(along) < 50) & (np.abs(across) < 11)
    streaks = np.interp(across, np.arange(-12, 13, 2), rng.uniform(0.05, 0.5, 13))
    ink = cv2.GaussianBlur(pen * streaks * (1 + rng.normal(0, 0.1, SHAPE)), (0, 0), 0.5)
    return _as_bytes(rgb * (np.array(colour) / 242) ** ink[..., None]), pen


def with_pigment(rgb, tissue, rng, density):
    """A pool and a band of pigment, which is granular as the cells that hold it are."""
    drawn = np.zeros(SHAPE, np.uint8)
    cv2.circle(drawn, (180, 160), 26, 1, -1)
    cv2.ellipse(drawn, (270, 170), (70, 60), 0, -80, 90, 1, 18)
    place = (cv2.GaussianBlur(drawn.astype(float), (0, 0), 3) + 0.12 * noise(rng, 2) > 0.5) & tissue
    amount = place * rng.gamma(16, 1 / 16, SHAPE)
    return _as_bytes(rgb * np.exp(-amount[..., None] * density)), place


def with_inked_margin(rgb, tissue, colour):
    """A line of ink 100 µm wide on the tissue's edge; and the tissue just inside it."""
    inward = cv2.distanceTransform(tissue.view(np.uint8), cv2.DIST_L2, 3)
    inked = np.where((tissue & (inward <= 3))[..., None], np.uint8(colour), rgb)
    return inked, (inward > 3) & (inward <= 8)


def _as_bytes(values):
    return values.round().clip(0, 255).astype(np.uint8)


def texture(seed=0, colour=(205, 130, 180), side=80):
    """Stain whose amount varies from pixel to pixel, for where no real tissue is at hand."""
    amount = np.random.default_rng(seed).gamma(30, 1 / 30, (side, side, 1))
    return _as_bytes(245 * (np.array(colour) / 245) ** amount)
