"""Sizes and ranges that can be known without loading torch."""

PAPER_PATCH = 64
STRIDE = 16
"""Pixels along the side of a latent's cell."""
HALO = 3
"""Latents further away than this change a pixel by less than a grey level."""
QUALITY_STEPS = 1024
"""A stream stores quality as a whole number of these parts of the trained range."""
QUALITIES = range(-2 * QUALITY_STEPS, 3 * QUALITY_STEPS // 2 + 1)
GROWTH = 3.5 / QUALITY_STEPS
"""About how much the logarithm of the bytes rises with each quality."""

# A prior more than eight times as wide might not add up exactly in the coder.
LARGEST = {"width": 8, "latent_size": 4096, "depth": 50, "channels": 64}
