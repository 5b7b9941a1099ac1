"""The VAE that ships: small, fully convolutional, with quantised latents at every 16th pixel."""

from typing import Any

from napari_splice.neural import Layers, Tensor

STRIDE = 16
"""Pixels along the side of a latent's cell."""
HALO = 3
"""Latents further away than this change a pixel by less than a grey level."""
WIDEST = 8  # A wider prior might not add up exactly in the coder.
MID_GREY = 180.0
GREY_LEVELS = 85.0

ANCHORS = 6
"""Qualities, evenly from 0 (the coarsest trained for) to 1, that have learned vectors."""
QUALITY_STEPS = 1024
"""A stream stores quality as a whole number of these parts of the trained range."""
QUALITIES = range(-2 * QUALITY_STEPS, 3 * QUALITY_STEPS // 2 + 1)
GROWTH = 3.5 / QUALITY_STEPS
"""About how much the logarithm of the bytes rises with each quality."""

Phases = tuple[tuple[int, int], ...]
"""Places (row, column) in every 2×2 cell of latents."""
_QUARTERS: tuple[Phases, ...] = (((0, 0),), ((1, 1),), ((0, 1),), ((1, 0),))
_HALVES: tuple[Phases, ...] = (((0, 0), (1, 1)), ((0, 1), (1, 0)))
# Strong channels go first: they tell how busy a place is, which makes the faint ones cheap.
GROUPS = ((8, _QUARTERS), (24, _HALVES), (48, _HALVES[::-1]), (112, _HALVES))
LATENTS = sum(channels for channels, _ in GROUPS)
LEAST_SCALE = 0.04
# The coder rounds towards zero by this much over the scale, where bits saved outweigh the error.
THRIFT = 0.03
MOST_THRIFT = 0.45

# For the stages at 1/4, 1/8 and 1/16: channels, hidden channels, kernel side and stride.
_STAGES = ((24, 24, 8, 4), (80, 80, 4, 2), (LATENTS, 128, 2, 2))
_ANALYSIS_BLOCKS = (0, 2, 1)
_SYNTHESIS_BLOCKS = (1, 4, 2)


def anchor_shares(quality: Any, anchors: Any) -> Any:
    """(N,) qualities to (N, ANCHORS). `anchors` is `arange(ANCHORS)` of the same library."""
    return (1 - abs(quality.clip(0, 1)[:, None] * (ANCHORS - 1) - anchors)).clip(0)


class Block:
    """A residual block with a bounded gate."""

    def __init__(self, layers: Layers, name: str, channels: int, hidden: int, by_quality: bool):
        self.expand = layers.conv(f"{name}.expand", channels, 2 * hidden, bias=False)
        self.spread = layers.conv(f"{name}.spread", 2 * hidden, 2 * hidden, 3, groups=2 * hidden)
        self.emphasis = layers.mixture(f"{name}.emphasis", ANCHORS, hidden) if by_quality else None
        self.contract = layers.conv(f"{name}.contract", hidden, channels, bias=False)
        self._gated = layers.gated(self.expand, self.spread)

    def __call__(self, features: Tensor, shares: Tensor = None) -> Tensor:
        hidden = self._gated(features)
        if self.emphasis is not None:
            hidden = hidden * self.emphasis(shares)
        return features + self.contract(hidden)


class PriorStep:
    """The layers that predict some channels at some places, then add them to the context."""

    def __init__(self, layers: Layers, name: str, width: int, channels: int, phases: Phases):
        self.phases = phases
        self.spread = layers.conv(f"{name}.spread", width, width, 3, groups=width, bias=False)
        self.expand = layers.conv(f"{name}.expand", width, width)
        self.contract = layers.conv(f"{name}.contract", width, width)
        self.predict = layers.conv(f"{name}.predict", width, 2 * channels)
        self.absorb = layers.conv(f"{name}.absorb", 2 * channels, width, bias=False)


class Prior:
    """The layers of a logistic distribution for each latent, given all that are coded before it.

    `networks.compact` runs them with gradients, and `codec.prior` in exact arithmetic.
    """

    def __init__(self, layers: Layers, width: int) -> None:
        self.start = layers.mixture("prior.start", ANCHORS, width)
        self.log_scale = layers.mixture("prior.log_scale", ANCHORS, LATENTS)
        self.groups = [
            [
                PriorStep(layers, f"prior.groups.{group}.{step}", width, channels, phases)
                for step, phases in enumerate(steps)
            ]
            for group, (channels, steps) in enumerate(GROUPS)
        ]


class CompactVAE:
    """A linear transform in three stages (to 1/4, 1/8 and 1/16), corrected by residual blocks.

    Images are in grey levels, with sides that are multiples of 16. `shares` are a quality's
    `anchor_shares`. `width` multiplies the hidden channels; the shipped weights have 1.
    """

    def __init__(self, layers: Layers, width: int = 1) -> None:
        if not 1 <= width <= WIDEST:
            raise ValueError("the width is out of range")

        def blocks(name: str, counts: tuple[int, ...], by_quality: bool) -> list[list[Block]]:
            return [
                [
                    Block(layers, f"{name}.{stage}.{block}", channels, hidden * width, by_quality)
                    for block in range(counts[stage])
                ]
                for stage, (channels, hidden, _, _) in enumerate(_STAGES)
            ]

        # A checkpoint's optimiser knows the layers by this order.
        before = 3, *(channels for channels, *_ in _STAGES)
        self.down = [
            layers.conv(f"down.{n}", before[n], after, side, step, (side - step) // 2, bias=False)
            for n, (after, _, side, step) in enumerate(_STAGES)
        ]
        self.analysis = blocks("analysis", _ANALYSIS_BLOCKS, by_quality=False)
        self.adaptation = Block(layers, "adapt", LATENTS, 128 * width, by_quality=True)
        self.log_gain = layers.mixture("log_gain", ANCHORS, LATENTS)
        self.prior = Prior(layers, 80 * width)
        self.synthesis = blocks("synthesis", _SYNTHESIS_BLOCKS, by_quality=True)
        self.up = [
            layers.transposed_conv(f"up.{n}", after, before[n], side, step)
            for n, (after, _, side, step) in enumerate(_STAGES)
        ]

    def analyse(self, images: Tensor) -> Tensor:
        """The part of the encoder that is the same for every quality; `adapt` is the rest."""
        features = (images - MID_GREY) / GREY_LEVELS
        for down, blocks in zip(self.down, self.analysis, strict=True):
            features = down(features)
            for block in blocks:
                features = block(features)
        return features

    def adapt(self, features: Tensor, shares: Tensor) -> Tensor:
        return self.adaptation(features, shares)

    def synthesise(self, latents: Tensor, shares: Tensor) -> Tensor:
        for up, blocks in zip(self.up[::-1], self.synthesis[::-1], strict=True):
            for block in blocks:
                latents = block(latents, shares)
            latents = up(latents)
        return latents * GREY_LEVELS + MID_GREY
